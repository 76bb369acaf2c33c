"""`pi run`'s approvals, `pi undo` and `pi redo`, as separate programs."""

import subprocess
import time

import pytest

from tests.support.llm import FakeLLM
from tests.support.terminal import ENTER, PI, Terminal, ctrl, wait_for
from tests.support.wire import say, use

ASKING = [*PI, "run", "--permissions", "ask", "go"]


def pi(*args):
    return subprocess.run([*PI, *args], input="", capture_output=True, text=True)


@pytest.fixture
def llm(config, project):
    with FakeLLM(use("bash", command="touch made # \x1b]0;TITLE\a"), say("FINISHED")) as llm:
        llm.configure(config, api="openai-completions")
        yield llm


def test_keys_in_flight_do_not_answer_and_a_reason_reaches_the_model(llm, project):
    with Terminal(ASKING) as terminal:
        terminal.send(f"1{ENTER}1")
        terminal.expect("Run this command?", r"\x1b]0;TITLE", "Choose")
        terminal.send(f"3{ENTER}")
        terminal.expect("What to do instead:")
        terminal.send(f"leave it be{ENTER}")
        assert terminal.wait() == 0 and b"\x1b]0;TITLE" not in terminal.output
    assert "leave it be" in llm.requests[1].text and not (project / "made").exists()


def test_a_yes_runs_the_command(llm, project):
    with Terminal(ASKING) as terminal:
        terminal.expect("Choose")
        terminal.send(f"1{ENTER}")
        assert terminal.wait() == 0 and (project / "made").exists()


def test_ctrl_c_ends_the_question_and_restores_the_terminal(llm, project):
    with Terminal(ASKING) as terminal:
        terminal.expect("3 No")
        terminal.send(ctrl("c"))
        assert terminal.wait() == 130 and terminal.is_restored and not (project / "made").exists()


def test_without_a_terminal_asking_means_no(llm, project):
    done = pi(*ASKING[len(PI) :])
    assert "--permissions full" in done.stderr and "nobody" in llm.requests[1].text
    assert not (project / "made").exists()


def test_a_rule_on_the_command_line_answers_for_a_script(llm, project):
    assert "malformed" in pi(*ASKING[len(PI) :], "--allow", "bash(").stderr
    assert pi(*ASKING[len(PI) :], "--allow", "read", "--allow", "bash").returncode == 0
    assert (project / "made").exists()


def test_a_folder_to_add_must_be_there_and_hold_no_credentials(llm, project):
    assert "There is no folder" in pi("run", "--add-dir", "missing", "go").stderr
    refused = pi("run", "--add-dir", "~", "go")
    assert refused.returncode == 2 and "Add a folder inside it" in refused.stderr


async def test_undo_previews_and_waits_for_a_yes(agent, project):
    await agent.write("a.txt", "text\n")
    assert "still changing" in pi("undo").stderr
    await agent.guard.end_prompt()
    refused = pi("undo")
    assert refused.returncode == 2 and "--yes" in refused.stderr and (project / "a.txt").exists()
    with Terminal([*PI, "undo"]) as terminal:
        terminal.expect("-text", 'Undo "first"', "delete   a.txt", "[y/N]")
        terminal.send(f"y{ENTER}")
        assert terminal.wait() == 0 and not (project / "a.txt").exists()
    assert pi("redo", "--yes").returncode == 0 and (project / "a.txt").read_text() == "text\n"
    assert "Nothing to redo" in pi("redo", "--yes").stderr


def test_undo_works_after_a_kill_and_spares_later_work(config, project):
    (project / "a").write_text("old")
    with FakeLLM(use("bash", command="echo new > a; touch started; sleep 60")) as llm:
        llm.configure(config, api="openai-completions")
        with subprocess.Popen([*PI, "run", "--permissions=full", "go"], stdin=subprocess.DEVNULL) as process:
            wait_for((project / "started").exists)
            (call,) = config.glob("checkpoints/*/*.call")
            wait_for(lambda: call.stat().st_mtime > (project / "started").stat().st_mtime)
            process.kill()
    time.sleep(0.5)  # changes just after pi's last sign of life count as the command's
    (project / "mine").write_text("mine")
    assert "killed" in pi("undo", "--yes").stdout
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "old", "mine": "mine"}

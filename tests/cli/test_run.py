import os
import signal
import subprocess
import sys

import pytest
from PIL import Image

from tests.support.llm import FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.sessions import pi, records, session_files, start_pi
from tests.support.terminal import PI, Terminal
from tests.support.wire import APIS, Refusal, Reply, Text, say, use

pytestmark = pytest.mark.usefixtures("project")
ENDLESS = Reply([Text("FIRST " + "and more " * 4000)], rate=100)


@pytest.mark.parametrize("api", APIS)
@needs_sandbox
def test_a_bug_is_read_edited_and_tested_with_default_settings(config, project, api):
    (project / "calc.sh").write_text("echo SUM=$((40 - 2))\n")
    edit = use("edit", path="calc.sh", edits=[{"oldText": "40 - 2", "newText": "40 + 2"}])
    steps = use("read", path="calc.sh"), edit, use("bash", command="sh calc.sh"), say("Fixed.")
    with FakeLLM(*steps).configure(config, api) as llm:
        run = pi("run", "fix the sum")
    assert (run.returncode, run.stdout) == (0, "Fixed.\n") and run.stderr.startswith(
        "Changed calc.sh +1 -1\n"
    )
    assert "SUM=42" in llm.requests[3].text


def test_json_mode_prints_the_header_and_delta_only_events(config):
    with FakeLLM(use("bash", command="echo hi"), say("word " * 50)).configure(config):
        lines = records(pi("run", "--mode", "json", "go").stdout)
    updates = [line["assistantMessageEvent"] for line in lines if line["type"] == "message_update"]
    assert (lines[0]["type"], lines[0]["version"], lines[-1]["type"]) == ("session", 3, "agent_settled")
    assert updates[0]["toolName"] == "bash" and not any("partial" in update for update in updates)
    deltas = "".join(update["delta"] for update in updates if update["type"] == "text_delta")
    assert deltas == updates[-1]["content"] == "word " * 50
    (ended,) = (line for line in lines if line["type"] == "tool_execution_end")
    assert ended["isError"] is False and "hi" in ended["result"]["content"][0]["text"]


def test_piped_input_files_and_images_join_a_template(config, project):
    (config / "prompts").mkdir()
    (config / "prompts/review.md").write_text("Review for $@.")
    (project / "notes.txt").write_bytes(b"\xef\xbb\xbfFROM FILE\r\n")
    Image.new("RGB", (8, 8)).save(project / "shot.png")
    with FakeLLM().configure(config) as llm:
        pi("run", "/review speed", "@notes.txt", "@shot.png", stdin="piped  ☕\n")
    *blocks, _environment = llm.requests[0].body["messages"][0]["content"]
    assert [block.get("text", block["type"]) for block in blocks] == [
        "Review for speed.",
        "<stdin>\npiped  ☕\n</stdin>",
        '<file name="notes.txt">\nFROM FILE\n</file>',
        "image",
    ]


def test_a_silent_pipe_is_reported_and_late_input_is_not_dropped(config):
    with FakeLLM().configure(config) as llm:
        process = start_pi("run", "look", stdin=subprocess.PIPE)
        assert b"</dev/null" in process.stderr.readline()
        process.communicate(b"LATE")
    assert "LATE" in llm.requests[0].text


@pytest.mark.parametrize("mode", ["text", "json"])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [(Refusal(401, "invalid key"), "invalid key"), (Reply([Text("a")], hit_limit=True), "cut off")],
)
def test_a_failed_or_cut_off_run_exits_1_in_both_modes(config, mode, reply, cause):
    with FakeLLM(reply).configure(config):
        run = pi("run", "--mode", mode, "hi")
    assert run.returncode == 1 and cause in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize(
    ("args", "fix"),
    [
        (["run", "hi"], "ANTHROPIC_API_KEY"),
        (["run"], "no prompt"),
        (["run", "--model", "nonesuch", "hi"], "pi models"),
        (["run", "hi", "@missing.txt"], "missing.txt"),
        (["run", "hi", "@/dev/zero"], "16 MB"),
        (["run", "--session", "nope", "hi"], "pi sessions"),
        (["run", "--tools", "red", "hi"], "read"),
        (["run", "--permissions", "all", "hi"], "plan"),
        (["export"], "no sessions"),
        ([], "pi run"),
    ],
)
def test_bad_usage_exits_2_with_the_fix(args, fix):
    run = pi(*args)
    assert (run.returncode, run.stdout) == (2, "") and fix in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_the_partial_answer_and_sets_the_status(config, number):
    with FakeLLM(ENDLESS).configure(config) as llm:
        process = start_pi("run", "--mode", "json", "talk")
        next(line for line in process.stdout if b"text_delta" in line)
        process.send_signal(number)
        process.communicate(timeout=20)
        assert process.returncode == 128 + number and '"aborted"' in session_files(config)[0].read_text()
        assert pi("run", "-c", "go on").returncode == 0
    assert "FIRST" in llm.requests[1].text


def test_a_closed_pipe_ends_the_run_quietly(config):
    with FakeLLM(ENDLESS).configure(config):
        process = start_pi("run", "--mode", "json", "talk")
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (128 + signal.SIGPIPE, b"")


def test_an_extensions_print_stays_off_stdout(config, project):
    (project / "noisy.py").write_text("def setup(pi):\n    print('NOISE')\n")
    with FakeLLM().configure(config):
        run = pi("run", "-e", "noisy.py", "hi")
    assert (run.stdout, run.stderr) == ("done\n", "NOISE\n")


def test_a_terminal_gets_progress_an_inert_answer_and_the_resume_line(config):
    steps = use("bash", command="echo hi"), say("ANSWER \x1b]0;TITLE\x07")
    with FakeLLM(*steps).configure(config), Terminal([*PI, "run", "go"]) as terminal:
        assert terminal.wait() == 0
        terminal.expect("✓ $ echo hi", "ANSWER", "cost unknown", "pi chat --session")
        assert b"\x1b]0;TITLE" not in terminal.output


def test_sessions_are_listed_and_exported(config, project):
    with FakeLLM(say("THE ANSWER")).configure(config):
        pi("run", "THE \x1b[31m\nPROMPT")
    (row,) = pi("sessions").stdout.splitlines()
    assert "PROMPT" in row and "\x1b" not in row
    assert pi("export", "out.md", "--session", row.split()[0]).returncode == 0
    assert "THE ANSWER" in (project / "out.md").read_text() and "--force" in pi("export", "out.md").stderr


def test_a_session_is_listed_by_its_prompt_not_by_what_was_piped_in(config):
    with FakeLLM().configure(config):
        pi("run", "review this", stdin="diff --git a b")
    assert pi("sessions").stdout.rstrip().endswith("review this")


def test_a_file_that_an_extension_leaves_open_is_written_at_exit(config, project):
    (project / "notes.py").write_text("notes = open('notes.txt', 'w')\ndef setup(pi): notes.write('KEPT')")
    with FakeLLM().configure(config):
        assert pi("run", "-e", "notes.py", "hi").returncode == 0
    assert (project / "notes.txt").read_text() == "KEPT"


def test_an_extension_may_import_the_sdk_in_a_thread_while_pi_does(config, project):
    start = "threading.Thread(target=importlib.import_module, args=['anthropic']).start()"
    (project / "early.py").write_text(f"import importlib, threading\ndef setup(pi): {start}")
    with FakeLLM().configure(config, "anthropic-messages"):
        assert pi("run", "-e", "early.py", "hi").stdout == "done\n"


def test_help_shows_examples_and_loads_no_interface_or_sdk():
    run = pi("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "Examples" in run.stdout and "typer" in loaded
    assert not loaded & {"textual", "rich", "anthropic", "openai", "google.genai"}


def test_the_shell_completes_commands_and_options():
    def complete(line):
        words = {"_PI_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return pi(env=os.environ | words).stdout.split()

    assert (complete("pi se"), complete("pi run --perm")) == (["sessions"], ["--permissions"])


def test_a_vanished_working_folder_is_explained(project):
    script = f'rmdir "$PWD" && exec {sys.executable} -m pi_cli run hi'
    run = subprocess.run(["sh", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 1 and "folder is gone" in run.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("mode", ["text", "json"])
def test_output_that_cannot_be_written_fails_the_run(config, project, mode):
    with FakeLLM().configure(config), open("/dev/full", "wb") as full:
        process = start_pi("run", "--mode", mode, "go", stdout=full)
        assert b"Cannot write the output" in process.communicate()[1] and process.returncode == 1


def test_closed_standard_streams_do_no_harm(config, project):
    with FakeLLM().configure(config):
        assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *PI, "run", "go"]).returncode == 0


def test_sessions_are_listed_on_a_terminal_that_lacks_their_letters(config):
    with FakeLLM().configure(config):
        pi("run", "日本語")
    assert "\\u65e5" in pi("sessions", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [(["chat", "fix the bug"], "chat needs a terminal"), (["run", "--session", "", "go"], "empty")],
)
def test_the_chat_needs_a_terminal_and_an_empty_id_is_no_new_session(args, cause):
    assert cause in pi(*args).stderr


def test_the_command_line_names_its_flag_for_a_limit_and_for_a_refusal(config, project):
    with FakeLLM(then=use("write", path="../outside", content="x")).configure(config):
        run = pi("run", "--max-turns", "1", "go")
    assert run.returncode == 1 and "--max-turns" in run.stderr and "--permissions full" in run.stderr


def test_json_mode_ends_with_agent_settled_though_closing_stops_a_job(config, project):
    with FakeLLM(use("bash", command="sleep 60", background=True)).configure(config):
        run = pi("run", "--mode", "json", "--permissions", "full", "go")
    kinds = [event["type"] for event in records(run.stdout)]
    assert "jobs_changed" in kinds and kinds[-1] == "agent_settled"

"""However the chat ends or pauses, the terminal is as it was and no words are lost."""

import os
import re
import signal
import sys

import pytest

from tests.support.llm import FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.terminal import ENTER, ESC, PI, UP, Terminal, ctrl, wait_for
from tests.support.wire import say, use


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_exit_leaves_the_answer_and_a_command_that_resumes(chat):
    terminal = chat(use("write", path="a.txt", content="x\n"), say("The answer."), args=["the", "question"])
    terminal.idle("The answer.")
    terminal.send("cleared draft" + ctrl("c") + ctrl("c"))
    terminal.expect("ctrl+c again to exit")
    terminal.send(ctrl("c"))
    assert terminal.wait() == 0 and terminal.is_restored
    assert "› the question\n\n  The answer.\n\nChanged a.txt +1 -0 · " in terminal.text
    resumed = chat(args=re.search(r"Resume: pi chat (.*)", terminal.text)[1].split())
    resumed.send(UP)
    resumed.expect("The answer.", "› cleared draft")


def test_an_empty_session_prints_and_saves_nothing(chat, config):
    terminal = chat()
    terminal.send(ctrl("d"))
    assert (terminal.wait(), terminal.text.strip()) == (0, "")
    assert not list(config.rglob("*.jsonl"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@needs_sandbox
def test_a_signal_or_a_closed_window_ends_children_and_keeps_unsent_words(chat, project, config, number):
    terminal = chat(use("bash", command="echo $$ > pid; echo up$((1+1)); exec sleep 60"), args=["go"])
    terminal.expect("up2")
    terminal.send("queued\tdraft")
    terminal.expect("› draft")
    if number == signal.SIGHUP:
        terminal.hang_up()
    else:
        terminal.process.terminate()
    assert terminal.wait() == 128 + number
    assert number == signal.SIGHUP or terminal.is_restored
    assert is_gone(int((project / "pid").read_text()))
    assert "toolResult" in next(config.glob("sessions/*/*.jsonl")).read_text()
    assert r"queued\n\ndraft" in (config / "history.jsonl").read_text()


def test_the_users_editor_gets_a_clean_terminal_and_changes_the_draft(chat, project):
    (project / "edit.sh").write_text('echo "editing $(cat "$1")"; read more; echo "$more" >> "$1"')
    terminal = chat(env={"VISUAL": "", "EDITOR": "sh edit.sh"})
    terminal.send("begun " + ctrl("g"))
    terminal.expect("editing begun")
    assert terminal.is_restored
    terminal.say("elsewhere")
    terminal.expect("› begun elsewhere", "pi · ", "context")
    terminal.send(ctrl("g"))
    terminal.expect("editing begun elsewhere")
    terminal.send(ctrl("c"))
    terminal.expect("The draft is as it was", "› begun elsewhere")


def test_suspend_gives_the_shell_its_terminal_back(llm, project):
    with Terminal(["sh", "-i"], env={"PS1": "shell> "}) as terminal:
        terminal.send(f"{' '.join(PI)}\r")
        terminal.expect("context")
        terminal.send("draft" + ctrl("z"))
        terminal.expect("Stopped")
        wait_for(lambda: terminal.is_restored)
        terminal.send("fg\r")
        terminal.expect("› draft", "pi · ")
        terminal.send(ctrl("c") + ctrl("d"))
        terminal.expect_gone("context")


@needs_sandbox
def test_a_command_runs_on_while_the_chat_is_suspended(config, project):
    command = "touch began; until [ -e go ]; do sleep 0.01; done; touch ended"
    with FakeLLM(use("bash", command=command), say("Finished.")) as llm:
        llm.configure(config)
        with Terminal(["sh", "-i"], env={"PS1": "shell> "}) as terminal:
            terminal.send(f"{' '.join(PI)} chat go\r")
            wait_for((project / "began").exists)
            terminal.send(ctrl("z"))
            terminal.expect("Stopped")
            terminal.send("touch go\r")
            wait_for((project / "ended").exists)
            assert len(llm.requests) == 1
            terminal.send("fg\r")
            terminal.expect("Finished.")
            terminal.expect_gone("esc stops")
            terminal.send(ctrl("d"))
            terminal.expect_gone("context")


def with_a_bug(module, name):
    broken = (
        f"import {module}, pi_cli.__main__\n"
        "def broken(*args): secret = 'SEC' + 'RET'; raise RuntimeError('broken')\n"
        f"{module}.{name} = broken\n"
        "pi_cli.__main__.main()"
    )
    return Terminal([sys.executable, "-c", broken])


@pytest.mark.parametrize(
    ("module", "name", "keys"),
    [
        ("pi_cli.tui.app", "ChatApp.take_selection", ESC),
        ("pi_cli.tui.dialogs", "Search.rows", ctrl("f")),
        ("pi_cli.tui.chat", "image_paths", ENTER),
        ("pi_core.session.session", "Session.prompt", ENTER),
    ],
)
def test_a_bug_costs_neither_the_draft_nor_the_chat(llm, project, module, name, keys):
    with with_a_bug(module, name) as terminal:
        terminal.expect("context")
        terminal.send("draft" + keys)
        terminal.expect("A bug in pi: RuntimeError: broken", "› draft")
        terminal.send(" goes on")
        terminal.expect("› draft goes on")


def test_a_crash_restores_the_terminal_and_shows_no_local_variables(llm, config, project):
    with with_a_bug("pi_cli.tui.transcript", "Transcript.on_mouse_scroll_up") as terminal:
        terminal.expect("context")
        terminal.send("draft")
        terminal.expect("› draft")
        terminal.send("\x1b[<64;1;1M")
        assert terminal.wait() == 1 and terminal.is_restored
        assert "broken" in terminal.text and b"SECRET" not in terminal.output
        assert "draft" in (config / "history.jsonl").read_text()


def test_the_exit_line_leaves_out_what_was_undone(chat):
    terminal = chat(use("write", path="a.txt", content="x\n"), say("Written."), args=["go"])
    terminal.idle("Written.")
    terminal.say("/undo")
    terminal.expect("1 Yes")
    terminal.send("1")
    terminal.expect("Restored 1 file.")
    terminal.send(ctrl("d"))
    assert terminal.wait() == 0
    assert "Resume: " in terminal.text and "Changed" not in terminal.text

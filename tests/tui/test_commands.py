"""Slash commands and questions, on a real terminal."""

import json
import subprocess
import threading
import time

from tests.support.machine import needs_sandbox
from tests.support.terminal import ENTER, ESC, PAGE_DOWN, PI, TAB, UP, ctrl, wait_for
from tests.support.wire import Refusal, say, use
from tests.tui.conftest import ChatTerminal


def settings(config):
    return json.loads((config / "settings.json").read_text())


def test_first_launch_checks_a_masked_key_and_then_sends_the_waiting_prompt(chat, config):
    def models(headers):
        return (
            {"data": []} if headers["x-api-key"] == "good-key" else Refusal(401, "no", "authentication_error")
        )

    pages = {"/v1/models": models}
    terminal = chat(say("Hello."), args=["my prompt"], connected=False, ready="Connect a model", pages=pages)
    terminal.say("1wrong-key")
    terminal.expect("401", "Anthropic API key")
    terminal.paste("good-key\n")
    terminal.expect("•" * 8)
    terminal.say("")
    terminal.idle("auth.json", "› my prompt", "Hello.")
    assert b"good-key" not in terminal.output and b"wrong-key" not in terminal.output
    assert "good-key" in (config / "auth.json").read_text()
    assert "-key" not in (config / "history.jsonl").read_text()
    terminal.say("/logout" + ENTER)
    terminal.expect("Forgot the key for anthropic")
    assert "good-key" not in (config / "auth.json").read_text()


def test_first_launch_connects_a_local_server(chat, config):
    pages = {"/v1/models": {"data": [{"id": "small"}, {"id": "large"}]}}
    terminal = chat(say("Hello."), connected=False, ready="Connect a model", pages=pages)
    terminal.say(f"4{terminal.llm.url}")
    terminal.expect("── Model")
    terminal.say("larg")
    terminal.say("hi")
    terminal.expect("Hello.")
    assert terminal.request(0).body["model"] == settings(config)["defaultModel"] == "large"


@needs_sandbox
def test_the_demo_really_fixes_its_project_and_says_that_it_is_scripted(project):
    with ChatTerminal([*PI, "demo"], rows=50) as terminal:
        terminal.expect("Scripted demo")
        terminal.choose("2", "2 The customer")
        terminal.choose("4", "The plan is ready")
        terminal.expect("Say what to change")
        terminal.send("shorter" + ENTER)
        terminal.expect("cannot change its plan")
        terminal.choose("1", "The plan is ready")
        terminal.expect("990 != 900", "(100 - discount)", "│ OK", "Try /diff", "scripted demo")
        terminal.expect("Changed cart.py +1 -1", "nothing changed after it")
        terminal.expect_gone("esc stops")
        terminal.send(ctrl("d"))
        assert terminal.wait() == 0 and not list(project.iterdir())


def test_keys_in_flight_cannot_answer_an_approval_and_a_refusal_carries_its_reason(chat, project):
    steps = use("bash", command="touch no"), use("bash", command="touch yes")
    terminal = chat(*steps, args=["--permissions", "ask"])
    terminal.say("go")
    terminal.send("my draft ")
    while "Yes, once" not in terminal.text:
        terminal.send("1")
        time.sleep(0.02)
    terminal.send("1\r")
    assert terminal.screen.title.startswith("waiting") and b"\x1b]9;" in terminal.output
    terminal.choose(UP + ENTER + "use another name" + ENTER, "$ touch no")
    terminal.choose("1", "$ touch yes")
    terminal.idle("done", "› my draft")
    assert "use another name" in terminal.request(1).text
    assert [path.name for path in project.iterdir()] == ["yes"]


def test_an_approval_hides_nothing_of_a_long_command(chat):
    command = "echo \x1b[8mhidden\n" + "true\n" * 20 + "echo the-end"
    terminal = chat(use("bash", command=command), args=["--permissions", "ask", "go"], ready="Yes", rows=20)
    terminal.expect(r"echo \x1b[8mhidden", "pgup/pgdn scroll")
    terminal.choose(PAGE_DOWN * 3, "rows 1-")
    terminal.expect("  echo the-end", "Yes, once")
    terminal.send(ctrl("c"))
    terminal.expect("ask anything")
    assert len(terminal.llm.requests) == 1


def test_mcp_names_a_server_that_failed(chat, config):
    (config / "mcp.json").write_text('{"mcpServers": {"notes": {"command": "no-such-program"}}}')
    terminal = chat(ready="no-such-program")
    terminal.say("/mcp")
    terminal.expect("notes  failed")


def test_a_project_loads_only_once_trusted_and_its_commands_complete(chat, project):
    (project / ".pi/prompts").mkdir(parents=True)
    (project / ".pi/prompts/review.md").write_text("---\ndescription: Look closely\n---\nReview $1 closely")
    terminal = chat(ready="Trust")
    terminal.choose(ENTER, ".pi/prompts")
    terminal.say("/review session")
    terminal.expect("No changes to review")
    terminal.say("/reload")
    terminal.choose("2", "Yes, trust")
    terminal.expect("Reloaded")
    terminal.send("/revi")
    terminal.expect("Look closely")
    terminal.say(TAB + "a.py")
    assert "Review a.py closely" in terminal.request(0).text


def test_undo_redo_and_the_tree_restore_files_after_a_preview(chat, project):
    file = project / "a.txt"
    terminal = chat(
        say("Ready."), use("write", path="a.txt", content="fresh\n"), say("Written."), say("Other.")
    )
    terminal.say("first")
    terminal.idle("Ready.")
    terminal.say("second")
    terminal.idle("Written.")
    terminal.say("/undo")
    terminal.expect("Undo “second”?", "delete a.txt")
    assert file.exists()
    terminal.say("1/redo")
    terminal.expect("Redo “second”?")
    assert not file.exists()
    terminal.send("1" + ESC + ESC)
    terminal.expect("── Tree")
    assert file.read_text() == "fresh\n"
    terminal.say("")
    terminal.expect("Restore the files too?")
    terminal.say("1 try")
    assert "Written." not in terminal.idle("Other.", "› second try") and not file.exists()
    terminal.say("/tree")
    terminal.expect("├ you second", "│ pi Written.", "└ you second try")
    terminal.say(UP)
    terminal.expect("Restore the files too?", "recreate a.txt")
    terminal.send("1")
    terminal.expect("Written.")
    assert file.read_text() == "fresh\n"


def test_files_are_ticked_in_the_preview_or_named_in_the_command(chat, project):
    terminal = chat(use("bash", command="echo 1 | tee a b c; sed -i s/1/2/ c"), say("Written."), args=["go"])
    terminal.idle("Written.", "3 files +3")
    terminal.say("/undo c")
    assert "delete a" not in terminal.expect("delete c")
    terminal.say("1/undo")
    terminal.expect("Choose files")
    terminal.send("3")
    terminal.expect("[x] a", "[x] b")
    terminal.say(" ")
    terminal.say("/diff a")
    terminal.expect("+ 1")
    assert [path.name for path in project.iterdir()] == ["a"]


def test_approvals_and_added_folders_are_listed_and_taken_back(chat, home):
    (home / "library").mkdir()
    (home / "notes").write_text("text")
    terminal = chat(use("read", path="~/notes"), say("Read."), args=["go"])
    terminal.expect("Read ~/notes?", "Always allow it in this project")
    time.sleep(0.6)  # a question that comes unasked waits for typing to pause
    terminal.send("4")
    terminal.idle("Read.")
    terminal.say("/add-dir ~/library")
    terminal.expect("pi can work in ~/library")
    terminal.say("/permissions revoke")
    terminal.expect("reading ~/notes", "in this project", "working in ~/library")
    terminal.say("")
    terminal.expect("No longer allowed: reading ~/notes")


def test_the_model_is_told_of_an_undo(chat):
    terminal = chat(use("write", path="a.txt", content="x"), say("Written."), args=["write it"])
    terminal.idle("Written.")
    terminal.say("/undo")
    terminal.expect("Undo “write it”?")
    terminal.say("1next")
    assert "I used /undo" in terminal.request(2).text


def test_compacting_shows_in_the_rule_and_delivers_what_was_typed_meanwhile(chat, config):
    typed = threading.Event()
    (config / "settings.json").write_text('{"compaction": {"keepRecentTokens": 10}}')
    terminal = chat(say("word " * 400), say("Two."), lambda request: typed.wait(30) and say("## Goal\nIt."))
    terminal.say("one")
    terminal.idle("word")
    terminal.say("two")
    terminal.idle("Two.")
    terminal.say("/compact")
    terminal.expect("── Compacting")
    terminal.say("MEANWHILE")
    terminal.say("/new")
    terminal.expect("next step: MEANWHILE", "/new has to wait")
    typed.set()
    assert terminal.request(3).text.count("MEANWHILE") == 1


def test_sessions_are_named_forked_exported_and_resumed(chat, config, project):
    terminal = chat(say("Alpha."), say("Beta."), args=["first"])
    terminal.idle("Alpha.")
    terminal.say("/name Old work")
    terminal.say("/export notes.md")
    terminal.expect("Exported to")
    assert "Alpha." in (project / "notes.md").read_text()
    terminal.say("/new")
    terminal.expect_gone("Alpha.")
    terminal.say("/resume")
    terminal.expect("Old work · first", "just now", "1/1")
    terminal.say("")
    terminal.expect("Alpha.")
    terminal.say("/fork" + ENTER)
    terminal.expect("Forked as")
    terminal.say("second")
    terminal.idle("Beta.")
    assert sorted("Beta." in path.read_text() for path in config.glob("sessions/*/*.jsonl")) == [False, True]
    terminal.say("/session")
    terminal.say("/context")
    terminal.expect("messages  4", "of 200,000 tokens", "█")


def test_thinking_permissions_and_theme_change_at_once(chat, config):
    (config / "themes").mkdir()
    (config / "themes/broken.json").write_text('{"colors": {"accent": "nope"}}')
    terminal = chat(model={"reasoning": True})
    terminal.send("\x1b[Z")
    terminal.say("/permissions")
    terminal.send("1")
    terminal.expect("fake-model high · plan")
    terminal.say("/theme broken")
    terminal.expect("colors.accent is 'nope'")
    terminal.say("/theme")
    terminal.send("light")
    wait_for(lambda: terminal.screen.buffer[29][99].bg == terminal.screen.buffer[10][99].bg != "default")
    terminal.say("")
    terminal.expect("Theme light · for now")
    terminal.say("/theme --save")
    terminal.expect("saved as the default")
    terminal.say("/mcp")
    terminal.say("/help")
    terminal.say("/quit")
    assert terminal.wait() == 0 and settings(config)["theme"] == "light"


def test_no_color_sends_none(chat):
    terminal = chat(say("# Title\n\n```python\nx = 1\n```"), args=["go"], env={"NO_COLOR": "1"})
    terminal.idle("x = 1")
    terminal.send("/")
    terminal.expect("/help")
    cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
    assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}


def test_a_broken_settings_file_is_named_and_costs_neither_the_session_nor_the_file(chat, config):
    terminal = chat(say("First."), say("Second."), args=["one"])
    terminal.idle("First.")
    (config / "settings.json").write_text("{broken")
    for count, command in enumerate(["/reload", "/new", "/theme nord --save"], 1):
        terminal.say(command)
        wait_for(lambda count=count: terminal.text.count("settings.json") == count, lambda: terminal.text)
    terminal.say("two")
    assert "First." in terminal.request(1).text
    assert (config / "settings.json").read_text() == "{broken"


def test_export_writes_the_same_from_the_chat_and_from_the_command_line(chat, project):
    terminal = chat(use("write", path="a.txt", content="<x>\n"), say("**Written.**"), args=["go"])
    terminal.idle("Written.")
    for name, phrase in (("a.html", "<strong>Written.</strong>"), ("a.md", "```diff\n+<x>\n```")):
        terminal.say(f"/export chat-{name}")
        wait_for((project / f"chat-{name}").exists)
        subprocess.run([*PI, "export", name], check=True, capture_output=True)
        assert phrase in (project / name).read_text() == (project / f"chat-{name}").read_text()

import json
import time

from pi_cli.tui.dialogs import TYPING_PAUSE
from tests.support.llm import FakeLLM
from tests.support.resources import skill, write_files
from tests.support.sessions import pi
from tests.support.terminal import ENTER, PI, Terminal, ctrl
from tests.support.wire import Reply, Text, say

EXTENSION = """
def setup(pi):
    pi.on_start(lambda reason: pi.status("WATCHING"))

    @pi.key("Alt+R")
    async def review():
        'review something'
        return f"{await pi.select('Which part?', ['api', 'web'])} {await pi.edit('Anything else?', 'Mind')}"

    @pi.command
    def peek(rest):
        pi.notify(f"busy: {pi.session.busy}")
"""


def test_the_start_screen_says_what_loaded_and_an_extension_has_keys_dialogs_and_a_status(
    chat, config, project
):
    write_files(config, {"extensions/x.py": EXTENSION, "skills/a/SKILL.md": skill("a")})
    write_files(project, {"AGENTS.md": "Rule"})
    terminal = chat(Reply([Text("FIRST " + "more " * 4000)], rate=100), columns=160)
    terminal.expect("AGENTS.md · 1 skill · 1 extension", "WATCHING")
    terminal.send("\x1br")
    terminal.expect("Which part?")
    time.sleep(TYPING_PAUSE + 0.1)
    terminal.send("2")
    terminal.expect("Anything else?")
    terminal.send(ctrl("j") + "tests" + ENTER)
    assert "web Mind\\ntests" in terminal.request(0).text
    terminal.expect("esc stops")
    terminal.say("/peek ")
    terminal.expect("busy: True")


def test_the_first_launch_offers_upstreams_folder_and_then_sends_the_messages(home, project, monkeypatch):
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    (theirs := home / ".pi/agent").mkdir(parents=True)
    (project / "a.txt").write_text("FILEWORD")
    with FakeLLM(say("ONE"), say("TWO")).configure(theirs) as llm:
        assert str(theirs) in pi("-p", "hi").stderr
        with Terminal([*PI, "@a.txt", "the first", "the second"]) as terminal:
            terminal.expect("Use ~/.pi/agent?")
            terminal.send(ENTER)
            terminal.expect("ONE", "TWO")
        assert "FILEWORD" in llm.requests[0].text and pi("-p", "hi").stdout == "done\n"
    assert (
        len(json.loads(pi("sessions", "--json").stdout)) == len(list(theirs.glob("sessions/*/*.jsonl"))) == 2
    )

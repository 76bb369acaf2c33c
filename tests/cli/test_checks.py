from pathlib import Path

from acp import schema

import pi_core.events as events
from pi_cli.acp.updates import Narrator
from pi_core import Script, call
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, pi, records
from tests.support.wire import say, use

FULL = ("--permissions", "full")


def test_a_check_that_still_fails_exits_with_1_and_the_last_event_has_the_cause_and_the_receipt(
    project, config
):
    with FakeLLM(use("write", path="a", content="x\n"), then=say("Done.")) as llm:
        llm.configure(config)
        run = pi("run", *FULL, "--mode", "json", "--verbose", "--check", "echo BROKEN; exit 3", "go")
    *earlier, end, last = records(run.stdout)
    assert (run.returncode, end["type"], last["reason"]) == (1, "agent_end", "check_failed")
    assert last["receipt"]["files"] == [{"path": "a", "added": 1, "removed": 0}]
    assert last["receipt"]["lastTest"]["exitCode"] == 3
    assert sum(event.get("isCheck", False) for event in earlier) == 4
    assert "✗ Check echo BROKEN" in run.stderr and "Changed a +1" in run.stderr


async def test_an_editor_is_shown_the_check_and_the_receipt_live_and_on_loading(start):
    session = start(Script("Done.", call("write", path="a", content="x\n"), "Done."), check="test -e a")
    await session.prompt("go")
    narrator = Narrator(Path.cwd(), session.describe_call, schema.ClientCapabilities())
    live = [update for event in session.events for update in narrator.live(event)]
    assert isinstance(session.events[-1], events.AgentSettled)
    for updates in live, list(narrator.replay(session.history())):
        assert "Check: test -e a" in as_text([update.model_dump() for update in updates])
        assert "Changed a +1 -0\n✓ Check `test -e a` passed" in updates[-1].content.text


def test_a_log_gets_the_receipt_of_a_run_that_changed_something_and_no_other_line(project, config):
    with FakeLLM(use("write", path="a", content="x\n"), then=say("Done.")).configure(config):
        changing, idle = pi("run", *FULL, "go"), pi("run", *FULL, "go")
    assert (changing.stdout, idle.stderr) == ("Done.\n", "")
    assert changing.stderr == "Changed a +1 -0\n· No test or check was seen\n"

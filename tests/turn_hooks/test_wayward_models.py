"""Models that go round in circles, or that print their calls inside other text."""

import itertools

import pytest

from pi_core import Script, call, events
from pi_core.ai.messages import Thinking
from pi_core.turn_hooks import loops
from tests.support.sessions import as_text, results, seen

PRINTED = (
    "<tool_call>\n<function=bash>\n<parameter=command>\ntouch ran\n</parameter>\n</function>\n</tool_call>"
)
NUDGE = "You keep making the same calls"


def reading(paths):
    return lambda request: call("read", path=next(paths))


@pytest.mark.parametrize("paths", ["a", "ab"])
async def test_a_circle_of_successful_calls_gets_a_nudge_and_then_stops(start, project, paths):
    for path in paths:
        (project / path).write_text("nothing new")
    script = Script(then=reading(itertools.cycle(paths)))
    session = start(script)
    assert "the same read call" in (await session.prompt("go")).error
    assert NUDGE not in as_text(script.requests[9]) and NUDGE in as_text(script.requests[10 * len(paths)])
    assert len(seen(session, events.Notice)) == 1


async def test_calls_that_bring_something_new_are_left_alone(start, project):
    steps = [(call("write", path="a", content=str(n)), call("ls")) for n in range(12)]
    script = Script(*itertools.chain(*steps), "ok")
    assert (await start(script).prompt("go")).text == "ok" and NUDGE not in as_text(script.requests[-1])


async def test_waiting_is_never_stopped(start, monkeypatch):
    monkeypatch.setattr(loops, "WAIT_SECONDS", 0)
    script = Script(*(call("ls") for _ in range(loops.STOP_AT + 2)), "ok")
    assert (await start(script).prompt("go")).text == "ok"


@pytest.mark.parametrize("reply", [f"I will make it.\n{PRINTED}", Thinking(f"So:\n{PRINTED}")])
async def test_a_call_after_other_text_is_asked_for_again_but_never_run(start, reply):
    script = Script(then=reply)
    session = start(script)
    await session.prompt("go")
    assert len(script.requests) == 3 and "did not run" in as_text(script.requests[1])
    assert not results(session) and "No tool ran" in seen(session, events.Notice)[0].text


async def test_an_explanation_stays_the_answer(start):
    text = f"It looks like this:\n```\n{PRINTED}\n```\nThat is all."
    session = start(Script(text))
    assert (await session.prompt("go")).text == text and not results(session)


async def test_a_quoted_call_is_not_asked_for_again(start, project):
    (project / "AGENTS.md").write_text('Never send {"name": "bash", "arguments": {"command": "touch ran"}}.')
    session = start(script := Script(then=f"The file holds:\n{PRINTED}"))
    await session.prompt("go")
    assert len(script.requests) == 1 and "repeats" in seen(session, events.Notice)[0].text

import asyncio

import pytest

from pi_core import ProviderError, Script, call, events
from tests.support.sessions import as_text, seen, until

OVERLOADED = ProviderError("overloaded", "transient", status=529)


@pytest.fixture(autouse=True)
def quick(settings):
    settings(retry={"baseDelayMs": 1})


async def test_a_failed_reply_stays_in_the_log_and_leaves_the_context(start, project):
    script = Script(call("bash", command="echo ran >> log"), ["HALF", OVERLOADED], "whole")
    session = start(script)
    assert (await session.prompt("go")).text == "whole"
    assert "HALF" in session.log.path.read_text() and "HALF" not in as_text(script.requests[2])
    assert (project / "log").read_text() == "ran\n"
    assert [event.status for event in seen(session, events.RetryStart)] == [529]
    assert seen(session, events.RetryEnd) == [events.RetryEnd(success=True, attempt=1)]


async def test_retries_run_out_and_the_user_can_ask_again(start):
    script = Script(*[OVERLOADED] * 4, "at last")
    session = start(script)
    assert "overloaded" in (await session.prompt("go")).error
    assert len(script.requests) == 4 and not seen(session, events.RetryEnd)[0].success
    assert (await session.retry()).text == "at last"
    assert script.requests[4] == script.requests[0]


async def test_a_good_reply_resets_the_count(start):
    steps = [OVERLOADED] * 3
    session = start(Script(*steps, call("bash", command="true"), *steps, "ok"))
    assert (await session.prompt("go")).status == "done"


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (ProviderError("bad key", "auth"), "pi login"),
        (ProviderError("spent", "quota"), "credit"),
        (ProviderError("slow down", "transient", retry_after=7200), "7,200 s"),
    ],
)
async def test_what_waiting_cannot_cure_stops_at_once_with_the_fix(start, error, fix):
    script = Script(error)
    outcome = await start(script).prompt("go")
    assert len(script.requests) == 1 and str(error) in outcome.error and fix in outcome.error


async def test_the_wait_obeys_the_server_and_can_be_cancelled(start):
    session = start(Script(ProviderError("limited", "transient", retry_after=50)))
    running = asyncio.create_task(session.prompt("go"))
    await until(lambda: seen(session, events.RetryStart))
    session.abort()
    assert (await asyncio.wait_for(running, 10)).status == "aborted"
    assert seen(session, events.RetryStart)[0].delay_ms == 50_000
    assert not seen(session, events.RetryEnd)[0].success

import asyncio
import random

import pytest

from pi_core import (
    AssistantMessage,
    ProviderError,
    Script,
    Text,
    ToolResultMessage,
    UserMessage,
    call,
    events,
)
from pi_core.ai.tokens import estimate_tokens
from pi_core.log.entries import CompactionEntry
from pi_core.turn_hooks.compaction.budget import cut_point
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, seen, until

OVERFLOW = ProviderError("prompt is too long", "overflow")


def size(messages):
    return sum(map(estimate_tokens, messages))


def is_summary(request):
    return not request.context.messages[0].tools_added


def compactions(session):
    return [entry for entry in session.log.entries.values() if isinstance(entry, CompactionEntry)]


def reader(project, count, file_bytes, window, real_window=None, summary="SUMMARY"):
    """A model that reads `count` files, and refuses what does not fit."""
    for number in range(count):
        (project / f"f{number}").write_text(("x" * 49 + "\n") * (file_bytes // 50))
    numbers = iter(range(count))

    def step(request):
        if size(request.context.messages) > (real_window or window):
            return OVERFLOW
        if is_summary(request):
            return summary
        number = next(numbers, None)
        return "finished" if number is None else call("read", path=f"f{number}")

    return Script(then=step, context_window=window)


@pytest.mark.parametrize("seed", range(40))
def test_a_cut_keeps_calls_with_results_and_stays_within_budget(seed):
    rng = random.Random(seed)
    messages = []
    for _ in range(rng.randint(1, 8)):
        messages.append(UserMessage("u" * rng.randint(1, 900)))
        for _ in range(rng.randint(1, 3)):
            calls = [call("read") for _ in range(rng.randint(0, 3))]
            messages.append(AssistantMessage([Text("a" * rng.randint(1, 400)), *calls], "toolUse"))
            messages += [
                ToolResultMessage(c.id, "read", [Text("r" * rng.randint(1, 2000))], False) for c in calls
            ]
    keep = rng.randint(0, 3000)
    kept = messages[cut_point(messages, keep) :]
    assert size(kept) <= keep and not (kept and isinstance(kept[0], ToolResultMessage))
    prompt = UserMessage("p" * 20_000)
    assert cut_point([*messages, prompt], keep) == len(messages)


@pytest.mark.parametrize(("window", "count"), [(4096, 12), (32_000, 12), (1_000_000, 90)])
async def test_a_full_window_is_compacted_in_mid_turn(start, project, settings, window, count):
    settings(pruning=False)
    script = reader(project, count, min(window * 3 // 4, 50_000), window)
    session = start(script)
    assert (await session.prompt("read them all")).text == "finished"
    assert {event.reason for event in seen(session, events.CompactionEnd) if event.result} == {"threshold"}
    assert max(map(size, script.requests)) <= window


async def test_the_third_compaction_still_has_the_rules_the_request_and_the_work(start, project):
    (project / "AGENTS.md").write_text("HOUSE RULE")
    script = reader(project, 24, 8000, 16_000)
    session = start(script)
    await session.prompt("THE REQUEST")
    assert len(compactions(session)) >= 3
    assert all(
        word in as_text(script.requests[-1]) for word in ("HOUSE RULE", "THE REQUEST", "f0, f1", "SUMMARY")
    )
    assert "SUMMARY" in as_text([request for request in script.requests if len(request) == 2][-1])


async def test_an_overflow_compacts_and_retries_when_the_real_window_is_smaller(start, project):
    session = start(reader(project, 30, 1900, 1_000_000, real_window=6000))
    assert (await session.prompt("go")).text == "finished"
    assert all(
        event.reason == "overflow" and event.will_retry for event in seen(session, events.CompactionEnd)
    )


async def test_history_larger_than_the_summarisers_window_goes_in_pieces(start):
    big = start(Script(*[f"ANSWER{n} " + "word " * 1000 for n in range(10)]))
    for _ in range(10):
        await big.prompt("more")
    small = Script(
        then=lambda r: OVERFLOW if size(r.context.messages) > 4096 else "SUMMARY", context_window=4096
    )
    big.set_model(small.model)
    assert (await big.compact()).status == "done"
    assert all(f"ANSWER{n}" in as_text(small.requests) for n in range(10)) and big.context_tokens < 3000


async def test_still_too_large_after_compacting_stops_clearly(start):
    script = Script("word " * 3000, then=lambda request: "SUMMARY" if is_summary(request) else OVERFLOW)
    session = start(script)
    await session.prompt("one")
    assert "does not fit" in (await session.prompt("two")).error
    assert len(compactions(session)) == 1 and len([r for r in script.requests if r[0].tools_added]) == 3


@pytest.mark.parametrize(
    "summary",
    [wire.say(" "), wire.Reply([wire.Text("half")], hit_limit=True), wire.Refusal(400, "no")],
    ids=["empty", "cut off", "refused"],
)
async def test_a_failed_summary_changes_nothing(start, config, summary):
    with FakeLLM(wire.say("OLD " * 500), summary).configure(config) as llm:
        session = start()
        await session.prompt("one")
        assert "unchanged" in (await session.compact()).error
        await session.prompt("two")
    assert not compactions(session) and "OLD" in llm.requests[2].text and "tools" not in llm.requests[1].body


async def test_a_compaction_that_fails_is_not_tried_again_on_every_turn(start, project, settings):
    settings(compaction={"reserveTokens": 10_000}, pruning=False)
    session = start(reader(project, 100, 1200, 40_000, summary=""))
    assert (await session.prompt("go")).text == "finished"
    assert 1 <= len(seen(session, events.CompactionStart)) <= 3


async def test_abort_during_compaction_leaves_the_history(start):
    script = Script("old", "slow " * 5000, pause=0.01)
    session = start(script)
    await session.prompt("one")
    running = asyncio.create_task(session.compact())
    await until(lambda: len(script.requests) == 2)
    session.abort()
    assert (await asyncio.wait_for(running, 10)).status == "aborted"
    assert seen(session, events.CompactionEnd)[0].aborted and not compactions(session)


async def test_a_message_typed_during_compaction_is_delivered_once(start):
    script = Script("old", "SUMMARY", "answered")
    session = start(script)
    await session.prompt("one")
    session.subscribe(lambda event: isinstance(event, events.CompactionStart) and session.steer("MEANWHILE"))
    assert (await session.compact("mind the tests")).text == "answered"
    assert (
        "mind the tests" in as_text(script.requests[1])
        and as_text(script.requests[2]).count("MEANWHILE") == 1
    )


async def test_usage_from_before_a_compaction_does_not_trigger_another(start, config):
    def thought(text, tokens):
        return wire.Reply([wire.Thinking("hmm"), wire.Text(text)], input_tokens=tokens)

    steps = thought("word " * 20_000, 1500), thought("kept", 195_000), wire.say("SUMMARY")
    with FakeLLM(*steps).configure(config, id="claude-opus-5-5", reasoning=True) as llm:
        session = start()
        for prompt in ("one", "two", "three", "four"):
            assert (await session.prompt(prompt)).status == "done"
    assert len(compactions(session)) == 1
    assert "kept" in llm.requests[3].text and "hmm" not in llm.requests[3].text


async def test_a_length_stop_is_overflow_only_near_the_window(start, config):
    def cut_off(tokens):
        return wire.Reply([wire.Text("HALF")], hit_limit=True, input_tokens=tokens)

    steps = wire.say("word " * 2000), cut_off(4000), cut_off(180_000), wire.say("SUMMARY"), wire.say("whole")
    with FakeLLM(*steps).configure(config):
        session = start()
        await session.prompt("one")
        assert "cut off" in (await session.prompt("two")).error
        assert (await session.prompt("three")).text == "whole"


@pytest.mark.parametrize(("window", "reads"), [(4096, 1), (200_000, 3)])
async def test_the_model_sees_each_result_before_it_is_summarised(start, project, window, reads):
    (project / "big").write_text("some line of text\n" * 5000)
    turns = iter([[call("read", path="big") for _ in range(reads)] for _ in range(8)])
    script = Script(then=lambda r: "SUMMARY" if is_summary(r) else next(turns, "ok"), context_window=window)
    session = start(script)
    await session.prompt("go")
    _, *later = (request for request in script.requests if request[0].tools_added)
    assert compactions(session) and all(isinstance(request[-1], ToolResultMessage) for request in later)

"""Seeded kills and faults. PI_TEST_KILLS, PI_TEST_RACES and PI_TEST_TURNS make them longer."""

import asyncio
import itertools
import os
import random
import signal
import threading
import time

import pytest

from pi_core import ProviderError, Script, UserMessage, call, events
from pi_core.ai.messages import text_of
from pi_core.log.entries import CompactionEntry, MessageEntry
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, records, results, start_pi

KILLS = int(os.environ.get("PI_TEST_KILLS", 4))
RACES = int(os.environ.get("PI_TEST_RACES", 3))
TURNS = int(os.environ.get("PI_TEST_TURNS", 300))


@pytest.mark.parametrize("seed", range(KILLS))
async def test_after_kill_9_every_finished_message_is_there_and_nothing_reruns(start, config, project, seed):
    rng, began = random.Random(seed), threading.Event()

    def step(request):
        began.set()
        command = wire.Call("bash", {"command": f"echo {request.number} >> ran"})
        return wire.Reply(
            [wire.Thinking("hmm"), wire.Text("word " * rng.randrange(1, 3000)), command], chunk=200
        )

    with FakeLLM(then=step).configure(config, wire.APIS[seed % 4]) as llm, open(config / "out", "wb") as out:
        process = start_pi("run", "--mode", "json", "--permissions", "full", "PROMPT", stdout=out)
        assert began.wait(60)
        time.sleep(rng.uniform(0, 0.4))
        process.send_signal(signal.SIGKILL)
        process.communicate()
        llm.then = wire.say("resumed")
        session = start(resume=True)
        reported = records((config / "out").read_text().rpartition("\n")[0])
        finished = [event["message"] for event in reported if event["type"] == "message_end"]
        assert records(as_text(session.messages()))[0][: len(finished)] == finished != []
        assert (await session.prompt("go on")).text == "resumed"
    ran = (project / "ran").read_text().split() if (project / "ran").exists() else []
    assert len(ran) == len(set(ran))


def random_reply(rng, request):
    if b'"tools"' not in request.raw:
        return rng.choice([wire.say("SUMMARY")] * 8 + [wire.say(" "), wire.Refusal(500, "oops")])
    if len(request.raw) > 70_000:
        return wire.Refusal(400, "prompt is too long")
    calls = [
        wire.Call("read", {"path": "file"}),
        wire.Call("bash", {"command": "sleep 0.005; echo hi"}),
        wire.Call("read", {"path": f"missing{request.number}"}),
        wire.Call("nope", {}),
    ]
    blocks = [
        wire.Thinking("hmm"),
        wire.Text("word " * rng.randrange(1, 200)),
        *rng.sample(calls, rng.randrange(3)),
    ]
    reply = wire.Reply(blocks, chunk=100, input_tokens=len(request.raw) // 4, rate=rng.choice([0, 0, 2000]))
    match rng.randrange(16):
        case 0:
            return wire.Refusal(rng.choice([429, 500, 529, 401]), "trouble")
        case 1:
            reply.cut_at = rng.uniform(0, 0.8)
        case 2:
            reply.hit_limit = True
        case 3:
            blocks[1] = wire.Text("forbidden")
    return reply


def descriptors():
    return len(os.listdir("/dev/fd"))


@pytest.mark.timeout(120 + TURNS)
async def test_a_soak_of_faults_aborts_and_steering_loses_and_leaks_nothing(start, config, project, settings):
    rng, numbers, sent, returned = random.Random(1), itertools.count(), [], []
    (project / "file").write_text("line of text\n" * 400)
    (config / "rules").mkdir()
    (config / "rules/rule.md").write_text("---\ncondition: forbidden\n---\nDo not.")
    settings(retry={"baseDelayMs": 1})

    def new_text():
        sent.append(f"message {next(numbers)}")
        return sent[-1]

    def meddle(event):
        if session.busy and not isinstance(event, events.QueueUpdate):
            action = rng.randrange(150)
            if action == 0:
                returned.extend(session.abort())
            elif action < 4:
                (session.follow_up if action == 1 else session.steer)(new_text())

    server_rng, before = random.Random(2), None
    with FakeLLM(then=lambda request: random_reply(server_rng, request)) as llm:
        for api in itertools.cycle(wire.APIS):
            llm.configure(config, api, contextWindow=rng.choice([16_000, 1_000_000]), reasoning=True)
            session = start(resume=True, model="fake/fake-model")
            session.subscribe(meddle)
            for _ in range(8):
                await session.prompt(new_text())
                returned.extend(session.take_queue())
            await session.close()
            before = before or descriptors()
            if len(llm.requests) >= TURNS:
                break
    entries = start(resume=True).log.entries.values()
    logged = [
        e.message for e in entries if isinstance(e, MessageEntry) and isinstance(e.message, UserMessage)
    ]
    assert sorted(text_of(message.content) for message in logged + returned) == sorted(sent)
    assert any(isinstance(entry, CompactionEntry) for entry in entries) and returned
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert descriptors() <= before + 2 * len(wire.APIS)  # both ends of each API's kept-alive connection


@pytest.mark.parametrize("eager", [False, True][: 1 + hasattr(asyncio, "eager_task_factory")])
@pytest.mark.parametrize("seed", range(RACES))
async def test_anything_done_at_any_moment_loses_no_message(start, project, settings, seed, eager):
    rng, sent, returned, tasks = random.Random(seed), [], [], []
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory if eager else None)
    settings(retry={"baseDelayMs": 0})
    errors = [ProviderError("trouble", kind) for kind in ("transient", "overflow", "auth")]

    def step(request):
        calls = [call("task", prompt="job"), call("nope"), call("bash", command="true")]
        return rng.choice(["word " * 50, "short", rng.choice(errors), rng.sample(calls, 2)])

    async def say():
        sent.append(text := f"message {len(sent)}")
        if session.busy:
            rng.choice([session.steer, session.follow_up])(text)
        elif "closed" in ((await session.prompt(text)).error or ""):
            sent.remove(text)

    async def compact():
        if not session.busy:
            await session.compact()

    session = start(Script(then=step, context_window=4096))
    for _ in range(60):
        action = rng.choice([say] * 6 + [compact, lambda: session.shell("true"), "abort", "cancel"])
        if action == "abort":
            returned += session.abort()
        elif action != "cancel":
            tasks.append(asyncio.create_task(action()))
        elif tasks:
            rng.choice(tasks).cancel()
        for _ in range(rng.choice([0, 1, 3, 30, 300])):
            await asyncio.sleep(0)
    await session.close()
    endings = await asyncio.gather(*tasks, return_exceptions=True)
    assert not [ending for ending in endings if isinstance(ending, Exception)] and not session.totals.tasks
    messages = start(resume=True).messages()
    kept = [m for m in messages if isinstance(m, UserMessage)] + returned + session.take_queue()
    assert sorted(text_of(message.content) for message in kept) == sorted(sent)
    calls = [c.id for m in messages if getattr(m, "stop_reason", "") == "toolUse" for c in m.calls]
    assert calls == [result.tool_call_id for result in results(session)]

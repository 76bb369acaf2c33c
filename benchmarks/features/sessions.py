"""Many sessions, and long ones."""

import random
import shutil
import time
from pathlib import Path
from statistics import mean, median

from benchmarks import samples
from benchmarks.agents import Agent
from benchmarks.features.clients import Acp, Rpc
from benchmarks.features.timing import API, Rows, Scaled, ms_of, reads, turn_ms
from tests.support.terminal import ESC, PAGE_UP, ctrl
from tests.support.wire import say


def _sessions_folder(agent: Agent) -> Path:
    agent.run("first")
    (first,) = (agent.config / "sessions").glob("*/*.jsonl")
    return first.parent


def commands(agent: Agent, scaled: Scaled) -> Rows:
    yield "`pi --help`", median(agent.command("--help").ms for _ in range(5))
    folder, count = _sessions_folder(agent), scaled(1000)
    for seed in range(count - 1):
        samples.session(folder, agent.project, API, 80, random.Random(seed))
    yield f"`pi sessions`, {count:,} sessions of 110 KB", agent.command("sessions").ms
    with agent.chat() as screen:
        screen.ms_until_it_takes_keys()
        time.sleep(2)
        yield "the command picker", screen.ms_until("/model", "/")
        screen.type("resume")
        yield f"the session picker, {count:,} sessions", screen.ms_until(str(count), "\r")


def long_session(agent: Agent, scaled: Scaled) -> Rows:
    count = scaled(40_000)
    path = samples.session(_sessions_folder(agent), agent.project, API, count, random.Random(0))
    for timed in (_in_the_chat, _through_rpc, _through_acp):
        original = shutil.copy(path, agent.config)
        yield from ((f"{count:,} messages: {label}", ms) for label, ms in timed(agent, path))
        shutil.move(original, path)
    count = scaled(4000)
    path = samples.session(agent.config / "long", agent.project, API, count, random.Random(0))
    for name in ("out.html", "out.md"):
        yield (
            f"`pi export {name}`, {count:,} messages",
            agent.command("export", name, "--session", str(path)).ms,
        )


def _in_the_chat(agent: Agent, path: Path) -> Rows:
    with agent.chat("--session", path) as screen:
        screen.ms_until("LASTWORD", since=0)
        yield "open", screen.ms_since_launch()
        time.sleep(2)
        since = len(screen.output)
        yield "resize", ms_of(lambda: (screen.resize(90, 30), screen.ms_until("LASTWORD", since=since)))
        time.sleep(0.5)
        yield "page up", median(screen.ms_until("\x1b[", PAGE_UP) for _ in range(21))
        screen.type(ctrl("f"))
        yield "search", screen.ms_until("│", "\x1b[200~src/m123.py\x1b[201~")
        for command, shown in (("/tree", "Tree"), ("/context", "largest")):
            screen.type(ESC)
            screen.type(command)
            yield f"`{command}`", screen.ms_until(shown, "\r")
        screen.type(ESC)
        screen.type("/compact")
        agent.llm.then = say("SUMMARY")
        yield "compaction", screen.ms_until("Compacted", "\r")


def _through_rpc(agent: Agent, path: Path) -> Rows:
    with Rpc(agent, "--session", path) as rpc:
        rpc.ask("get_state")
        time.sleep(2)
        yield "the first prompt, which prunes", ms_of(rpc.prompt)
        yield "a turn that reads a file", mean(turn_ms(agent, reads(agent, 20), rpc.prompt))
        rpc.ask("compact")
        turns = turn_ms(agent, reads(agent, 200), rpc.prompt)
        yield "after compaction, the mean of 200 such turns", mean(turns)
        yield "after compaction, the slowest turn", max(turns)
        yield (
            "after compaction, RPC's `get_state`",
            median(ms_of(lambda: rpc.ask("get_state")) for _ in range(5)),
        )


def _through_acp(agent: Agent, path: Path) -> Rows:
    with Acp(agent) as acp:
        acp.initialize()
        yield "load in ACP", ms_of(lambda: acp.open(path.stem.partition("_")[2]))


GROUPS = commands, long_session

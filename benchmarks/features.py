"""Times what the race does not, on large inputs, through this environment's pi."""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import samples
from benchmarks.agents import Agent, agent_for, ours
from tests.support.terminal import ESC, PAGE_UP, ctrl
from tests.support.wire import APIS, Reply, Text, say, use

API = APIS[0]
Rows = Iterator[tuple[str, float]]
STREAM_ONCE = """
import asyncio
from pi_core import Context, Registry, UserMessage, stream
async def main():
    assert (await stream(Registry().get("fake", "fake-model"), Context([UserMessage("hi")])).result()).text
asyncio.run(main())
"""


def ms_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1e3


def tool_ms(agent: Agent, *steps: Reply, options: tuple[str, ...] = ()) -> list[float]:
    """For each scripted call, the time from the end of its reply to the next request."""
    first = len(agent.llm.requests)
    agent.llm.steps += steps
    agent.run(*options, "go")
    requests = agent.llm.requests[first:]
    return [(later.received - earlier.ended) * 1e3 for earlier, later in itertools.pairwise(requests)]


def plant_files(project: Path, count: int, size: int) -> None:
    for number in range(count):
        path = project / f"pack{number // 800}/mod{number // 20}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.urandom(size // 2).hex())


def commands(agent: Agent) -> Rows:
    yield "`pi --help`", statistics.median(agent.command("--help").ms for _ in range(5))
    agent.run("first")
    (first,) = (agent.config / "sessions").glob("*/*.jsonl")
    for seed in range(999):
        samples.session(first.parent, agent.project, API, 80, random.Random(seed))
    yield "`pi sessions`, 1,000 sessions of 110 KB", agent.command("sessions").ms
    with agent.chat() as screen:
        screen.ms_until_it_takes_keys()
        time.sleep(2)
        yield "the command picker", screen.ms_until("/model", "/")
        screen.type("resume")
        yield "the session picker, 1,000 sessions", screen.ms_until("1000", "\r")


def long_session(agent: Agent) -> Rows:
    path = samples.session(agent.config / "long", agent.project, API, 40_000, random.Random(0))
    with agent.chat("--session", path) as screen:
        screen.ms_until("LASTWORD", since=0)
        yield "40,000 messages: open", screen.ms_since_launch()
        time.sleep(2)
        since = len(screen.output)
        yield (
            "40,000 messages: resize",
            ms_of(lambda: (screen.resize(90, 30), screen.ms_until("LASTWORD", since=since))),
        )
        time.sleep(0.5)
        yield (
            "40,000 messages: page up",
            statistics.median(screen.ms_until("\x1b[", PAGE_UP) for _ in range(21)),
        )
        screen.type(ctrl("f"))
        yield "40,000 messages: search", screen.ms_until("│", "\x1b[200~src/m1234.py\x1b[201~")
        screen.type(ESC)
        screen.type("/tree")
        yield "40,000 messages: the tree", screen.ms_until("Tree", "\r")
        screen.type(ESC)
        screen.type("/compact")
        agent.llm.then = say("SUMMARY")
        yield "40,000 messages: compaction", screen.ms_until("Compacted", "\r")
    path = samples.session(agent.config / "long", agent.project, API, 4000, random.Random(0))
    for name in ("out.html", "out.md"):
        yield f"`pi export {name}`, 4,000 messages", agent.command("export", name, "--session", str(path)).ms


def completion(agent: Agent) -> Rows:
    plant_files(agent.project, 100_000, 0)
    with agent.chat() as screen:
        screen.ms_until_it_takes_keys()
        time.sleep(2)
        yield "`@` in 100,000 files: first match", screen.ms_until("mod4999", "@file99999")
        screen.type(ctrl("u") + "@")
        yield "`@` in 100,000 files: key echo", max(screen.ms_until(letter, letter) for letter in "абвгдезик")


def tools(agent: Agent) -> Rows:
    (agent.project / "big.py").write_text(samples.source(10_000_000, random.Random(0)) + "LAST = 1\n")
    edit = use("edit", path="big.py", edits=[{"oldText": "LAST = 1", "newText": "LAST = 2"}])
    yield "an edit in a 10 MB file", tool_ms(agent, edit)[0]
    (agent.project / "big.py").unlink()
    for mode, name in (("auto", "in the sandbox"), ("full", "with no sandbox")):
        steps = [use("bash", command="true") for _ in range(21)]
        yield (
            f"a turn that runs `true` {name}",
            statistics.median(tool_ms(agent, *steps, options=("--permissions", mode))),
        )


def undo(agent: Agent) -> Rows:
    plant_files(agent.project, 20_000, 3000)
    first, *later = tool_ms(agent, *(use("bash", command="date >> changed") for _ in range(6)))
    yield "20,000 files: the first command that may change them", first
    yield "20,000 files: a later one", statistics.median(later)
    yield "20,000 files: `pi undo`", agent.command("undo", "--yes").ms
    commands = (use("bash", command="date >> changed") for _ in range(6))
    first, *later = tool_ms(agent, *commands, options=("--permissions", "full"))
    yield "20,000 files, no sandbox: the first snapshot", first
    yield "20,000 files, no sandbox: a later command", statistics.median(later)
    files = use("bash", command="mkdir many; cd many; seq 5000 | xargs touch; cd ..; rm -r many")
    yield "making and removing 5,000 files in the sandbox", tool_ms(agent, files)[0]


def other_front_ends(agent: Agent) -> Rows:
    place = {"cwd": agent.project, "env": agent.env}
    yield (
        "Python API: a process that streams one reply",
        ms_of(lambda: subprocess.run([sys.executable, "-c", STREAM_ONCE], check=True, **place)),
    )
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [agent.program.path, "acp"], stdin=pipe, stdout=pipe, text=True, **place
    ) as process:

        def ask(method: str, **params: object) -> dict:
            print(
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
                file=process.stdin,
                flush=True,
            )
            return next(message for message in map(json.loads, process.stdout) if "id" in message)["result"]

        def prompt() -> None:
            ask("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "hi"}])

        yield "ACP: launch to initialised", ms_of(lambda: ask("initialize", protocolVersion=1))
        session = ask("session/new", cwd=str(agent.project), mcpServers=[])["sessionId"]
        time.sleep(2)
        yield "ACP: the first prompt", ms_of(prompt)
        agent.llm.then = Reply([Text(samples.markdown(200_000, random.Random(0)))])
        yield "ACP: a 200 KB answer", ms_of(prompt)


GROUPS = {
    group.__name__: group for group in (commands, long_session, completion, tools, undo, other_front_ends)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: all of {', '.join(GROUPS)}")
    print("| | ms |\n|---|--:|")
    for name in parser.parse_args().groups or GROUPS:
        with agent_for(ours(), API) as agent:
            for label, ms in GROUPS[name](agent):
                print(f"| {label} | {ms:,.{int(ms < 10)}f} |", flush=True)


if __name__ == "__main__":
    main()

"""Race pi against the TypeScript pi. Each figure is a median, and lower is better."""

import argparse
import json
import random
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from benchmarks import samples
from benchmarks.agents import Agent, Program, Screen, agent_for, ours, upstream
from tests.support import plain_mcp
from tests.support.wire import APIS, Call, Reply, Text, say, use

LETTERS = "абвгдезиклмнопрстуфхцчшэюяαβγδεζηθικλμξ"  # in no reply, so a painted one is an echo
Figures = dict[str, float]


@dataclass
class Heat:
    program: Program
    api: str
    scale: float
    rng: random.Random

    def scaled(self, size: int) -> int:
        return int(size * self.scale)


def start(heat: Heat) -> Figures:
    """One-shot, with a one-word answer."""
    with agent_for(heat.program, heat.api) as agent:
        agent.run("ping")  # the first launch's set-up is not timed
        run = agent.run("ping")
        return {"exit, ms": run.ms, "peak MB": run.megabytes}


def text(heat: Heat) -> Figures:
    """One-shot, 200 KB of Markdown in 4-character deltas."""
    reply = Reply([Text(samples.markdown(heat.scaled(200_000), heat.rng))], chunk=4)
    with agent_for(heat.program, heat.api, reply) as agent:
        return {"CPU ms": agent.run("explain").cpu_ms}


def write(heat: Heat) -> Figures:
    """One-shot, a 200 KB write call in 16-character deltas."""
    body = samples.source(heat.scaled(200_000), heat.rng)
    with agent_for(heat.program, heat.api, use("write", path="big.py", content=body)) as agent:
        run = agent.run("write it")
        assert (agent.project / "big.py").read_text() == body
        return {"CPU ms": run.cpu_ms}


def turns(heat: Heat) -> Figures:
    """One-shot, 200 turns that each read a 4 KB file."""
    count = heat.scaled(200)
    steps = [Reply([Text("Reading."), Call("read", {"path": f"m{n}.py"})]) for n in range(count)]
    with agent_for(heat.program, heat.api, *steps) as agent:
        for number in range(count):
            (agent.project / f"m{number}.py").write_text(f"# FILE{number}\n{samples.source(4000, heat.rng)}")
        agent.run("read them all")
        first, *_, last = agent.llm.requests
        assert f"FILE{count - 1}".encode() in last.raw
        return {"ms per turn": (last.received - first.received) / count * 1e3}


def commands(heat: Heat) -> Figures:
    """One-shot, 30 commands that each change a file in a repository of 20,000."""
    steps = [use("bash", command=f"echo {number} > changed") for number in range(31)]
    with agent_for(heat.program, heat.api, *steps) as agent:
        samples.repository(agent.project, heat.scaled(20_000))
        began = time.perf_counter()
        agent.run("change them")
        assert (agent.project / "changed").read_text() == "30\n"
        _, first, *_, last = (request.received for request in agent.llm.requests)
        return {
            "launch to first result, ms": (first - began) * 1e3,
            "ms per command": (last - first) / 30 * 1e3,
        }


def mcp(heat: Heat) -> Figures:
    """One-shot, one call of a stdio MCP server's tool."""
    with agent_for(heat.program, heat.api, say("pong"), use("mcp__plain__lookup", word="FOUND")) as agent:
        server = {"name": "plain", "version": "1"}  # the TypeScript pi insists on a version
        greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
        servers = {"plain": plain_mcp.entry(results={"initialize": greeting}) | {"exposure": "direct"}}
        (agent.config / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        settings = agent.config / "settings.json"
        settings.write_text(
            json.dumps(json.loads(settings.read_text()) | {"permissions": {"allow": ["mcp__*"]}})
        )
        agent.run("ping")
        run = agent.run("look it up")
        assert agent.llm.requests[-1].raw.count(b"FOUND") == 2
        return {"exit, ms": run.ms, "peak MB": run.megabytes}


def launch(heat: Heat) -> Figures:
    """Chat: launch, sit idle, send a prompt, interrupt the answer."""
    reply = Reply([Text("FIRSTWORD " + samples.markdown(20_000, heat.rng))], rate=100)
    with agent_for(heat.program, heat.api, say("pong"), reply) as agent:
        agent.run("ping")
        with agent.chat() as screen:
            figures = {"takes keys, ms": screen.ms_until_it_takes_keys()}
            time.sleep(2)
            screen.type("explain")
            figures["Enter to first word, ms"] = screen.ms_until("FIRSTWORD", "\r")
            time.sleep(1)
            figures["MB"] = screen.megabytes()
            pressed = time.perf_counter()
            screen.send(heat.program.stop_key)
            return figures | {"interrupt to hang-up, ms": (agent.wait_for_hang_up() - pressed) * 1e3}


def _long_answer(size: int, rng: random.Random) -> Reply:
    return Reply([Text(f"FIRSTWORD\n\n{samples.markdown(size, rng)}\n\nFINALWORD\n")], chunk=8, rate=500)


def _type_while_it_streams(agent: Agent, screen: Screen) -> Figures:
    screen.ms_until_it_takes_keys()
    time.sleep(2)
    cpu_before, echoes = screen.cpu_ms(), []
    screen.type("explain")
    screen.ms_until("FIRSTWORD", "\r")
    for letter in LETTERS:
        if agent.llm.requests[-1].ended:
            break
        echoes.append(screen.ms_until(letter, letter))
        time.sleep(0.193)
    screen.ms_until("FINALWORD", since=0)
    p90 = sorted(echoes)[int(len(echoes) * 0.9)]
    return {"CPU ms": screen.cpu_ms() - cpu_before, "key echo p90, ms": p90, "MB": screen.megabytes()}


def stream(heat: Heat) -> Figures:
    """Chat: 32 KB of Markdown at 500 deltas a second, typing meanwhile."""
    reply = _long_answer(heat.scaled(32_000), heat.rng)
    with agent_for(heat.program, heat.api, reply) as agent, agent.chat() as screen:
        return _type_while_it_streams(agent, screen)


def resume(heat: Heat) -> Figures:
    """Chat: open a session of 4,000 messages, then the same as `stream`."""
    with agent_for(heat.program, heat.api, _long_answer(32_000, heat.rng)) as agent:
        path = samples.session(agent.config / "long", agent.project, heat.api, heat.scaled(4000), heat.rng)
        with agent.chat("--session", path) as screen:
            screen.ms_until("LASTWORD", since=0)
            return {
                "last message shown, ms": screen.ms_since_launch(),
                **_type_while_it_streams(agent, screen),
            }


RACES = {race.__name__: race for race in (start, text, write, turns, commands, mcp, launch, stream, resume)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.epilog = "\n".join(f"{name:10}{race.__doc__}" for name, race in RACES.items())
    parser.add_argument("races", nargs="*", metavar="RACE", help="default: all")
    parser.add_argument("--upstream", type=Path, help="the TypeScript pi's program")
    parser.add_argument("--ours", type=Path, nargs="+", help="our programs; default: this environment's")
    parser.add_argument("--api", choices=APIS, default=APIS[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each race's size")
    args = parser.parse_args()
    programs = [*map(ours, args.ours)] if args.ours else [ours()]
    programs += [upstream(args.upstream)] if args.upstream else []
    print(
        f"| {args.api} |", *(f"{program.path} |" for program in programs), f"\n|---|{'--:|' * len(programs)}"
    )
    for name in args.races or RACES:
        rows = defaultdict(lambda: [[] for _ in programs])
        for seed in range(args.runs):
            for column, program in enumerate(programs):  # in turns, so that noise hits all alike
                for figure, value in RACES[name](
                    Heat(program, args.api, args.scale, random.Random(seed))
                ).items():
                    rows[figure][column].append(value)
        for figure, columns in rows.items():
            medians = [*map(statistics.median, columns)]
            cells = [f"{median:,.{int(median < 100)}f}" for median in medians]
            for column, median in enumerate(medians[:-1] if args.upstream else ()):
                cells[column] += f" ({median / medians[-1]:.2f})"
            print(f"| {name}: {figure} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

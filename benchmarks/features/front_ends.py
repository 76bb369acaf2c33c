"""The same work through RPC, ACP and the Python API."""

import random
import subprocess
import sys
import time
from statistics import mean

from benchmarks import samples
from benchmarks.agents import Agent
from benchmarks.features.clients import Acp, Rpc
from benchmarks.features.timing import Rows, Scaled, ms_of, reads, turn_ms
from tests.support.wire import Reply, Text, use

STREAM_ONCE = """
import asyncio
from pi_core import Context, Registry, UserMessage, stream
async def main():
    assert (await stream(Registry().get("fake", "fake-model"), Context([UserMessage("hi")])).result()).text
asyncio.run(main())
"""
PROMPT_ONCE = """
import asyncio
from pi_core import open_session
async def main():
    async with open_session() as session:
        assert (await session.prompt("go")).status == "done"
asyncio.run(main())
"""


def _work(agent: Agent, client: Rpc | Acp, name: str, scaled: Scaled) -> Rows:
    time.sleep(2)
    yield f"{name}: the first prompt", ms_of(client.prompt)
    count = scaled(1000)
    yield (
        f"{name}: a turn, of {count:,} that read a file",
        mean(turn_ms(agent, reads(agent, count), client.prompt)),
    )
    count = scaled(10_000_000)
    printing = [use("bash", command=f"seq {count}")]
    yield f"{name}: a command that prints {count:,} lines", turn_ms(agent, printing, client.prompt)[0]
    size = scaled(2000)
    agent.llm.steps.append(Reply([Text(samples.markdown(size * 1000, random.Random(0)))]))
    yield f"{name}: an answer of {size:,} KB", ms_of(client.prompt)


def rpc(agent: Agent, scaled: Scaled) -> Rows:
    with Rpc(agent) as client:
        yield "RPC: launch to the first response", ms_of(lambda: client.ask("get_state"))
        yield from _work(agent, client, "RPC", scaled)


def acp(agent: Agent, scaled: Scaled) -> Rows:
    with Acp(agent) as client:
        yield "ACP: launch to initialised", ms_of(client.initialize)
        client.open()
        yield from _work(agent, client, "ACP", scaled)


def python_api(agent: Agent, scaled: Scaled) -> Rows:
    def run(script: str) -> None:
        subprocess.run([sys.executable, "-c", script], check=True, cwd=agent.project, env=agent.env)

    yield "Python API: a process that streams one reply", ms_of(lambda: run(STREAM_ONCE))
    count = scaled(1000)
    turns = turn_ms(agent, reads(agent, count), lambda: run(PROMPT_ONCE))
    yield f"Python API: a turn, of {count:,} that read a file", mean(turns)


GROUPS = rpc, acp, python_api

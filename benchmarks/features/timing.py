"""What every group of rows uses to time pi."""

import itertools
import random
import subprocess
import time
from collections.abc import Callable, Iterator

from benchmarks import samples
from benchmarks.agents import Agent
from tests.support.llm import Request
from tests.support.wire import APIS, Reply, use

API = APIS[0]
Rows = Iterator[tuple[str, float]]
Scaled = Callable[[int], int]


def ms_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1e3


def bare_ms(agent: Agent, command: str) -> float:
    return ms_of(lambda: subprocess.run(command, shell=True, check=True, cwd=agent.project, env=agent.env))


def reads(agent: Agent, count: int) -> list[Reply]:
    for number in range(count):
        (agent.project / f"m{number}.py").write_text(samples.source(4000, random.Random(number)))
    return [use("read", path=f"m{number}.py") for number in range(count)]


def turn_ms(agent: Agent, steps: list[Reply], prompt: Callable[[], object]) -> list[float]:
    """For each scripted call, the time from the end of its reply to the next request."""
    agent.llm.requests.clear()
    agent.llm.steps += steps
    prompt()
    requests: list[Request] = agent.llm.requests
    assert len(requests) > len(steps)
    return [(later.received - earlier.ended) * 1e3 for earlier, later in itertools.pairwise(requests)]


def tool_ms(agent: Agent, *steps: Reply, options: tuple[str, ...] = ()) -> list[float]:
    """The same through `pi run`. No call may fail, since a failure would be quick."""
    times = turn_ms(agent, list(steps), lambda: agent.run(*options, "go"))
    assert b'"is_error":true' not in agent.llm.requests[-1].raw, agent.llm.requests[-1].text[-2000:]
    return times

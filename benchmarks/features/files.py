"""Large projects and large changes."""

import os
import random
import time
from statistics import median

from benchmarks import samples
from benchmarks.agents import Agent
from benchmarks.features.timing import Rows, Scaled, bare_ms, tool_ms
from tests.support.terminal import ctrl
from tests.support.wire import say, use

NO_SANDBOX = ("--permissions", "full")


def _commands_ms(agent: Agent, options: tuple[str, ...] = ()) -> tuple[float, float]:
    """The first of a run, and a later one."""
    steps = (use("bash", command=f"echo {number} >> changed") for number in range(6))
    first, *later = tool_ms(agent, *steps, options=options)
    return first, median(later)


def large_repository(agent: Agent, scaled: Scaled) -> Rows:
    count = scaled(200_000)
    samples.repository(agent.project, count)
    name = f"a repository of {count:,} files"
    with agent.chat() as screen:
        screen.ms_until_it_takes_keys()
        time.sleep(2)
        yield f"{name}: first match of `@`", screen.ms_until(f"mod{count // 20 - 1}", f"@file{count - 1}")
        screen.type(ctrl("u") + "@")
        yield f"{name}: key echo after `@`", max(screen.ms_until(letter, letter) for letter in "абвгдезик")
    yield f"{name}: `pi run` with a one-word answer", agent.run("ping").ms
    yield from zip((f"{name}: the first command", f"{name}: a later one"), _commands_ms(agent), strict=True)
    adding, status = "echo 1 >> changed; git add changed", "touch -t 200101010000 pack0/mod0/*; git status"
    _, *later = tool_ms(agent, *(use("bash", command=command) for command in (adding, status, adding)))
    yield from zip((f"{name}: `git status`", f"{name}: `git add` of one file"), later, strict=True)
    yield f"{name}: `pi undo`", agent.command("undo", "--yes").ms
    yield f"{name}: `git status` without pi", bare_ms(agent, "git status > /dev/null")


def _change_and_undo(agent: Agent, name: str, command: str) -> Rows:
    agent.llm.steps.append(use("bash", command=command))
    yield f"{name}: `pi run`", agent.run("go").ms
    for verb in ("undo", "redo"):
        yield f"{name}: `pi {verb}`", agent.command(verb, "--yes").ms
    agent.command("undo", "--yes")
    yield f"{name}: the command without pi", bare_ms(agent, command)


def undo(agent: Agent, scaled: Scaled) -> Rows:
    count = scaled(5000)
    samples.plant_files(agent.project, count, 3000)
    labels = (f"{count:,} files, no sandbox: {which}" for which in ("the first snapshot", "a later command"))
    yield from zip(labels, _commands_ms(agent, NO_SANDBOX), strict=True)
    yield from _change_and_undo(agent, f"`sed -i` on {count:,} files", "sed -i 1d pack*/*/*.py")
    yield from _change_and_undo(agent, f"`rm -r` of {count:,} files", "rm -r pack*")
    size = scaled(200)
    for number in range(3):
        (agent.project / f"data{number}").write_bytes(os.urandom(1000) * size * 1000)
    appending = "for file in data?; do echo 1 >> $file; done"
    yield from _change_and_undo(agent, f"a change to three files of {size} MB", appending)


def checks(agent: Agent, scaled: Scaled) -> Rows:
    """Each failed try is the prompt's answer and three more after the check's output."""
    count = scaled(2000)
    change, options = f"mkdir many; cd many; seq {count} | xargs touch", ("--check", "test -e fixed")
    failed_try = [use("bash", command=change), *[say("done")] * 4]
    agent.llm.steps += [*failed_try, *failed_try, use("bash", command=f"touch fixed; {change}")]
    yield f"`--tries 3`, where each try makes {count:,} files", agent.run(*options, "--tries", "3", "go").ms


def large_edit(agent: Agent, scaled: Scaled) -> Rows:
    size = scaled(10)
    (agent.project / "big.py").write_text(samples.source(size * 10**6, random.Random(0)) + "LAST = 1\n")
    edit = use("edit", path="big.py", edits=[{"oldText": "LAST = 1", "newText": "LAST = 2"}])
    yield f"an edit in a {size} MB file", tool_ms(agent, edit)[0]


GROUPS = large_repository, undo, checks, large_edit

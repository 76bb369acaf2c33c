"""Seeded stand-ins for what models write: source files, Markdown answers and long sessions."""

import os
import random
import subprocess
from pathlib import Path

from pi_core import AssistantMessage, Text, ToolCall, ToolResultMessage, UserMessage
from pi_core.log.entries import MessageEntry
from pi_core.log.file import SessionLog

WORDS = [
    "the",
    "a",
    "parser",
    "cache",
    "value",
    "request",
    "stream",
    "buffer",
    "token",
    "when",
    "returns",
    "every",
    "handler",
    "retry",
    "queue",
    "of",
    "to",
]


def _words(rng: random.Random, count: int) -> list[str]:
    return rng.choices(WORDS, k=count)


def _sentence(rng: random.Random) -> str:
    marks = ["{}"] * 14 + ["`{}`", "**{}**"]
    return (
        " ".join(rng.choice(marks).format(word) for word in _words(rng, rng.randint(8, 20))).capitalize()
        + "."
    )


def source(size: int, rng: random.Random) -> str:
    functions: list[str] = []
    while size > 0:
        name, argument, separator = _words(rng, 3)
        head = f"def {name}_{len(functions)}({argument}_: str) -> int:"
        functions.append(f'{head}\n    return len({argument}_.split("{separator}"))\n\n')
        size -= len(functions[-1])
    return "".join(functions)


def markdown(size: int, rng: random.Random) -> str:
    kinds = [
        lambda: "## " + " ".join(_words(rng, 3)).title(),
        lambda: " ".join(_sentence(rng) for _ in range(4)),
        lambda: " ".join(_sentence(rng) for _ in range(2)),
        lambda: "\n".join(f"- {_sentence(rng)}" for _ in range(4)),
        lambda: f"```python\n{source(500, rng)}```",
        lambda: (
            "| name | use |\n| --- | --- |"
            + "".join("\n| {} | {} |".format(*_words(rng, 2)) for _ in range(4))
        ),
    ]
    blocks: list[str] = []
    while size > 0:
        blocks.append(rng.choice(kinds)())
        size -= len(blocks[-1])
    return "\n\n".join(blocks)


def session(folder: Path, cwd: Path, api: str, count: int, rng: random.Random) -> Path:
    """A file of `count` messages, in rounds of prompt, read, result and answer. It ends in LASTWORD."""
    log = SessionLog.create(cwd, folder)
    origin = api, "fake", "fake-model"
    for number in range(count // 4):
        call = ToolCall(f"call_old{number}", "read", {"path": f"src/m{number}.py"})
        answer = markdown(1200, rng) + ("\n\nLASTWORD" if number == count // 4 - 1 else "")
        log.append(MessageEntry(UserMessage([Text(_sentence(rng))]), **log.next_link()))
        log.append(MessageEntry(AssistantMessage([call], "toolUse", *origin), **log.next_link()))
        log.append(
            MessageEntry(
                ToolResultMessage(call.id, "read", [Text(source(3000, rng))], False), **log.next_link()
            )
        )
        log.append(MessageEntry(AssistantMessage([Text(answer)], "stop", *origin), **log.next_link()))
    log.save()
    log.close()
    return log.path


def plant_files(project: Path, count: int, size: int) -> None:
    for number in range(count):
        path = project / f"pack{number // 800}/mod{number // 20}/file{number}.py"
        if number % 20 == 0:
            path.parent.mkdir(parents=True)
        path.write_text(os.urandom(size // 2).hex("\n", 30))


def repository(project: Path, count: int) -> None:
    plant_files(project, count, 0)
    for command in ("init -q", "add -A", "-c user.name=pi -c user.email=pi@localhost commit -qm all"):
        subprocess.run(["git", "-c", "gc.auto=0", *command.split()], cwd=project, check=True)

"""Approvals and dialogs for `pi run`, on the controlling terminal."""

import asyncio
import contextlib
import os
import select
from collections.abc import AsyncIterator
from typing import TextIO

from pi_cli.render.plain import reveal
from pi_core.dialogs import Inquiry
from pi_core.safety.approval import Answer, Approval, Choice
from pi_core.system.terminal import reading_single_keys

QUIET_SECONDS = 0.5
MAX_DIFF_LINES = 400
# A no keeps its number when there is no second choice.
NUMBERS: dict[Choice, int] = {"once": 1, "session": 2, "no": 3, "project": 4, "everywhere": 5}


async def ask_on_terminal(approval: Approval) -> Answer:
    """Without a terminal, or when its input ends, the answer is no."""
    try:
        async with _showing(_question(approval)) as terminal:
            return await _choose(terminal, may_remember="session" in approval.choices())
    except (OSError, EOFError):
        return Answer("no")


async def inquire_on_terminal(inquiry: Inquiry) -> str | None:
    """An empty line declines a choice, and keeps an editor's text."""
    numbered = {str(number): option for number, option in enumerate(inquiry.options, 1)}
    lines = [
        f"\n── {inquiry.title}",
        inquiry.text,
        *(f"  {number} {each}" for number, each in numbered.items()),
    ]
    try:
        async with _showing(reveal("\n".join(filter(None, lines)))) as terminal:
            while True:
                print("Answer, then press Enter: ", end="", file=terminal, flush=True)
                typed = await _read(terminal)
                if not numbered:
                    return typed or (inquiry.text if inquiry.kind == "editor" else "")
                if typed in numbered or not typed:
                    return numbered.get(typed)
    except (OSError, EOFError):
        return None


@contextlib.asynccontextmanager
async def _showing(question: str) -> AsyncIterator[TextIO]:
    with open(os.open("/dev/tty", os.O_RDWR), "w", encoding="utf-8") as terminal:
        print(question, file=terminal, flush=True)
        await _wait_for_quiet(terminal)
        yield terminal


def _question(approval: Approval) -> str:
    diff = approval.diff.replace("\r\n", "\n").rstrip("\n").split("\n") if approval.diff else []
    if len(diff) > MAX_DIFF_LINES:
        diff[MAX_DIFF_LINES:] = [f"… {len(diff) - MAX_DIFF_LINES:,} more lines"]
    command = f"$ {approval.command}".split("\n") if approval.command else []
    lines = [f"── {approval.title}", *(f"  {line}" for line in (*command, *diff, approval.note) if line), ""]
    lines += [f"  {NUMBERS[choice]} {label}" for choice, label in approval.choices().items()]
    return "\n" + "\n".join(reveal(line).replace("\n", r"\n") for line in lines)


async def _wait_for_quiet(terminal: TextIO) -> None:
    """Drop keys until typing pauses: they were meant for something else."""
    with reading_single_keys(terminal.fileno()), contextlib.suppress(TimeoutError):
        while True:
            async with asyncio.timeout(QUIET_SECONDS):
                await _read(terminal)


async def _choose(terminal: TextIO, may_remember: bool) -> Answer:
    while True:
        print("Choose, then press Enter: ", end="", file=terminal, flush=True)
        match (await _read(terminal)).lower():
            case "1" | "y" | "yes":
                return Answer("once")
            case "2" if may_remember:
                return Answer("session")
            case "4" | "5" as number if may_remember:
                return Answer("project" if number == "4" else "everywhere")
            case "3":
                print("What to do instead: ", end="", file=terminal, flush=True)
                return Answer("no", await _read(terminal))
            case "" | "n" | "no" | "\x1b":
                return Answer("no")


async def _read(terminal: TextIO) -> str:
    # The loop's own selector cannot watch /dev/tty on macOS.
    while not select.select([terminal], [], [], 0)[0]:
        await asyncio.sleep(0.02)
    data = os.read(terminal.fileno(), 4096)
    if not data:
        raise EOFError
    return data.decode(errors="replace").strip()

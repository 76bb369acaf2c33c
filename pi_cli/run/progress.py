"""What `pi run` shows on stderr: a row for each finished tool, and on a terminal one live line."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from rich.console import Console
from rich.segment import Segment

import pi_core.events as events
from pi_cli.remedies import with_flag
from pi_cli.render.activity import TICK_SECONDS, Activity
from pi_cli.render.call_rows import folded_rows, spinner, title_rows
from pi_cli.render.calls import CallView
from pi_cli.render.plain import one_line
from pi_cli.render.printing import as_text
from pi_cli.render.receipt_entry import ReceiptEntry
from pi_cli.render.rows import Row, clip, wrap
from pi_cli.render.theme import Theme
from pi_core.agent.description import Describe

LOG_WIDTH = 200
_ERASE = "\r\x1b[2K"


class Progress:
    """Call `handle` on the event loop. Leaving the `with` block erases the live line."""

    def __init__(self, theme: Theme, describe: Describe) -> None:
        self.receipts: list[str] = []  # their lines, which belong below the answer
        self._theme = theme
        self._describe = describe
        is_terminal = os.isatty(2)
        self._console = Console(
            stderr=True, force_terminal=is_terminal, width=None if is_terminal else LOG_WIDTH
        )
        self._running: dict[str, CallView] = {}
        self._activity = Activity()
        self._live = ""
        self._is_shown = False
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        self._is_shown = self._console.is_terminal and not self._console.is_dumb_terminal
        return self

    def __exit__(self, *exception: object) -> None:
        if self._timer:
            self._timer.cancel()
        self._is_shown, self._timer = False, None
        self._draw()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to someone else: to print a warning, or to ask a question."""
        was_shown, self._is_shown = self._is_shown, False
        self._draw()
        try:
            yield
        finally:
            self._is_shown = was_shown

    def handle(self, event: events.Event) -> None:
        self._activity.handle(event)
        match event:
            case events.Notice():
                text = with_flag(event.text, event.remedy)
                words, mark = (Segment(part, self._theme.warning) for part in (one_line(text), "! "))
                self._draw(as_text(wrap([words], self._width, [mark], [Segment("  ")]), self._console))
            case events.ToolStart(call_id, name, args):
                self._running[call_id] = CallView(call_id, name, args, self._describe)
                self._running[call_id].is_check = event.is_check
                self._running[call_id].start()
            case events.ToolEnd(call_id, name):
                call = self._running.pop(call_id, None) or CallView(call_id, name, {}, self._describe)
                call.finish(event.result, event.is_error, event.duration_ms)
                rows = title_rows(call, call.subject, self._width, self._theme)
                if call.state in ("failed", "refused"):
                    rows += folded_rows(call, self._width, self._theme, hint="")
                self._draw(as_text(rows, self._console))
            case events.RetryStart() | events.CompactionStart() if not self._console.is_terminal:
                self._draw(f"… {self._activity.text}\n")
            case events.AgentSettled(receipt=receipt) if receipt:
                parts = ReceiptEntry(receipt, hint="").parts(unfolded=False)
                rows = [row for part in parts for row in part.draw(self._width, self._theme)]
                self.receipts += as_text(rows, self._console).splitlines()
            case events.StatusChanged(text=text) if text:
                self._draw(f"· {one_line(text)}\n")
        if self._timer is None:
            self._tick()

    @property
    def _width(self) -> int:
        return self._console.width - 1

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        self._draw()

    def _status(self) -> Row:
        theme = self._theme
        if call := next(iter(self._running.values()), None):
            return title_rows(call, call.subject, self._width, theme, limit=1)[0]
        words = Segment(self._activity.text, theme.warning if self._activity.is_setback else theme.muted)
        return Row([words], [Segment(spinner() + " ", theme.accent)])

    def _draw(self, finished: str = "") -> None:
        """Replace the live line, which must never wrap: only its last row could be erased."""
        live = ""
        if self._is_shown:
            live = as_text([Row(clip(self._status().segments(), self._width))], self._console).rstrip("\n")
        if finished or live != self._live:
            with suppress(OSError):  # the terminal is gone, and its signal will end the run
                self._console.file.write((_ERASE if self._live else "") + finished + live)
                self._console.file.flush()
            self._live = live

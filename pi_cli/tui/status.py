"""The queue and the rule above the editor: what the agent is doing, and why it waits."""

import math
import time

from rich.segment import Segment

from pi_cli.render.plain import counted, duration, one_line, retry_cause
from pi_cli.theme import Theme
from pi_cli.tui.rows import INDENT, Row, rule, spread
from pi_core.agent import events

QUEUE_ROWS = 4
_BLOCK_PHASES = {"text_start": "Writing", "thinking_start": "Thinking", "toolcall_start": "Writing"}


class Status:
    def __init__(self) -> None:
        self.started: float | None = None  # None when idle
        self.message = ""  # shown in place of the phase, for a moment
        self.jobs = 0
        self.unseen: int | None = None  # new lines below the view; None while it follows
        self.queued: list[tuple[str, str]] = []
        self._phase = ""
        self._cut = ""
        self._retry_at = 0.0

    def begin(self, phase: str) -> None:
        self.started, self._phase, self._cut, self._retry_at = time.monotonic(), phase, "", 0

    def stopping(self) -> None:
        self._phase, self._cut, self._retry_at = "Stopping", "", 0

    def handle(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate() if event.event.type in _BLOCK_PHASES:
                self._phase = _BLOCK_PHASES[event.event.type]
            case events.TurnStart() | events.RetryEnd() | events.CompactionEnd():
                self._phase, self._retry_at = "Waiting for the model", 0
            case events.ToolStart():
                self._phase, self._cut = "Running", ""
            case events.CompactionStart():
                self._phase = "Compacting"
            case events.RetryStart():
                self._phase = f"{retry_cause(event.status)} · retry {event.attempt}/{event.max_attempts}"
                self._retry_at = time.monotonic() + event.delay_ms / 1000
            case events.StreamCut():
                names = one_line(", ".join(event.names))
                self._cut = f"Rule {names} fired" if event.cause == "rule" else f"Edit of {names} would fail"
            case events.QueueUpdate():
                self.queued = [("next step", one_line(text[:500])) for text in event.steering]
                self.queued += [("when done", one_line(text[:500])) for text in event.follow_up]

    def _title(self) -> str:
        if self.started is None:
            return ""
        now = time.monotonic()
        if now < self._retry_at:
            return f"{self._phase} in {duration(math.ceil(self._retry_at - now))} · esc stops"
        parts = self._cut, f"{self._phase} {duration(now - self.started)}", "esc stops"
        return " · ".join(filter(None, parts))

    def rows(self, theme: Theme, width: int, idle_title: str, position: str) -> list[Row]:
        shown = self.queued
        if len(shown) > QUEUE_ROWS:
            shown = [*shown[: QUEUE_ROWS - 1], ("and", f"{len(shown) - QUEUE_ROWS + 1} more")]
        rows = [[Segment(f"{INDENT}{when}: ", theme.muted), Segment(text)] for when, text in shown]
        if rows:
            rows = [[], *rows[:-1], spread(rows[-1], [Segment("  ↑ edits ", theme.muted)], width)]
        asides = [counted(self.jobs, "job")] if self.jobs else []
        if self.unseen is not None:
            asides.append(f"↓ {counted(self.unseen, 'new line')}" if self.unseen else "↓ more below")
        asides += [position] if position else []
        style = theme.warning if self._retry_at or self._cut else theme.accent
        title = self.message or self._title() or idle_title
        return [*rows, rule(theme, width, title, theme.accent if self.message else style, " · ".join(asides))]

"""The queue and the rule above the editor: what the agent is doing, and why it waits."""

from rich.cells import cell_len
from rich.segment import Segment

import pi_core.events as events
from pi_cli.render.activity import Activity
from pi_cli.render.plain import clean, counted, one_line
from pi_cli.render.rows import Line
from pi_cli.render.theme import Theme
from pi_cli.tui.lines import INDENT, rule, spread
from pi_core.config.skills import as_typed

QUEUE_ROWS = 4
STATUS_ROWS = 6


class Status:
    def __init__(self) -> None:
        self.activity: Activity | None = None  # None when idle
        self.message = ""  # shown in place of the activity, for a moment
        self.jobs = 0
        self.offer = ""  # another way to send the draft
        self.extensions: list[str] = []  # their statuses
        self.unseen: int | None = None  # new lines below the view; None while it follows
        self.queued: list[tuple[str, str]] = []

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.QueueUpdate):
            self.queued = [("next step", one_line(as_typed(text)[:500])) for text in event.steering]
            self.queued += [("when done", one_line(as_typed(text)[:500])) for text in event.follow_up]
        elif self.activity:
            self.activity.handle(event)

    def rows(self, theme: Theme, width: int, idle_title: str, position: str) -> list[Line]:
        shown = self.queued
        if len(shown) > QUEUE_ROWS:
            shown = [*shown[: QUEUE_ROWS - 1], ("and", f"{len(shown) - QUEUE_ROWS + 1} more")]
        rows: list[Line] = [
            [Segment(f"{INDENT}{when}: ", theme.muted), Segment(text)] for when, text in shown
        ]
        if rows:
            rows = [
                [],
                *rows[:-1],
                spread(rows[-1], [Segment(theme.keys.fill("  {edit_queue} edits "), theme.muted)], width),
            ]
        asides = [counted(self.jobs, "job")] if self.jobs else []
        asides += [offer] if (offer := theme.keys.fill(self.offer)) else []
        if self.unseen is not None:
            asides.append(f"↓ {counted(self.unseen, 'new line')}" if self.unseen else "↓ more below")
        asides += [position] if position else []
        title, style = self.message or idle_title, theme.accent
        if self.activity and not self.message:
            title = self.activity.text + theme.keys.fill(" · {stop} stops")
            style = theme.warning if self.activity.is_setback else style
        lines = [clean(line[:500]).expandtabs() for text in self.extensions for line in text.split("\n")]
        if len(lines) == len(self.extensions) and cell_len(" · ".join(lines)) <= width // 3:
            asides, lines = lines + asides, []
        rows += [[Segment("│ ", theme.accent), Segment(line, theme.muted)] for line in lines[:STATUS_ROWS]]
        return [*rows, rule(theme, width, title, style, " · ".join(asides))]

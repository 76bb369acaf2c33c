"""Dialogs that follow a job's output, or a sub-agent's conversation, as it grows."""

import time
from collections.abc import Callable, Container
from itertools import islice

from rich.segment import Segment

from pi_cli.render.calls import screen_lines
from pi_cli.render.entries import Part, TranscriptEntry, paged
from pi_cli.render.plain import duration
from pi_cli.render.rows import MARGIN, Line, Row, wrap
from pi_cli.render.theme import Theme
from pi_cli.render.timeline import Timeline
from pi_cli.tui.dialogs import Dialog
from pi_cli.tui.field_keys import WORK_KEYS, FieldKey
from pi_cli.tui.transcript_pages import START, Pages, Place
from pi_core.session.state import JobStatus, SubagentStatus


def job_state(job: JobStatus) -> str:
    return f"running {duration(time.time() - job.started)}" if job.running else job.verdict


def _hint(*own: str) -> str:
    return " · ".join(("{up}{down} {page_up}{page_down} scroll", *own, "{close} closes"))


class FollowingView(Dialog[bool]):
    """It shows the end of its entries, unless the user has scrolled away from there."""

    def __init__(self, title: str, hint: str, entries: list[TranscriptEntry], theme: Theme) -> None:
        super().__init__(title[:500], hint)
        self.state, self.takes_typed_ahead = "", False
        self._pages = Pages(entries, theme)
        self._top: Place | None = None  # None while following
        self._first_shown, self._height = START, 1

    @property
    def own_keys(self) -> Container[FieldKey]:
        return WORK_KEYS

    def catch_up(self) -> bool:
        """Take in what is new. False once nothing more will come."""
        raise NotImplementedError

    def press(self, action: FieldKey | None, character: str | None) -> None:
        page = max(self._height - 1, 1)
        steps = {"up": -1, "down": 1, "page_up": -page, "page_down": page}
        if action in steps:
            self._top = self._pages.move(self._top or self._first_shown, steps[action])
        elif action in ("line_start", "line_end"):
            self._top = START if action == "line_start" else None
        elif action == "work_close":
            self.close()

    def paste(self, text: str) -> bool:
        return True

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        self._pages.restyle(width - 1, theme)
        rows = list(islice(self._pages.down(self._top), height + 1)) if self._top else []
        if len(rows) <= height:
            self._top = None
            self.catch_up()
            rows = list(islice(self._pages.up(), height))[::-1]
        self._first_shown, self._height = rows[0][0] if rows else START, height
        self.aside = self.state + (theme.keys.fill(" · {line_end} follows") if self._top else "")
        lines: list[Line] = [row.segments(width - 1) for _, row in rows[:height]]
        return lines + [[] for _ in range(height - len(lines))]


class JobOutput(TranscriptEntry):
    def _parts(self, unfolded: bool) -> list[Part]:
        return paged((self.text or "No output.").split("\n"), self._draw)

    @staticmethod
    def _draw(lines: list[str], width: int, theme: Theme) -> list[Row]:
        shown = screen_lines("\n".join(lines)) or [""]
        return [row for line in shown for row in wrap([Segment(line)], width, MARGIN)]


class JobView(FollowingView):
    """Answers true if the job is to be stopped."""

    def __init__(self, look: Callable[[], JobStatus], theme: Theme) -> None:
        self._look, self._job = look, look()
        self._output, self._shown_size = JobOutput(), -1
        super().__init__(f"Job {self._job.id} $ {self._job.command}", "", [self._output], theme)

    def catch_up(self) -> bool:
        job = self._job = self._look()
        self.state = job_state(job)
        self.hint = _hint("{work_stop} stops the job") if job.running else _hint()
        # Only the end of the output is kept, so it would move under a reader who has scrolled back.
        if self._top is None and job.output_bytes != self._shown_size:
            self._output.text, self._shown_size = job.recent_output(), job.output_bytes
            self._output.changed()
        return job.running

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "work_stop" and self._job.running:
            self.close(True)
        else:
            super().press(action, character)


class SubagentView(FollowingView):
    def __init__(self, subagent: SubagentStatus, timeline: Timeline, theme: Theme) -> None:
        hint = _hint("{work_unfold} unfolds output")
        super().__init__(f"Task {subagent.prompt}", hint, timeline.entries, theme)
        self._subagent, self._timeline = subagent, timeline

    def catch_up(self) -> bool:
        self._timeline.tick()
        self.state = self._subagent.state
        return self.state == "running"

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "work_unfold":
            self._pages.unfolded ^= {"output", "thinking"}
            self._top = self._top and (self._top[0], -1, 0)
        else:
            super().press(action, character)

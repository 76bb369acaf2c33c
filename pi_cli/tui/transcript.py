"""The conversation on the screen: one widget, which paints only the rows in view."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Literal

from msgspec.structs import replace
from rich.segment import Segment
from textual import events
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.selection import SELECT_ALL, Selection
from textual.strip import Strip
from textual.widget import Widget

from pi_cli.render.entries import Note, TranscriptEntry
from pi_cli.render.rows import Row, fit, stress, under, width_of
from pi_cli.render.theme import Theme
from pi_cli.render.timeline import Timeline
from pi_cli.tui.transcript_pages import START, Pages, Place
from pi_cli.tui.transcript_search import Matches
from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage
from pi_core.agent.receipt import Receipt
from pi_core.events import Event

WHEEL_ROWS = 3
Point = tuple[Place, int]  # a row, and an index into its text; -1 is its gutter
_BLANK = Row()
_NOTES = {"info": (" ", "muted"), "warning": ("!", "warning"), "error": ("✗", "error")}


class Transcript(Widget):
    """Scrolls and selects by itself: Textual's ways of doing so need the height of everything."""

    DEFAULT_CSS = "Transcript { height: 1fr; }"
    ALLOW_SELECT = False

    class Unseen(Message):
        """The view left the end or came back to it, or rows were added below it."""

        def __init__(self, lines: int, following: bool) -> None:
            super().__init__()
            self.lines = lines
            self.following = following

    def __init__(self, theme: Theme, describe: Describe) -> None:
        super().__init__()
        self._describe = describe
        self._timeline = Timeline(describe)
        self._theme = theme
        self._pages = Pages(self._timeline.entries, replace(theme, highlights=False))
        self._top: Place | None = None  # None while following the end
        self._seen = START  # the last row that `_unseen` has counted
        self._unseen = 0
        self._announced = (0, True)
        self._search: Matches | None = None
        self._found: Place | None = None
        self._pressed: Point | None = None
        self._selected: tuple[Point, Point] | None = None
        self._view: list[tuple[Place, Row]] = []
        self._blank_rows = 0  # above a short conversation, which stays next to the editor
        self._strips: list[Strip] = []
        self._painted: dict[Row, Strip] = {}
        self._painted_size = Size(0, 0)
        self._is_stale = True

    def on_show(self) -> None:
        self.call_after_refresh(self._warm_up)

    def _warm_up(self) -> None:
        """What the first paint did without: syntax colours."""
        self.set_theme(self._theme)

    def load(self, messages: Iterable[AgentMessage | Receipt], running_jobs: Collection[int] = ()) -> None:
        """Show these in place of everything."""
        self._timeline = Timeline(self._describe, messages, running_jobs)
        self._pages.entries = self._timeline.entries
        self._selected = self._pressed = None
        self.end_search()
        self.follow()

    def handle(self, event: Event) -> None:
        self._timeline.handle(event)
        self._changed()

    def tick(self) -> None:
        if self._timeline.tick():
            self._changed()

    @contextmanager
    def holding(self, call_id: str, hides: bool = False) -> Iterator[None]:
        """Show a call as waiting, while the user is asked."""
        try:
            with self._timeline.holding(call_id, hides):
                self._changed()
                yield
        finally:
            self._changed()

    def asking(self, question: str) -> AbstractContextManager[None]:
        """Hide the row of the call that puts `question`, while a dialog shows it."""
        return self.holding(self._timeline.call_asking(question), hides=True)

    def note(self, text: str, kind: Literal["info", "warning", "error"] = "info") -> None:
        self.add(Note(text, *_NOTES[kind]))

    def add(self, entry: TranscriptEntry) -> None:
        self._timeline.add(entry)
        self._changed()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._pages.restyle(self._pages.width, theme)
        self._painted = {}
        self._changed()

    def toggle_output(self) -> None:
        self._toggle("output")

    def toggle_thinking(self) -> None:
        self._toggle("thinking")

    def _toggle(self, switch: str) -> None:
        self._pages.unfolded ^= {switch}
        self._pages.opened = None
        if self._top and self._pages.entries[self._top[0]].fold == switch:
            self._top = (self._top[0], 0, 0)
        self._rows_moved()
        self._changed()

    def _rows_moved(self) -> None:
        """Places within entries mean other text now."""
        self._select(None)
        if self._top:
            self._seen = self._last_place()

    # Scrolling

    def follow(self) -> None:
        self._top = None
        self._changed()

    def page(self, pages: int) -> None:
        """Scroll down, or up if `pages` is negative."""
        self._scroll(pages * max(self.size.height - 2, 1))

    def _scroll(self, rows: int) -> None:
        self._lay_out()
        if self._view and (self._top or rows < 0):
            self._stay_at(self._pages.move(self._view[0][0], rows))

    def _stay_at(self, top: Place) -> None:
        if self._top is None:
            self._seen, self._unseen = self._last_place(), 0
        self._top = top
        self._changed()

    def _last_place(self) -> Place:
        return next((place for place, _ in self._pages.up()), START)

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(WHEEL_ROWS)

    # Searching

    def search(self, query: str, backwards: bool = True) -> tuple[int, int]:
        """Show a match, the next one if the query is the same as before. Returns its number and the count."""
        if not query:
            self.end_search()
            return 0, 0
        if self._search is None or self._search.query != query:
            self._search = Matches(self._pages, query, self._search)
        self._found = self._search.step(backwards)
        if self._found:
            self._stay_at(self._pages.move(self._found, -(self.size.height // 2)))
        self._rows_moved()
        self._changed()
        return self._search.position, self._search.count

    def end_search(self) -> None:
        """Take the marks away, and stay at the match."""
        self._search = self._found = None
        self._changed()

    # Selecting

    def _point(self, offset: Offset) -> Point:
        y = offset.y - self._blank_rows
        place, row = self._view[min(max(y, 0), len(self._view) - 1)]
        column = offset.x - width_of(row.gutter) if y >= 0 or not self._blank_rows else -1
        if y >= len(self._view):
            return place, len(row.text)
        return place, fit(row.text, 0, column) if column >= 0 else -1

    def _select(self, span: tuple[Point, Point] | None) -> None:
        if span != self._selected:
            self._selected = span
            self.screen.selections = {self: SELECT_ALL} if span else {}
            self._changed()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1 and self._view:
            self._select(None)
            self._pressed = self._point(event.offset)
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed and self._view:
            if event.y >= self.size.height or (event.y <= 0 and self._pressed[0] > self._view[0][0]):
                self._scroll(1 if event.y > 0 else -1)
                self._lay_out()
            start, (place, index) = sorted((self._pressed, self._point(event.offset)))
            self._select((start, (place, index + 1)))

    def on_mouse_up(self) -> None:
        self._pressed = None
        self.release_mouse()

    def on_click(self, event: events.Click) -> None:
        """Two clicks select a word."""
        if event.chain == 2 and 0 <= (y := event.y - self._blank_rows) < len(self._view):
            place, index = self._point(event.offset)
            for word in re.finditer(r"[\w./~-]*[\w/]", self._view[y][1].text):
                if word.start() <= index < word.end():
                    self._select(((place, word.start()), (place, word.end())))

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        return (self._pages.text(*self._selected), "\n") if self._selected else None

    def selection_updated(self, selection: Selection | None) -> None:
        if self not in self.screen.selections:
            self._selected = None
            self._changed()

    # Painting

    def _changed(self) -> None:
        self._is_stale = True
        self.check_idle()

    def on_idle(self) -> None:
        """However many events came, lay out once."""
        self._lay_out()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.size != self._painted_size:
            self._lay_out()
        return [strip.crop(crop.x, crop.right) for strip in self._strips[crop.y : crop.bottom]]

    def _lay_out(self) -> None:
        """Bring the strips up to date, and have those that changed repainted."""
        size = self.size
        if not size.area or not (self._is_stale or size != self._painted_size):
            return
        if size.width != self._painted_size.width:
            self._reflow(max(size.width - 1, 1))
        self._is_stale, self._painted_size = False, size
        self._view = self._rows_in_view(size.height)
        self._blank_rows = size.height - len(self._view)
        rows = [_BLANK] * self._blank_rows + [self._marked(place, row) for place, row in self._view]
        self._painted = {row: self._painted.get(row) or self._paint(row, size.width) for row in rows}
        before, self._strips = self._strips, [self._painted[row] for row in rows]
        changed = [y for y, strip in enumerate(self._strips) if y >= len(before) or strip is not before[y]]
        if changed:
            self.refresh(Region(0, changed[0], size.width, changed[-1] - changed[0] + 1))
        self._count_unseen()

    def _reflow(self, width: int) -> None:
        """Keep the same text at the top."""
        pages, top = self._pages, self._top and next(self._pages.down(self._top), (None,))[0]
        share = top[2] / len(pages.rows(*top[:2])) if top else 0
        pages.restyle(width, pages.theme)
        if top:
            self._top = (*top[:2], int(share * len(pages.rows(*top[:2]))))
        self._painted = {}
        self._rows_moved()

    def _rows_in_view(self, height: int) -> list[tuple[Place, Row]]:
        if self._top:
            rows = list(islice(self._pages.down(self._top), height + 1))
            if len(rows) > height:
                return rows[:height]
            self._top = None
        return list(islice(self._pages.up(), height))[::-1]

    def _count_unseen(self) -> None:
        if self._top:
            for place, _ in islice(self._pages.down(self._seen), 1, None):
                self._seen, self._unseen = place, self._unseen + 1
        state = (self._unseen, False) if self._top else (0, True)
        if state != self._announced:
            self._announced = state
            self.post_message(self.Unseen(*state))

    def _marked(self, place: Place, row: Row) -> Row:
        """`row` with what is found or selected in it."""
        theme = self._pages.theme
        if self._search and (spans := [match.span() for match in self._search.pattern.finditer(row.text)]):
            style = theme.match if place == self._found else theme.selection
            row = replace(row, body=stress(row.body, spans, style))
        if self._selected:
            (first, start), (last, end) = self._selected
            if first <= place <= last:
                span = (max(start, 0) if place == first else 0, end if place == last else len(row.text))
                row = replace(row, body=stress(row.body, [span], theme.selection))
        return row

    def _paint(self, row: Row, width: int) -> Strip:
        """Complete with the theme's background, since these strips skip Textual's styling."""
        base = self._pages.theme.text
        strip = Strip(under(base, [*row.segments(width - 1), Segment(" ")]))
        return strip.adjust_cell_length(width, base)

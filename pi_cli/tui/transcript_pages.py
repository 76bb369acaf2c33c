"""The rows of a conversation, laid out only where someone looks.

Nothing knows the total height. A row is found by its place, and by walking from there.
"""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice, takewhile

from pi_cli.render.entries import Note, Part, TranscriptEntry
from pi_cli.render.plain import bug_report
from pi_cli.render.rows import Row
from pi_cli.render.source import source_of
from pi_cli.render.theme import Theme

MAX_CACHED_PARTS = 200
Place = tuple[int, int, int]  # entry, part, row; part -1 is the blank row before an entry
START: Place = (0, -1, 0)
_GAP = [Row()]


class Pages:
    def __init__(self, entries: list[TranscriptEntry], theme: Theme) -> None:
        self.entries = entries
        self.unfolded: set[str] = set()  # the switches that are on
        self.opened: TranscriptEntry | None = None  # unfolded whatever they say, to show what a search found
        self.width = 80
        self.theme = theme
        self._cache: OrderedDict[Part, list[Row]] = OrderedDict()

    def restyle(self, width: int, theme: Theme) -> None:
        if (width, theme) != (self.width, self.theme):
            self.width, self.theme = width, theme
            self._cache.clear()

    def parts(self, index: int) -> list[Part]:
        entry = self.entries[index]
        try:
            return entry.parts(self._is_unfolded(entry))
        except Exception as error:  # else one message could end every chat that resumes its session
            return Note(bug_report(error), "✗", "error").parts(False)

    def _is_unfolded(self, entry: TranscriptEntry) -> bool:
        return bool(entry.fold) and (entry.fold in self.unfolded or entry is self.opened)

    def rows(self, index: int, number: int) -> list[Row]:
        if number < 0:
            return _GAP if self._has_gap(index) else []
        part = self.parts(index)[number]
        if part in self._cache:
            self._cache.move_to_end(part)
        else:
            self._cache[part] = self._draw(part)
            if len(self._cache) > MAX_CACHED_PARTS:
                self._cache.popitem(last=False)
        return self._cache[part]

    def _draw(self, part: Part) -> list[Row]:
        try:
            return part.draw(self.width, self.theme)
        except Exception as error:
            (plain,) = Note(f"{bug_report(error)}\n{part.text}".rstrip(), "✗").parts(False)
            return plain.draw(self.width, self.theme)

    def _has_gap(self, index: int) -> bool:
        entry = self.entries[index]
        earlier = (self.entries[number] for number in range(index - 1, -1, -1))
        before = next((other for other in earlier if not other.hidden), None)
        if before is None or entry.hidden:
            return False
        return not (before.dense and entry.dense) or before.fold in self.unfolded

    def down(self, start: Place) -> Iterator[tuple[Place, Row]]:
        """The rows from `start` on."""
        for index in range(start[0], len(self.entries)):
            for part in range(start[1] if index == start[0] else -1, len(self.parts(index))):
                rows = self.rows(index, part)
                for row in range(start[2] if (index, part) == start[:2] else 0, len(rows)):
                    yield (index, part, row), rows[row]

    def up(self, start: Place | None = None) -> Iterator[tuple[Place, Row]]:
        """The rows before `start`, or before the end, nearest first."""
        start = start or (len(self.entries), -1, 0)
        for index in range(min(start[0], len(self.entries) - 1), -1, -1):
            last = len(self.parts(index)) - 1
            for part in range(min(start[1], last) if index == start[0] else last, -2, -1):
                rows = self.rows(index, part)
                size = min(start[2], len(rows)) if (index, part) == start[:2] else len(rows)
                for row in range(size - 1, -1, -1):
                    yield (index, part, row), rows[row]

    def move(self, start: Place, steps: int) -> Place:
        """The place `steps` rows below `start`, or as near to it as there is."""
        walk = islice(self.down(start), steps + 1) if steps > 0 else islice(self.up(start), -steps)
        return [start, *(place for place, _ in walk)][-1]

    def text(self, start: tuple[Place, int], end: tuple[Place, int]) -> str:
        """The source between two places, each with an index into its row. -1 takes in the row's mark."""
        rows = [row for _, row in takewhile(lambda found: found[0] <= end[0], self.down(start[0]))]
        return source_of(rows, start[1], end[1])

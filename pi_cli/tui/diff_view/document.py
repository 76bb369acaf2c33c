"""All the files of a change as one list of lines, with a cursor, a search and comments."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from pi_cli.render.patch import DiffLine, parse_patch
from pi_core.undo.change_set import ChangedFile, ChangeSet, DiffHunk

OTHER_EDITS = "This also holds edits that pi did not make"


class CommentPlace(NamedTuple):
    """It outlasts a new comparison. For a whole file, only `path` is set."""

    path: str
    number: int = 0
    sign: str = ""
    text: str = ""


class DiffDocument:
    """The first line of each file is its heading."""

    def __init__(self, changes: ChangeSet) -> None:
        self.title, self.files = changes.title, changes.files
        self.counts = [file.counts for file in self.files]
        self.lines: list[DiffLine] = []
        self.file_starts: list[int] = []
        self.first_changes: list[int] = []  # of each hunk
        self._hunk_starts: list[int] = []
        self._hunks: list[DiffHunk] = []
        for file in self.files:
            self._add(file)
        self.cursor = self.top = 0
        self.query = ""
        self.matches: list[int] = []

    def _add(self, file: ChangedFile) -> None:
        self.file_starts.append(len(self.lines))
        notes = (file.path, file.note, OTHER_EDITS if file.has_other_edits else "")
        self.lines += [DiffLine("note", note) for note in notes if note]
        for number, hunk in enumerate(file.hunks):
            if number:
                self.lines.append(DiffLine("gap"))
            lines = parse_patch(hunk.patch)[0].lines
            context = next(offset for offset, line in enumerate(lines) if line.sign != " ")
            self.first_changes.append(len(self.lines) + context)
            self._hunk_starts.append(len(self.lines))
            self._hunks.append(hunk)
            self.lines += lines

    def file_number(self, index: int) -> int:
        return bisect_right(self.file_starts, index) - 1

    def file_span(self, number: int) -> tuple[int, int]:
        is_last = number + 1 == len(self.files)
        return self.file_starts[number], len(self.lines) if is_last else self.file_starts[number + 1]

    @property
    def file(self) -> ChangedFile:
        return self.files[self.file_number(self.cursor)]

    @property
    def hunk(self) -> DiffHunk | None:
        """The one that the cursor is in."""
        if self.lines[self.cursor].sign in ("note", "gap"):
            return None
        return self._hunks[bisect_right(self._hunk_starts, self.cursor) - 1]

    @property
    def part_of_hunk(self) -> DiffHunk | None:
        """The run of changed lines that the cursor is on, if its hunk has others."""
        line, hunk = self.lines[self.cursor], self.hunk
        if not hunk or line.sign == " " or len(parts := hunk.split()) < 2:
            return None
        return next(
            part
            for part in parts
            if line.number <= (part.old_lines if line.sign == "-" else part.new_lines)[1]
        )

    def move(self, distance: int) -> None:
        self.cursor = max(0, min(self.cursor + distance, len(self.lines) - 1))

    def jump(self, stops: list[int], backwards: bool, lead: int = 0) -> None:
        """To the next of `stops`, round the end if need be, with `lead` lines in view above it."""
        if stops:
            place = bisect_left(stops, self.cursor) - 1 if backwards else bisect_right(stops, self.cursor)
            self.cursor = stops[place % len(stops)]
            self.top = max(0, self.cursor - lead)

    def search(self, query: str) -> None:
        """Case counts only if the query has a capital."""
        self.query = query
        self.matches = [
            index for index, line in enumerate(self.lines if query else ()) if query in self.folded(line.text)
        ]

    def folded(self, text: str) -> str:
        return text.lower() if self.query == self.query.lower() else text

    def place(self, index: int) -> CommentPlace:
        line, path = self.lines[index], self.files[self.file_number(index)].path
        if line.sign in ("note", "gap"):
            return CommentPlace(path)
        return CommentPlace(path, line.number, line.sign, line.text)

    def take_position(self, other: "DiffDocument") -> None:
        """Stay near where the user was in an earlier comparison."""
        self.search(other.query)
        if not (self.files and other.files):
            return
        was = other.file_number(other.cursor)
        number = next((n for n, file in enumerate(self.files) if file.name == other.file.name), None)
        start, end = self.file_span(min(was, len(self.files) - 1) if number is None else number)
        self.cursor = start if number is None else min(start + other.cursor - other.file_starts[was], end - 1)
        self.top = max(0, self.cursor - (other.cursor - other.top))

    def nearest(self, place: CommentPlace) -> CommentPlace:
        """The same line, which may have moved. If it is not here, `place` as it is."""
        number = next((n for n, file in enumerate(self.files) if file.path == place.path), None)
        if number is None or not place.sign:
            return place
        alike = (
            place._replace(number=line.number)
            for line in self.lines[slice(*self.file_span(number))]
            if (line.sign, line.text) == (place.sign, place.text)
        )
        return min(alike, key=lambda each: abs(each.number - place.number), default=place)

    def widest_number(self, file_number: int) -> int:
        start, end = self.file_span(file_number)
        return max(line.number for line in self.lines[max(start, end - 100) : end])

"""Paints the part of a document that is in view, so that the size of the change does not matter."""

import re
from functools import lru_cache

from msgspec.structs import replace
from rich.segment import Segment

from pi_cli.render.diff import count_marks, diff_rows
from pi_cli.render.patch import DiffLine, FileDiff
from pi_cli.render.plain import reveal
from pi_cli.render.rows import Line, Row, cells, stress, text_of, wrap
from pi_cli.render.theme import Theme
from pi_cli.tui.diff_view.document import CommentPlace, DiffDocument
from pi_cli.tui.lines import INDENT, MARK, spread

PAGE = 40  # lines that are highlighted and compared together
MAX_LINE_CHARACTERS = 1000
LIST_WIDTH, LIST_FROM_WIDTH = 28, 90


def _shown(line: DiffLine) -> DiffLine:
    text = line.text.removesuffix("\r")
    if (excess := len(text) - MAX_LINE_CHARACTERS) > 0:
        text = f"{text[:MAX_LINE_CHARACTERS]}… {excess:,} more characters"
    return DiffLine(line.sign, _in_one_line(text), line.number, line.ending)


def _in_one_line(text: str) -> str:
    return reveal(text).replace("\n", "\\n")


def _path_within(path: str, width: int) -> str:
    """Its end says the most."""
    path = _in_one_line(path).replace("\t", " ")
    while len(path) > 1 and cells(path) > width:
        path = "…" + path[2:]
    return path


class DiffPainter:
    def __init__(self, document: DiffDocument, comments: dict[CommentPlace, str]) -> None:
        self._document, self._comments = document, comments
        self._page = lru_cache(maxsize=64)(self._draw_page)
        self.lines_in_view = 1

    def rows(self, theme: Theme, width: int, height: int) -> list[Line]:
        if width < LIST_FROM_WIDTH or len(self._document.files) < 2:
            return self._diff(theme, width, height)
        files, diff = self._files(theme, height), self._diff(theme, width - LIST_WIDTH - 1, height)
        return [[*left, Segment("│", theme.muted), *right] for left, right in zip(files, diff, strict=True)]

    def _files(self, theme: Theme, height: int) -> list[Line]:
        document = self._document
        current, total = document.file_number(document.cursor), len(document.files)
        top = max(0, min(current - height // 2, total - height))
        rows: list[Line] = []
        for number in range(top, min(top + height, total)):
            counts = [Segment(" "), *count_marks(*document.counts[number], theme), Segment(" ")]
            name = _path_within(document.files[number].path, LIST_WIDTH - len(MARK + text_of(counts)))
            label = Segment(MARK + name, theme.accent) if number == current else Segment(INDENT + name)
            rows.append(spread([label], counts, LIST_WIDTH))
        return rows + [[Segment(" " * LIST_WIDTH)]] * (height - len(rows))

    def _diff(self, theme: Theme, width: int, height: int) -> list[Line]:
        """The first row always names the file."""
        document, last = self._document, len(self._document.lines) - 1
        first = self._top_showing(document.cursor, document.top, theme, width, height)
        if last - first < height:  # no rows stay empty while there are lines above
            first = min(first, self._top_showing(last, 0, theme, width, height))
        document.top = index = first
        start = document.file_starts[document.file_number(first)]
        rows = self._line(start, theme, width)[:1] if start < first else []
        while len(rows) < height and index < len(document.lines):
            rows += self._line(index, theme, width)
            index += 1
        self.lines_in_view = max(1, index - first - 1)
        return [*rows, *[[]] * height][:height]

    def _top_showing(self, index: int, limit: int, theme: Theme, width: int, height: int) -> int:
        """The earliest top, from `limit` on, that leaves the line at `index` in view."""
        used = len(self._line(index, theme, width))
        while index > limit and (used := used + len(self._line(index - 1, theme, width))) < height:
            index -= 1
        return index

    def _line(self, index: int, theme: Theme, width: int) -> list[Line]:
        document = self._document
        number = document.file_number(index)
        offset = index - document.file_starts[number]
        if offset:
            page, place = divmod(offset - 1, PAGE)
            rows: list[Line] = [
                self._with_matches(row, theme).segments(width - 1)
                for row in self._page(number, page, theme, width - 1)[place]
            ]
        else:
            rows = [self._heading(number, theme, width - 1)]
        if (at := document.place(index)) in self._comments and (at.sign or not offset):
            comment, bar = [Segment(self._comments[at], theme.warning)], [Segment("    ┃ ", theme.warning)]
            rows += [row.segments() for row in wrap(comment, width - 1, bar)]
        mark = Segment("▶", theme.accent) if index == document.cursor else Segment(" ")
        return [[Segment(" ") if row_number else mark, *row] for row_number, row in enumerate(rows)]

    def _heading(self, number: int, theme: Theme, width: int) -> Line:
        file = self._document.files[number]
        kind = " new" if not file.old else " deleted" if not file.new else ""
        counts = count_marks(*self._document.counts[number], theme)
        right = [Segment(kind + " ", theme.muted), *counts, Segment(" ")]
        name = _path_within(file.path, width - len(text_of(right)) - 2)
        return spread([Segment(f" {name} ", theme.tool)], right, width, "─", theme.muted)

    def _with_matches(self, row: Row, theme: Theme) -> Row:
        if not (query := self._document.query):
            return row
        spans = [found.span() for found in re.finditer(re.escape(query), self._document.folded(row.text))]
        return replace(row, body=stress(row.body, spans, theme.match)) if spans else row

    def _draw_page(self, number: int, page: int, theme: Theme, width: int) -> list[list[Row]]:
        """The rows of each line."""
        document = self._document
        start, end = document.file_span(number)
        start += 1 + page * PAGE
        lines = list(map(_shown, document.lines[start : min(start + PAGE, end)]))
        widest = DiffLine(" ", "", document.widest_number(number))  # gives each page the same gutter
        file = FileDiff(document.files[number].path, [*lines, widest])
        grouped: list[list[Row]] = []
        for row in diff_rows(file, 0, len(lines), width, theme):
            if row.glue == "\n":
                grouped.append([])
            grouped[-1].append(row)
        return grouped

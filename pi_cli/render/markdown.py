"""Markdown as rows."""

import re
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from pi_cli.render.pieces import Piece, has_gap, parser
from pi_cli.render.plain import clean, one_line
from pi_cli.render.rows import Line, Row, indent, split_lines, text_of, width_of, wrap
from pi_cli.render.syntax import highlight
from pi_cli.theme import Theme

if TYPE_CHECKING:
    from markdown_it.token import Token

MIN_COLUMN = 14  # a table whose wrapped columns would be narrower becomes a list
COLUMN_GAP = "  "
_BOLD = Style(bold=True)
_EMPHASIS = {"strong_open": _BOLD, "em_open": Style(italic=True), "s_open": Style(strike=True)}
_BULLETS = "•◦"
Cell = list[list[Segment]]


def markdown_rows(piece: Piece, width: int, theme: Theme) -> list[Row]:
    rows = _Layout(piece.lead + piece.header + piece.source + "\n", theme).rows(width)
    if piece.lead:
        del rows[: len(_Layout(piece.lead, theme).rows(width))]
    if rows:
        rows[0].glue = piece.glue
    return [Row(), *rows] if piece.gap and rows else rows


@lru_cache(256)
def inline(source: str, theme: Theme, base: Style | None = None) -> list[list[Segment]]:
    """The lines of a paragraph, a heading or a cell."""
    if not re.search(r"[`*_~\[<&\\\n]", source):
        return [[Segment(source, base)]]
    segments, styles, link = [], [base or Style.null()], ("", 0)
    for token in parser().inline.parse(source, parser(), {}, []):
        match token.type:
            case "softbreak" | "hardbreak":
                segments.append(Segment("\n"))
            case "code_inline":
                segments.append(Segment(token.content, styles[-1] + theme.code))
            case "image":
                segments.append(Segment(one_line(f"{token.content} ({token.attrs['src']})"), theme.muted))
            case "link_open":
                link = (clean(parser().normalizeLinkText(str(token.attrs["href"]))), len(segments))
                styles.append(styles[-1] + theme.link)
            case "link_close":
                styles.pop()
                if link[0].removeprefix("mailto:") not in ("", text_of(segments[link[1] :])):
                    segments.append(Segment(f" ({link[0]})", theme.muted))
            case kind if kind in _EMPHASIS:
                styles.append(styles[-1] + _EMPHASIS[kind])
            case _ if token.nesting < 0:
                styles.pop()
            case _:  # an entity may spell a control code
                segments.append(Segment(clean(token.content).replace("<br>", "\n"), styles[-1]))
    return split_lines(segments)


class _Layout:
    """One pass over the blocks of a text."""

    def __init__(self, source: str, theme: Theme) -> None:
        source = clean(source)
        self._lines = source.split("\n")
        self._tokens = iter(parser().parse(source))
        self._theme = theme
        self._depth = 0  # of lists

    def rows(self, width: int, base: Style | None = None) -> list[Row]:
        """The blocks up to the end of the one that holds them."""
        rows: list[Row] = []
        for token in self._tokens:
            if token.nesting < 0:
                break
            block = self._block(token, width, base)
            if rows and block and has_gap(token, self._lines):
                rows.append(Row())
            rows += block
        return rows

    def _block(self, token: "Token", width: int, base: Style | None) -> list[Row]:
        theme = self._theme
        match token.type:
            case "inline":
                return [row for line in inline(token.content, theme, base) for row in wrap(line, width)]
            case "heading_open":
                return self.rows(width, theme.heading if token.tag in ("h1", "h2") else _BOLD)
            case "fence" | "code_block":
                return self._code(token, width)
            case "list_item_open":
                return self._item(token, width, base)
            case "blockquote_open":
                return indent(self.rows(width - 2, theme.quote), [Segment("▎ ", theme.muted)])
            case "table_open":
                return self._table(width)
            case "hr":
                return [Row(gutter=[Segment("─" * min(width, 40), theme.muted)], mark="---")]
            case _:
                return self.rows(width, base)

    def _code(self, token: "Token", width: int) -> list[Row]:
        if not token.content:
            return []
        language = re.split(r"[\s:,{]", token.info.strip())[0]
        lines = highlight(token.content.removesuffix("\n"), language, self._theme)
        band = self._theme.block
        gutter = [Segment("  ", band)]
        return [row for line in lines for row in wrap(line, width, gutter, fill=band)]

    def _item(self, token: "Token", width: int, base: Style | None) -> list[Row]:
        written = f"{token.info}{token.markup} "
        shown = written if token.info else f"{_BULLETS[self._depth % 2]} "
        self._depth += 1
        rows = self.rows(width - len(shown), base) or [Row()]
        self._depth -= 1
        for row in rows[1:]:
            row.mark = row.mark and " " * len(shown) + row.mark
        rows[0].mark = written + rows[0].mark
        return indent(rows, [Segment(shown, self._theme.muted)], [Segment(" " * len(shown))])

    def _table(self, width: int) -> list[Row]:
        table: list[list[Cell]] = []
        alignments = []
        for token in self._tokens:
            if token.type == "table_close":
                break
            if token.type == "tr_open":
                table.append([])
            elif token.type == "th_open":
                alignments.append(str(token.attrs.get("style", "")).removeprefix("text-align:"))
            elif token.type == "inline":
                table[-1].append(inline(token.content, self._theme, _BOLD if len(table) == 1 else None))
        widths = _column_widths(table, width)
        if widths is None:
            return _records(table, width)
        header, *body = (_table_row(cells, widths, alignments) for cells in table)
        rule = Row([Segment(COLUMN_GAP.join("─" * size for size in widths), self._theme.muted)])
        return [*header, rule, *(row for rows in body for row in rows)]


def _column_widths(table: list[list[Cell]], width: int) -> list[int] | None:
    """The widest columns give way first; `None` if they would have to give too much."""
    columns = zip(*table, strict=True)
    widths = [max(1, *(width_of(line) for cell in column for line in cell)) for column in columns]
    room = width - len(COLUMN_GAP) * (len(widths) - 1)
    for limit in range(max(width, MIN_COLUMN), MIN_COLUMN - 1, -1):
        if sum(min(size, limit) for size in widths) <= room:
            return [min(size, limit) for size in widths]
    return None


def _table_row(cells: list[Cell], widths: list[int], alignments: list[str]) -> list[Row]:
    columns: list[list[Line]] = [
        [row.body for line in cell for row in wrap(line, size)]
        for cell, size in zip(cells, widths, strict=True)
    ]
    rows = []
    for lines in zip_longest(*columns, fillvalue=()):
        body: list[Segment] = []
        owed = 0  # spaces, held back so that no row ends in them
        for line, size, alignment in zip(lines, widths, alignments, strict=True):
            spare = size - width_of(line)
            before = {"right": spare, "center": spare // 2}.get(alignment, 0)
            body += [Segment(" " * (owed + before)), *line]
            owed = spare - before + len(COLUMN_GAP)
        rows.append(Row(body))
    return rows


def _records(table: list[list[Cell]], width: int) -> list[Row]:
    """A table that is too wide, as a `name: value` list for each of its rows."""
    header, *body = table
    rows: list[Row] = []
    for cells in body or [[[[]]] * len(header)]:
        rows += [Row()] if rows else []
        for name, (first, *others) in zip(header, cells, strict=True):
            for line in ([*name[0], Segment(": ", _BOLD), *first], *others):
                rows += wrap(line, width)
    return rows

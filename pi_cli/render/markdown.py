"""Markdown as rows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.style import Style

from pi_cli.render.pieces import Piece, has_gap, parser
from pi_cli.render.plain import clean, one_line
from pi_cli.render.rows import Line, Markup, Row, indent, split_lines, text_of, width_of, wrap
from pi_cli.render.syntax import highlight
from pi_cli.render.theme import Theme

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


@lru_cache(128)
def without_markup(source: str, theme: Theme) -> str:
    """The words of a short text as they are shown, with its lists' marks."""
    rows = markdown_rows(Piece(source), 2 * len(source) + MIN_COLUMN, theme)
    return "\n".join(text_of(row.segments()) for row in rows if row.text.strip("─ ")) or source


@lru_cache(256)
def inline(source: str, theme: Theme, base: Style | None = None) -> tuple[Cell, list[Markup]]:
    """The lines of a paragraph, a heading or a cell, and the marks that they leave out."""
    if not re.search(r"[`*_~\[<&\\\n]", source):
        return [[Segment(source, base)]], []
    tokens = parser().inline.parse(source, parser(), {}, [])
    markup: list[Markup] = []
    return split_lines(_phrases(iter(tokens), theme, base or Style.null(), 0, markup)[0]), markup


def _phrases(
    tokens: "Iterator[Token]", theme: Theme, style: Style, at: int, markup: list[Markup]
) -> tuple[list[Segment], str]:
    """The tokens up to the end of the one that holds them, as shown and as written. Adds to `markup`."""
    segments: list[Segment] = []
    sources = []
    for token in tokens:
        if token.nesting < 0:
            break
        mark, text = token.markup, token.content
        match token.type:
            case "softbreak" | "hardbreak":
                shown, source = [Segment("\n")], "\n"
            case "code_inline":
                pad = " " if "`" in text else ""
                shown, source = [Segment(text, style + theme.code)], f"{mark}{pad}{text}{pad}{mark}"
            case "image":
                shown = [Segment(one_line(f"{text} ({token.attrs['src']})"), theme.muted)]
                source = f"![{text}]({token.attrs['src']})"
            case "link_open":
                shown, label = _phrases(tokens, theme, style + theme.link, at, markup)
                target = clean(parser().normalizeLinkText(str(token.attrs["href"])))
                source = f"<{label}>" if mark == "autolink" else f"[{label}]({token.attrs['href']})"
                if target.removeprefix("mailto:") not in ("", text_of(shown)):
                    shown.append(Segment(f" ({target})", theme.muted))
            case kind if kind in _EMPHASIS:
                shown, inner = _phrases(tokens, theme, style + _EMPHASIS[kind], at, markup)
                source = mark + inner + mark
            case _:  # an entity may spell a control code
                shown, source = [Segment(clean(text).replace("<br>", "\n"), style)], mark or text
        if source != (text := text_of(shown)):
            markup.append(Markup(at, at + len(text), source))
        at += len(text)
        segments += shown
        sources.append(source)
    return segments, "".join(sources)


def _standing_for(source: str, rows: list[Row]) -> list[Row]:
    shown = "".join(row.glue + row.text for row in rows).removeprefix("\n")
    rows[0].markup = [Markup(0, len(shown), source)]
    return rows


def _marked(mark: str, rows: list[Row]) -> list[Row]:
    for row in rows:
        row.mark = mark + row.mark if row.glue == "\n" else row.mark
    return rows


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
                lines, markup = inline(token.content, theme, base)
                rows = [row for line in lines for row in wrap(line, width)]
                rows[0].markup = markup
                return rows
            case "heading_open":
                style = theme.heading if token.tag in ("h1", "h2") else _BOLD
                return _marked("#" * int(token.tag[1]) + " ", self.rows(width, style))
            case "fence" | "code_block":
                return self._code(token, width)
            case "list_item_open":
                return self._item(token, width, base)
            case "blockquote_open":
                return indent(_marked("> ", self.rows(width - 2, theme.quote)), [Segment("▎ ", theme.muted)])
            case "table_open":
                return self._table(token, width)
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
        rows = [row for line in lines for row in wrap(line, width, gutter, fill=band)]
        for row in rows:
            row.fence = (token.markup or "```") + token.info
        return rows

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

    def _table(self, opening: "Token", width: int) -> list[Row]:
        assert opening.map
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
                table[-1].append(inline(token.content, self._theme, _BOLD if len(table) == 1 else None)[0])
        widths = _column_widths(table, width)
        if widths is None:
            return _records(table, width)
        header, *body = (_table_row(cells, widths, alignments) for cells in table)
        rule = Row([Segment(COLUMN_GAP.join("─" * size for size in widths), self._theme.muted)])
        sources = (line.lstrip("> ") for line in self._lines[opening.map[0] :])
        return [row for rows in (header, [rule], *body) for row in _standing_for(next(sources, ""), rows)]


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
    empty: Cell = [[]]
    for cells in body or [[empty] * len(header)]:
        rows += [Row()] if rows else []
        for name, (first, *others) in zip(header, cells, strict=True):
            for line in ([*name[0], Segment(": ", _BOLD), *first], *others):
                rows += wrap(line, width)
    return rows

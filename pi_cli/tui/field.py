"""Painting a draft."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from pi_cli.render.rows import Line
from pi_cli.render.theme import Theme
from pi_cli.tui.draft import Draft
from pi_cli.tui.lines import INDENT, MARK

CURSOR = Style(reverse=True)


def text_width(width: int) -> int:
    """What is left of a row beside the mark, and the cursor at its end."""
    return max(2, width - len(MARK) - 2)


def field_rows(draft: Draft, theme: Theme, width: int, height: int, placeholder: str = "") -> list[Line]:
    """At most `height` rows around the cursor. Arrows show that there are more."""
    spans, current = draft.rows(text_width(width))
    top = max(0, min(current - height // 2, len(spans) - height))
    rows: list[Line] = []
    for number, (start, end) in enumerate(spans[top : top + height], top):
        more = "↑ " if number == top else "↓ " if number == top + height - 1 < len(spans) - 1 else INDENT
        row = [Segment(more, theme.muted) if number else Segment(MARK, theme.accent)]
        if number == current:
            under_end = min(draft.next_grapheme(), end)
            row += [
                Segment(draft.shown(draft.text[start : draft.cursor])),
                Segment(draft.shown(draft.text[draft.cursor : under_end]) or " ", CURSOR),
                Segment(draft.shown(draft.text[under_end:end])),
            ]
        else:
            row.append(Segment(draft.shown(draft.text[start:end])))
        rows.append(row)
    if not draft.text and placeholder:
        rows[0] = [rows[0][0], Segment(placeholder[0], CURSOR), Segment(placeholder[1:], theme.muted)]
    return rows


def find_cursor(rows: list[Line]) -> tuple[int, int]:
    """The column and row of the painted cursor, where an input method should open its window."""
    for y, row in enumerate(rows):
        for index, segment in enumerate(row):
            if segment.style is CURSOR:
                return sum(cell_len(before.text) for before in row[:index]), y
    return 0, len(rows) - 1

"""What a conversation shows. An entry comes in parts, each small enough to lay out in a moment."""

import re
import time
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style

from pi_cli.render.call_rows import TITLE_ROWS, UNFOLD_HINT, folded_rows, output_rows, spinner, title_rows
from pi_cli.render.calls import CallView, screen_lines
from pi_cli.render.diff import PAGE, diff_rows
from pi_cli.render.markdown import markdown_rows
from pi_cli.render.patch import FileDiff
from pi_cli.render.pieces import MAX_PIECE, Piece, Splitter
from pi_cli.render.plain import clean, duration, one_line
from pi_cli.render.rows import MARGIN, Row, cells, clip, indent, under, wrap
from pi_cli.render.theme import Theme
from pi_core.config.skills import as_typed

MAX_GROUP = 12  # reads in one row


class Part(Struct, eq=False):
    """Its rows never change: when the content does, the entry makes a new part."""

    draw: Callable[[int, Theme], list[Row]]  # takes the width
    text: str = ""  # what a search finds in it


class TranscriptEntry:
    """Subclasses make `_parts`, and call `changed` when those are out of date."""

    dense = False  # no blank row comes between two dense entries
    hidden = False
    fold = ""  # the name of the switch that unfolds it
    text = ""  # what a search finds in it, once unfolded
    _made: tuple[bool, list[Part]] | None = None

    def parts(self, unfolded: bool) -> list[Part]:
        if self.hidden:
            return []
        if self._made is None or self._made[0] != unfolded:
            self._made = (unfolded, self._parts(unfolded))
        return self._made[1]

    def changed(self) -> None:
        self._made = None

    def _parts(self, unfolded: bool) -> list[Part]:
        raise NotImplementedError


def paged(lines: list[str], draw: Callable[[list[str], int, Theme], list[Row]]) -> list[Part]:
    pages = (lines[start : start + PAGE] for start in range(0, len(lines), PAGE))
    return [Part(partial(draw, page), "\n".join(page)) for page in pages]


def _diff_pages(file: FileDiff) -> list[Part]:
    return [
        Part(
            partial(diff_rows, file, start, start + PAGE),
            "\n".join(line.text for line in file.lines[start : start + PAGE]),
        )
        for start in range(0, len(file.lines), PAGE)
    ]


class UserPrompt(TranscriptEntry):
    """What the user said. A skill's text folds, as does the middle of a long paste."""

    fold = "output"
    KEPT = 8  # lines at each end
    LONGEST_LINE = 2000

    def __init__(self, text: str) -> None:
        self.text = text

    def _parts(self, unfolded: bool) -> list[Part]:
        lines = clean(self.text if unfolded else as_typed(self.text)).strip("\n").split("\n")
        if not unfolded:
            return [Part(partial(self._draw_folded, lines))]
        first = Part(partial(self._draw, "› ", lines[:1]), lines[0])
        return [first, *paged(lines[1:], partial(self._draw, "  "))]

    def _draw_folded(self, lines: list[str], width: int, theme: Theme) -> list[Row]:
        hint, hidden = theme.keys.fill(UNFOLD_HINT), len(lines) - self.KEPT * 2
        if hidden > self.KEPT:
            lines = [*lines[: self.KEPT], f"… {hidden:,} lines{hint}", *lines[-self.KEPT :]]
        first, *others = (self._shortened(line, hint) for line in lines)
        return self._draw("› ", [first], width, theme) + self._draw("  ", others, width, theme)

    def _shortened(self, line: str, hint: str) -> str:
        kept = self.LONGEST_LINE // 4
        if len(line) <= self.LONGEST_LINE:
            return line
        return f"{line[:kept]} … {len(line) - kept * 2:,} characters{hint} … {line[-kept:]}"

    @staticmethod
    def _draw(mark: str, lines: list[str], width: int, theme: Theme) -> list[Row]:
        gutter, hanging = [Segment(mark, theme.user + theme.accent)], [Segment("  ", theme.user)]
        return [row for line in lines for row in wrap([Segment(line)], width, gutter, hanging, theme.user)]


class Prose(TranscriptEntry):
    """Markdown, which may still be growing."""

    def __init__(self, text: str, live: bool = False) -> None:
        self.text = text
        self.live = live
        self._splitter: Splitter | None = None
        self._finished: list[Part] = []  # and after them, the part that is not

    def update(self, text: str, live: bool) -> None:
        if text is self.text and live == self.live:
            return
        if not live and not text.startswith(self.text):  # a provider's last word may differ
            self._splitter = None
        self.text, self.live = text, live
        self.changed()

    def _parts(self, unfolded: bool) -> list[Part]:
        if self._splitter is None:
            if not self.live and len(self.text) < MAX_PIECE:
                return [self._part(Piece(self.text))]
            self._splitter, self._finished = Splitter(), []
        self._finished[-1:] = map(self._part, self._splitter.feed(self.text))
        rest = self._splitter.rest(self.text)
        self._finished.append(self._part(rest.settled() if self.live else rest))
        return self._finished

    def _part(self, piece: Piece) -> Part:
        return Part(partial(self._draw, piece), piece.source)

    def _draw(self, piece: Piece, width: int, theme: Theme) -> list[Row]:
        return indent(markdown_rows(piece, width - 2, theme), MARGIN)


class Aside(Prose):
    """One muted line, with Markdown folded under it."""

    fold = "output"

    def __init__(self, title: str, text: str, live: bool = False) -> None:
        super().__init__(text, live)
        self.title = title

    def _parts(self, unfolded: bool) -> list[Part]:
        return [Part(partial(self._title, unfolded)), *(super()._parts(unfolded) if unfolded else ())]

    def _title(self, unfolded: bool, width: int, theme: Theme) -> list[Row]:
        return wrap([Segment(self.title, theme.muted)], width, [Segment("· ", theme.muted)], MARGIN)

    def _draw(self, piece: Piece, width: int, theme: Theme) -> list[Row]:
        rows = super()._draw(piece, width, theme)
        for row in rows:
            row.body = under(theme.thinking, row.body)
        return rows


class Thought(Aside):
    fold = "thinking"
    dense = True

    def __init__(self, text: str, live: bool = False) -> None:
        super().__init__("Thought", text, live)
        self._started = time.monotonic()

    def update(self, text: str, live: bool) -> None:
        if self.live and not live:
            self.title = f"Thought for {duration(max(time.monotonic() - self._started, 1))}"
        super().update(text, live)

    def _title(self, unfolded: bool, width: int, theme: Theme) -> list[Row]:
        if not self.live:
            return super()._title(unfolded, width, theme)
        latest = re.split(r"\n|(?<=[.?!]) ", self.text[-400:].strip())[-1]
        words = "" if unfolded else one_line(latest).strip("*# ")
        line = clip([Segment(words or "Thinking", theme.thinking)], width - 2)
        return [Row(line, [Segment(spinner() + " ", theme.accent)])]


class CallGroup(TranscriptEntry):
    """One tool call, or several reads in a row."""

    fold = "output"
    dense = True

    def __init__(self, call: CallView) -> None:
        self.calls = [call]

    def joins(self, call: CallView) -> bool:
        return 0 < len(self.calls) < MAX_GROUP and call.kind == "read" and call.name == self.calls[0].name

    @property
    def text(self) -> str:  # type: ignore[override]
        return "\n".join([f"{call.label} {call.subject}\n{self._body(call)}" for call in self.calls])

    @staticmethod
    def _body(call: CallView) -> str:
        if call.state == "done" and call.diff:
            return "\n".join(line.text for line in call.diff.lines)
        return call.output if call.is_over else ""

    def _parts(self, unfolded: bool) -> list[Part]:
        if not unfolded:
            return [Part(self.rows)]
        parts = []
        for call in self.calls:
            title = partial(title_rows, call, call.subject, limit=None)
            parts.append(Part(title, f"{call.label} {call.subject}"))
            if not call.is_over:
                parts.append(Part(partial(folded_rows, call)))
            elif call.state == "done" and call.diff:
                parts += _diff_pages(call.diff)
            elif output := call.output:
                parts += paged(output.split("\n"), partial(self._output, call))
        return parts

    @staticmethod
    def _output(call: CallView, lines: list[str], width: int, theme: Theme) -> list[Row]:
        return output_rows(call, screen_lines("\n".join(lines)), width, theme)

    def rows(self, width: int, theme: Theme) -> list[Row]:
        done = [call for call in self.calls if call.state == "done"]
        rows: list[Row] = []
        for call in self.calls:
            if call not in done[1:]:
                group = done if call in done else [call]
                subject = ", ".join(dict.fromkeys(each.subject for each in group))
                rows += title_rows(call, subject, width, theme, None if call.kind == "read" else TITLE_ROWS)
                rows += folded_rows(call, width, theme)
        return rows


class Note(TranscriptEntry):
    """Words from pi itself. `role` names their style in the theme."""

    def __init__(self, text: str, mark: str = " ", role: str = "muted") -> None:
        self.text, self._mark, self._role = text, mark, role

    def _parts(self, unfolded: bool) -> list[Part]:
        return [Part(self._draw, self.text)]

    def _draw(self, width: int, theme: Theme) -> list[Row]:
        style: Style = getattr(theme, self._role)
        lines = clean(self.text).split("\n")
        rows = [row for line in lines for row in wrap([Segment(line, style)], width - 2)]
        return indent(rows, [Segment(self._mark + " ", style)], MARGIN)


class Table(TranscriptEntry):
    """Names and their values, under a heading."""

    WIDEST_NAME = 24

    def __init__(self, title: str, rows: dict[str, str]) -> None:
        self._title = one_line(title)
        self._rows = [(one_line(name), clean(value).replace("\n", " ")) for name, value in rows.items()]
        self.text = "\n".join([self._title, *map(" ".join, self._rows)])

    def _parts(self, unfolded: bool) -> list[Part]:
        return [Part(self._draw, self.text)]

    def _draw(self, width: int, theme: Theme) -> list[Row]:
        column = min(max(cells(name) for name, _ in self._rows), self.WIDEST_NAME) + 2
        rows = wrap([Segment(self._title, theme.heading)], width - 2)
        for name, value in self._rows:
            label = name + " " * max(column - cells(name), 2)
            lines = wrap([Segment(value, theme.muted)], width - 2, [Segment(label)], [Segment(" " * column)])
            lines[0].mark = label
            rows += lines
        return indent(rows, MARGIN)

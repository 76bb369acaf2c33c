"""A row of the screen, and how styled text is wrapped into rows that remember their source."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

TAB = "    "
Line = Sequence[Segment]
MARGIN = (Segment("  "),)


class Markup(Struct, frozen=True):
    """Characters that were written with marks, such as `**`. They may run on into later rows."""

    start: int
    end: int
    source: str


class Row(Struct, eq=False):
    """`body` is the text, `gutter` and `aside` are decoration, and the rest is for painting or copying."""

    body: Line = ()
    gutter: Line = ()
    glue: str = "\n"  # what stands between the row above and this one in the source
    mark: str = ""  # what the gutter stands for in the source, such as a bullet
    markup: Sequence[Markup] = ()
    fence: str = ""  # that opened the code which this row is a part of
    fill: Style | None = None  # behind the body, out to the edge
    aside: Line = ()  # at the right edge

    @property
    def text(self) -> str:
        return text_of(self.body)

    def segments(self, width: int = 0) -> list[Segment]:
        """The row as it is shown, padded to `width`."""
        body = [Segment(text.replace("\t", TAB), style) for text, style, _ in self.body]
        room = width - width_of(self.gutter) - width_of(body) - width_of(self.aside)
        if room > 0 or self.aside:
            body.append(Segment(" " * max(room, 2 if self.aside else 0)))
        return [*self.gutter, *(under(self.fill, body) if self.fill else body), *self.aside]


def text_of(line: Line) -> str:
    return "".join([segment.text for segment in line])


def cells(text: str) -> int:
    if "\t" in text:
        text = text.replace("\t", TAB)
    return len(text) if text.isascii() else cell_len(text)


def width_of(line: Line) -> int:
    return cells(text_of(line))


def under(base: Style, line: Line) -> list[Segment]:
    """`line` laid over `base`."""
    return [Segment(text, base + style if style else base) for text, style, _ in line if text]


def fit(text: str, start: int, width: int) -> int:
    """Where the most text from `start` that fits in `width` cells ends."""
    end = min(start + width, len(text))
    while (excess := cells(text[start:end]) - width) > 0:
        end -= max(1, excess // len(TAB))
    while end < len(text) and not cells(text[end]):  # an accent stays with its letter
        end += 1
    return end


def cut(line: Line, spans: Iterable[tuple[int, int]]) -> Iterator[list[Segment]]:
    """The part of `line` in each span of characters. Spans are in order, and don't overlap."""
    index = offset = 0
    for start, end in spans:
        part = []
        while index < len(line) and offset < end:
            text, style, _ = line[index]
            if piece := text[max(start - offset, 0) : end - offset]:
                part.append(Segment(piece, style))
            if offset + len(text) > end:
                break
            index, offset = index + 1, offset + len(text)
        yield part


def stress(line: Line, spans: Iterable[tuple[int, int]], style: Style) -> list[Segment]:
    """`line` with `style` laid over each span of characters."""
    edges = [0, *(edge for span in spans for edge in span), len(text_of(line))]
    return [
        Segment(text, (own + style if own else style) if number % 2 else own)
        for number, part in enumerate(cut(line, pairwise(edges)))
        for text, own, _ in part
    ]


def wrap(
    line: Line, width: int, gutter: Line = (), hanging: Line | None = None, fill: Style | None = None
) -> list[Row]:
    """One line as rows of `width` cells, gutter included. Later rows have `hanging` for a gutter."""
    text = text_of(line)
    room = max(width - width_of(gutter), 1)
    if cells(text) <= room:
        return [Row(line, gutter, fill=fill)]
    spans, glues, start = [], ["\n"], 0
    while start < len(text):
        end = max(fit(text, start, room), start + 1)
        space = text.rfind(" ", start, min(end + 1, len(text) - 1)) if end < len(text) else -1
        at_space = space > start and not text[start:space].isspace()
        spans.append((start, space if at_space else end))
        glues.append(" " if at_space else "")
        start = space + 1 if at_space else end
    later = gutter if hanging is None else hanging
    return [
        Row(body, later if number else gutter, glues[number], fill=fill)
        for number, body in enumerate(cut(line, spans))
    ]


def clip(line: Line, width: int) -> Line:
    """`line` in at most `width` cells, ending in an ellipsis if some is left out."""
    text = text_of(line)
    if fit(text, 0, max(width, 0)) == len(text):
        return line
    kept = next(cut(line, [(0, fit(text, 0, max(width - 1, 0)))]))
    return [*kept, Segment("…", kept[-1].style if kept else None)]


def indent(rows: list[Row], gutter: Line, hanging: Line | None = None) -> list[Row]:
    """Put a gutter before each of `rows`, in place."""
    for number, row in enumerate(rows):
        row.gutter = [*(hanging if number and hanging is not None else gutter), *row.gutter]
    return rows


def split_lines(segments: Iterable[Segment]) -> list[list[Segment]]:
    lines: list[list[Segment]] = [[]]
    for text, style, _ in segments:
        for number, piece in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append(Segment(piece, style))
    return lines

"""Finding an edit's text in a file, and replacing it while every other byte stays."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from pi_core.agent.tool import ToolError
from pi_core.tools.diff import changes
from pi_core.tools.disk import binary_kind, check_encoding
from pi_core.tools.nearest import describe_nearest

BOM = "\ufeff"
BLANKS = " \t\r"
MAX_LISTED = 10
_PLAIN = str.maketrans("‘’‚‛“”„‟‐‒–—―−", "''''\"\"\"\"------")


class Span(NamedTuple):
    start: int
    end: int
    row: int  # of `start`, from 0


def _with_lf(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")


def _fold(line: str) -> str:
    """The line as a model might retype it: plain quotes, dashes and spaces, and U+FFFD for raw bytes."""
    if line.isascii():
        return line
    shown = line.encode(errors="surrogateescape").decode(errors="replace")
    return unicodedata.normalize("NFKC", shown).translate(_PLAIN)


def _real_column(line: str, column: int) -> int | None:
    """Where a column of the folded line lies in the line; `None` inside one character's expansion."""
    # A long line goes piece by piece. Folding never joins an ASCII character to the one before it.
    start, text = 0, ""
    for piece in re.finditer(r"(?s).{1,1024}[^\0-\x7f]*", line):
        start, text = piece.start(), piece[0]
        if (length := len(_fold(text))) >= column:
            break
        column -= length
    count = bisect_right(range(len(text) + 1), column, key=lambda end: len(_fold(text[:end]))) - 1
    return start + count if len(_fold(text[:count])) == column else None


def _occurrences(text: str, wanted: str) -> Iterator[int]:
    position = text.find(wanted)
    while position >= 0:
        yield position
        position = text.find(wanted, position + 1)


def _row_and_column(text: str, position: int) -> tuple[int, int]:
    return text.count("\n", 0, position), position - text.rfind("\n", 0, position) - 1


class Document:
    """A file's text. Rows are the same in its exact and folded forms, which is how matches map back."""

    def __init__(self, data: bytes) -> None:
        if kind := binary_kind(data):
            raise ToolError(f"It is {kind}, which edit would damage. Use a command instead.")
        text = data.decode(errors="surrogateescape")
        self._data = data
        self._bom = BOM if text.startswith(BOM) else ""
        self._text = text.removeprefix(BOM)
        self._exact = self._text.replace("\r\n", "\n")
        self._lines = self._text.split("\n")
        self._lengths_before = [0, *accumulate(map(len, self._lines))]

    @cached_property
    def _folded(self) -> str:
        return "\n".join([_fold(line).rstrip(BLANKS) for line in self._lines]) + "\n"

    def locate(self, old_text: str) -> Span:
        """Where the text is. Raises `ToolError`, with help for the next try, unless that is one place."""
        old = _with_lf(old_text)
        if not old:
            raise ToolError("oldText is empty. Quote the text to replace, or a line to insert next to.")
        spans = self._exact_spans(old) or self._loose_spans(old)
        if not spans:
            raise ToolError(f"oldText is not in the file. {describe_nearest(self._exact, old)}")
        if len(spans) > 1:
            rows = ", ".join(str(span.row + 1) for span in spans[:MAX_LISTED])
            more = " and more" if len(spans) > MAX_LISTED else ""
            raise ToolError(f"oldText occurs at lines {rows}{more}. Add nearby text to make it unique.")
        return spans[0]

    def edited(self, edits: Sequence[tuple[str, str]]) -> bytes:
        """The file's bytes after all `(old, new)` edits, each matched against the original."""
        placed = []
        for index, (old, new) in enumerate(edits):
            try:
                span = self.locate(old)
                placed.append((span, index, self._replacement(span, _with_lf(old), _with_lf(new))))
            except ToolError as error:
                raise ToolError(f"edits[{index}]: {error}" if len(edits) > 1 else str(error)) from None
        placed.sort()
        for (first, one, _), (second, other, _) in pairwise(placed):
            if first.end > second.start:
                raise ToolError(f"edits[{one}] and edits[{other}] overlap. Merge them into one.")
        parts, position = [self._bom], 0
        for span, _, text in placed:
            parts += self._text[position : span.start], text
            position = span.end
        return "".join([*parts, self._text[position:]]).encode(errors="surrogateescape")

    def _span(self, start: tuple[int, int], end: tuple[int, int]) -> Span:
        first, last = (self._lengths_before[row] + row + column for row, column in (start, end))
        return Span(first, last, start[0])

    def _exact_spans(self, old: str) -> list[Span]:
        return [
            self._span(_row_and_column(self._exact, at), _row_and_column(self._exact, at + len(old)))
            for at in islice(_occurrences(self._exact, old), MAX_LISTED + 1)
        ]

    def _loose_spans(self, old: str) -> list[Span]:
        *whole, last = map(_fold, old.split("\n"))
        wanted = "\n".join([*(line.rstrip(BLANKS) for line in whole), last])
        if not wanted.strip():
            return []
        forms = [(wanted, len(wanted))]
        if (bare := wanted.rstrip(BLANKS)) != wanted:  # blanks at its end may be those at a line's end
            forms.append((f"{bare}\n", len(bare)))
        spans = []
        for form, length in forms:
            for at in islice(_occurrences(self._folded, form), MAX_LISTED + 1):
                if (start := self._unfold(at)) and (end := self._unfold(at + length)):
                    spans.append(self._span(start, end))
        return sorted(spans)

    def _unfold(self, position: int) -> tuple[int, int] | None:
        row, column = _row_and_column(self._folded, position)
        if row == len(self._lines):
            return None
        real = _real_column(self._lines[row], column)
        return None if real is None else (row, real)

    def _ending(self, row: int) -> str:
        row = min(row, len(self._lines) - 2)  # the last line has none of its own
        return "\r\n" if row >= 0 and self._lines[row].endswith("\r") else "\n"

    def _replacement(self, span: Span, old: str, new: str) -> str:
        """Lines that the edit only quotes keep their real bytes; the others take the local line ending."""
        real = self._text[span.start : span.end].replace("\r\n", "\n").split("\n")
        lines = [(line, self._ending(span.row + index)) for index, line in enumerate(real)]
        wanted = new.split("\n")
        for start, end, new_start, new_end in reversed(changes(old.split("\n"), wanted)):
            written = wanted[new_start:new_end]
            check_encoding(self._data, "".join(written))
            lines[start:end] = [
                (line, self._ending(span.row + max(min(index, end - 1), 0)))
                for index, line in enumerate(written, start)
            ]
        return "".join([line + ending for line, ending in lines[:-1]]) + lines[-1][0]

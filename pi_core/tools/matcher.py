"""Finding an edit's text in a file, and replacing it while every other byte stays."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from pi_core.agent.tool import ToolError
from pi_core.tools.diff import LineChange, changes
from pi_core.tools.disk import binary_kind, check_encoding
from pi_core.tools.indentation import find_reindent, is_indented_alike, reindented
from pi_core.tools.nearest import describe_nearest, describe_places
from pi_core.tools.retyping import as_retyped

BOM = "\ufeff"
BLANKS = " \t\r"
MAX_LISTED = 10
MAX_QUOTED = 5
MAX_REPLACED = 10_000
Position = tuple[int, int]  # row and column, from 0


class Span(NamedTuple):
    start: int
    end: int
    row: int  # of `start`, from 0


class Substitution(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


class EditedFile(NamedTuple):
    data: bytes
    places: int
    is_reindented: bool


def _with_lf(text: str) -> str:
    return text.removeprefix(BOM).replace("\r\n", "\n")


def _real_column(line: str, column: int) -> int | None:
    """Where a column of the folded line lies in the line; `None` inside one character's expansion."""
    # A long line goes piece by piece. Folding never joins an ASCII character to the one before it.
    start, text = 0, ""
    for piece in re.finditer(r"(?s).{1,1024}[^\0-\x7f]*", line):
        start, text = piece.start(), piece[0]
        if (length := len(as_retyped(text))) >= column:
            break
        column -= length
    count = bisect_right(range(len(text) + 1), column, key=lambda end: len(as_retyped(text[:end]))) - 1
    return start + count if len(as_retyped(text[:count])) == column else None


def _occurrences(text: str, wanted: str, length: int, step: int) -> Iterator[tuple[Position, Position]]:
    """Where each begins, and where its first `length` characters end. The next is `step` or more later."""
    row = row_start = counted = 0
    start = text.find(wanted)
    while start >= 0:
        if breaks := text.count("\n", counted, start):
            row, row_start = row + breaks, text.rfind("\n", counted, start) + 1
        counted, end = start, start + length
        end_row_start = text.rfind("\n", start, end) + 1 or row_start
        yield (row, start - row_start), (row + text.count("\n", start, end), end - end_row_start)
        start = text.find(wanted, start + step)


def _places(text: str, wanted: str, length: int, everywhere: bool) -> Iterator[tuple[Position, Position]]:
    """Occurrences that overlap make a text ambiguous, but only one of them can be replaced."""
    step, most = (length, MAX_REPLACED) if everywhere else (1, MAX_LISTED)
    return islice(_occurrences(text, wanted, length, step), most + 1)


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
        return "\n".join([as_retyped(line).rstrip(BLANKS) for line in self._lines]) + "\n"

    def locate(self, old_text: str, everywhere: bool = False) -> list[Span]:
        """Where the text is. Raises `ToolError`, with help for the next try, if that settles nothing."""
        old = _with_lf(old_text)
        if not old:
            raise ToolError("oldText is empty. Quote the text to replace, or a line to insert next to.")
        spans = self._exact_spans(old, everywhere) or self._loose_spans(old, everywhere)
        if not spans:
            raise ToolError(f"oldText is not in the file. {describe_nearest(self._exact, old)}")
        if len(spans) > 1 and not everywhere:
            rows = ", ".join(str(span.row + 1) for span in spans[:MAX_LISTED])
            more = " and more" if len(spans) > MAX_LISTED else ""
            places = [(row, start - self._lengths_before[row] - row) for start, _, row in spans[:MAX_QUOTED]]
            raise ToolError(
                f"oldText occurs at lines {rows}{more}. Add nearby text to make it unique, or set replaceAll."
                f"\n{describe_places(self._exact, places)}"
            )
        return spans

    def fitted(self, edit: Substitution) -> Substitution:
        """With the file's indentation, if that alone keeps it from matching."""
        old, new = _with_lf(edit.old), _with_lf(edit.new)
        if edit.everywhere or old in self._exact or self._loose_spans(old, everywhere=False):
            return edit
        rule = find_reindent(self._folded, as_retyped(old)) if is_indented_alike(old, new) else None
        real_old, real_new = (reindented(text, rule) if rule else None for text in (old, new))
        return edit if real_old is None or real_new is None else Substitution(real_old, real_new)

    def edited(self, edits: Sequence[Substitution]) -> EditedFile:
        """The file after all edits, each matched against the original."""
        fitted = list(map(self.fitted, edits))
        placed = self._placed(fitted)
        parts, position = [self._bom], 0
        for span, _, text in placed:
            parts += self._text[position : span.start], text
            position = span.end
        data = "".join([*parts, self._text[position:]]).encode(errors="surrogateescape")
        return EditedFile(data, len(placed), fitted != list(edits))

    def _placed(self, edits: Sequence[Substitution]) -> list[tuple[Span, int, str]]:
        """Each span in order, its edit's index and its new text. An error tells of every edit that fails."""
        placed: list[tuple[Span, int, str]] = []
        misses: dict[str, str] = {}
        for index, edit in enumerate(edits):
            try:
                spans = self.locate(edit.old, edit.everywhere)
                if len(spans) > MAX_REPLACED:
                    raise ToolError(f"oldText occurs over {MAX_REPLACED:,} times. Use a command such as sed.")
                wanted = _with_lf(edit.new).split("\n")
                changed = changes(_with_lf(edit.old).split("\n"), wanted)
                check_encoding(self._data, "".join("".join(wanted[c.new_start : c.new_end]) for c in changed))
                placed += [(span, index, self._replacement(span, wanted, changed)) for span in spans]
            except ToolError as error:
                misses[f"edits[{index}]"] = str(error)
        placed.sort()
        for (first, one, _), (second, other, _) in pairwise(placed):
            if first.end > second.start:
                misses[f"edits[{other}]"] = f"It and edits[{one}] overlap. Merge them into one."
        if misses and len(edits) == 1:
            raise ToolError(*misses.values())
        if misses:  # their names come first, since the reasons may be cut
            reasons = "".join(f"\n{name}: {reason}" for name, reason in misses.items())
            raise ToolError(f"Correct {', '.join(misses)}, and send all {len(edits)} edits again.{reasons}")
        return placed

    def _span(self, start: Position, end: Position) -> Span:
        first, last = (self._lengths_before[row] + row + column for row, column in (start, end))
        return Span(first, last, start[0])

    def _exact_spans(self, old: str, everywhere: bool) -> list[Span]:
        return [self._span(*place) for place in _places(self._exact, old, len(old), everywhere)]

    def _loose_spans(self, old: str, everywhere: bool) -> list[Span]:
        *whole, last = map(as_retyped, old.split("\n"))
        wanted = "\n".join([*(line.rstrip(BLANKS) for line in whole), last])
        if not wanted.strip():
            return []
        forms = [(wanted, len(wanted))]
        if (bare := wanted.rstrip(BLANKS)) != wanted:  # blanks at its end may be those at a line's end
            forms.append((f"{bare}\n", len(bare)))
        spans = []
        for form, length in forms:
            for first, last_end in _places(self._folded, form, length, everywhere):
                if (start := self._unfold(*first)) and (end := self._unfold(*last_end)):
                    spans.append(self._span(start, end))
        return sorted(spans)

    def _unfold(self, row: int, column: int) -> Position | None:
        if row == len(self._lines):
            return None
        real = _real_column(self._lines[row], column)
        return None if real is None else (row, real)

    def _ending(self, row: int) -> str:
        row = min(row, len(self._lines) - 2)  # the last line has none of its own
        return "\r\n" if row >= 0 and self._lines[row].endswith("\r") else "\n"

    def _replacement(self, span: Span, wanted: list[str], changed: list[LineChange]) -> str:
        """Lines that the edit only quotes keep their real bytes; the others take the local line ending."""
        real = self._text[span.start : span.end].replace("\r\n", "\n").split("\n")
        lines = [(line, self._ending(span.row + index)) for index, line in enumerate(real)]
        for start, end, new_start, new_end in reversed(changed):
            lines[start:end] = [
                (line, self._ending(span.row + max(min(index, end - 1), 0)))
                for index, line in enumerate(wanted[new_start:new_end], start)
            ]
        return "".join([line + ending for line, ending in lines[:-1]]) + lines[-1][0]

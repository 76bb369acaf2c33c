"""Cuts Markdown into pieces that are laid out apart, so that no update has to read a whole answer."""

import re
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from pi_core.system.imports import importing

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_PIECE = 3000
MAX_OPEN_CODE = 1000  # highlighting costs more than parsing
MAX_LEAD = 1000
_REOPENED = ("list_item_open", "fence", "table_open")


class Piece(Struct, frozen=True):
    source: str
    lead: str = ""  # the lines that opened the fence or list which `source` goes on with; not shown again
    header: str = ""  # of the table that `source` goes on with; shown again, as its columns may differ
    gap: bool = False  # a blank row comes first
    glue: str = "\n"  # anything else: the piece begins in the middle of an endless line

    def settled(self) -> "Piece":
        """Without a last line of bare marks, which would flash up before the rest gives them meaning."""
        text, _, last = self.source.rpartition("\n")
        return self if last.strip(" `~|:=#*>-") else structs.replace(self, source=text)


@cache
def parser() -> "MarkdownIt":
    """Parses blocks only. HTML and link definitions stay the text that they are."""
    with importing("markdown_it"):
        from markdown_it import MarkdownIt

    options = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
    return options.disable(["reference", "inline", "text_join"])


def has_gap(token: "Token", lines: list[str]) -> bool:
    """Whether a blank row parts this block from the one before."""
    assert token.map
    if token.level == 0 and not token.type.endswith("list_open"):
        return True
    return not lines[token.map[0] - 1].strip("> \t\r")


class Splitter:
    """Feed it a text as it grows. It hands out each finished piece once."""

    def __init__(self) -> None:
        self._done = 0  # characters
        self._open = Piece("")  # how the next piece begins

    def feed(self, text: str) -> list[Piece]:
        pieces: list[Piece] = []
        while found := self._cut(text[self._done : self._done + MAX_PIECE]):
            pieces += found
        return pieces

    def rest(self, text: str) -> Piece:
        return self._begun(text[self._done :])

    def _begun(self, source: str) -> Piece:
        return structs.replace(self._open, source=source)

    def _take(self, source: str, then: Piece) -> Piece:
        piece = self._begun(source)
        self._done += len(source) + len(then.glue)
        self._open = then
        return piece

    def _parse(self, source: str) -> "tuple[list[str], list[Token]]":
        source = self._open.lead + self._open.header + source
        return source.split("\n"), parser().parse(source.replace("\r", " "))  # a CR would count as a line

    def _cut(self, window: str) -> list[Piece]:
        is_full = len(window) == MAX_PIECE
        whole = window[: window.rfind("\n") + 1]  # a line that is still growing may yet change its meaning
        if whole.count("\n") < 2 and not is_full:
            return []
        lines, tokens = self._parse(whole)
        del lines[-1]
        first = len(lines) - whole.count("\n")
        starts = {
            token.map[0]: has_gap(token, lines)
            for token in reversed(tokens)
            if token.map
            and token.map[0] > first
            and token.level == (1 if token.type == "list_item_open" else 0)
        }
        pieces = []
        for line, gap in sorted(starts.items()):
            pieces.append(self._take("\n".join(lines[first:line]), Piece("", gap=gap)))
            first = line
        in_code = bool(tokens) and tokens[-1].type == "fence"
        if pieces or not (is_full or (in_code and len(whole) > MAX_OPEN_CODE)):
            return pieces
        if len(lines) - first < 2 or len(window) - len(whole) > MAX_PIECE // 2:
            return [self._cut_line(window)] if is_full else []
        line = _quiet_line(lines, first) or (len(lines) - 1 if is_full else 0)
        if not line:
            return []
        return [self._take("\n".join(lines[first:line]), _sequel(tokens, lines, line))]

    def _cut_line(self, window: str) -> Piece:
        """Cut after a sentence if there is one, and before a word, which cannot open a block."""
        tokens = self._parse(window)[1]
        lead = "".join(f"{last.markup}\n" for last in tokens[-1:] if last.type == "fence")
        tail = r" [^\W\d][^\n]{0,500}\Z"
        found = re.match(rf"(?s)(.*\.){tail}", window) or re.match(rf"(?s)(.*){tail}", window)
        if found:
            return self._take(found[1], Piece("", lead, glue=" "))
        return self._take(window[:-1], Piece("", lead, glue=""))


def _quiet_line(lines: list[str], first: int) -> int:
    """The last line that seems to begin outside any string, comment or emphasis; 0 if there is none."""
    quiet, marks = [], dict.fromkeys(('"""', "'''", "/*", "*/"), 0)
    for number in range(first + 1, len(lines)):
        for mark in marks:
            marks[mark] += lines[number - 1].count(mark)
        is_closed = not (marks['"""'] % 2 or marks["'''"] % 2) and marks["/*"] <= marks["*/"]
        if is_closed and lines[number - 1].strip() and number * 2 > first + len(lines):
            quiet.append(number)
    between_stanzas = [number for number in quiet if not lines[number].strip()]
    return (between_stanzas or quiet or [0])[-1]


def _sequel(tokens: "list[Token]", lines: list[str], line: int) -> Piece:
    """How a piece that begins at `line` reopens the blocks that it is in."""
    opened = {
        token.map[0]: token.type
        for token in tokens
        if token.type in _REOPENED and token.map and token.map[0] < line < token.map[1]
    }
    lead = header = ""
    for number, kind in opened.items():
        if kind == "table_open":
            header = "".join(f"{text}\n" for text in lines[number : min(number + 2, line)])
        else:
            lead += lines[number][:MAX_LEAD] + "\n"
    return Piece("", lead, header, gap=bool(header))

"""Text being typed: the cursor, the editing actions, folded pastes and wrapping."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, split_graphemes

from pi_cli.render.plain import clean
from pi_cli.render.rows import TAB
from pi_cli.tui.field_keys import FieldKey
from pi_core.ai.messages import Image

FOLD_LINES, FOLD_CHARACTERS = 10, 1000
# A folded paste or an image stands in the text as a surrogate: no keyboard types one, and no edit splits it.
FOLD_MARKS = range(0xD800, 0xDC00)
_WORD = re.compile(r"\W*\w*")
_TOKEN = re.compile(r"\s*\S*")
_BREAK = re.compile("[\n\t\ud800-\udbff]")  # each stands alone, though it has no width
_LONGEST_GRAPHEME = 32


@lru_cache(maxsize=512)
def _row_starts(line: str, width: int, labels: tuple[tuple[int, str], ...]) -> list[int]:
    """Where each row of a wrapped line begins. Rows break after a space if they can."""
    widths = {chr(code): len(label) for code, label in labels}
    starts, used, after_space, used_at_space = [0], 0, 0, 0
    for start, end, cells in split_graphemes(_BREAK.sub("x", line))[0]:
        cells = widths.get(line[start], cells)
        if used and used + cells > width and (line[start] != " " or used > width):
            by_word = after_space > starts[-1] and used - used_at_space + cells <= width
            starts.append(after_space if by_word else start)
            used = used - used_at_space if by_word else 0
        used += cells
        if line[start] == " ":
            after_space, used_at_space = end, used
    return starts


class Draft:
    def __init__(self) -> None:
        self.text = ""
        self.cursor = 0
        self._pastes: dict[int, str] = {}
        self._images: dict[int, Image] = {}
        self._labels = {ord("\t"): TAB}
        self._cut = ""
        self._undo: deque[tuple[str, int]] = deque(maxlen=200)

    @property
    def full_text(self) -> str:
        """The text with its pastes unfolded."""
        return self.text.translate(self._pastes)

    @property
    def typed_text(self) -> str:
        """The text without its folded pastes."""
        return self.text.translate(dict.fromkeys(self._pastes, " "))

    @property
    def images(self) -> list[Image]:
        return [image for mark, image in self._images.items() if chr(mark) in self.text]

    def shown(self, text: str) -> str:
        return text.translate(self._labels)

    def set(self, text: str, images: Sequence[Image] = ()) -> None:
        """Start again with `text`, which is folded only if it is too much to edit here."""
        self.text, self.cursor = "", 0
        self._pastes, self._images, self._labels = {}, {}, {ord("\t"): TAB}
        self.paste(text, scale=10)
        for image in images[: len(FOLD_MARKS) // 2]:
            self.attach(image)
        self._undo.clear()

    def attach(self, image: Image) -> None:
        self.insert(mark := self._fold("", " [image]"))
        self._images[ord(mark)] = image

    def replace(self, start: int, end: int, text: str = "") -> None:
        continues_word = start == end and text.isalnum() and len(text) == 1 and self._undo
        if not continues_word:
            self._undo.append((self.text, self.cursor))
        self.text = self.text[:start] + text + self.text[end:]
        self.cursor = start + len(text)

    def insert(self, text: str) -> None:
        self.replace(self.cursor, self.cursor, text)

    def paste(self, text: str, scale: int = 1) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = text.removesuffix("\n").count("\n") + 1
        large = lines > FOLD_LINES * scale or len(text) > FOLD_CHARACTERS * scale
        plain = text.replace("\t", "")
        if (large or clean(plain) != plain) and len(self._pastes) < len(FOLD_MARKS):
            text = self._fold(text, f"[{lines:,} lines]" if lines > 1 else f"[{len(text):,} characters]")
        self.insert(text)

    def _fold(self, text: str, label: str) -> str:
        mark = FOLD_MARKS[len(self._pastes)]
        self._pastes[mark], self._labels[mark] = text, label
        return chr(mark)

    def press(self, action: FieldKey | None, character: str | None) -> None:
        """Apply an editing action, by its name in the table of actions, or else type the character."""
        if (target := self._motion(action)) is not None:
            self.cursor = target
        elif (target := self._deletion(action)) is not None:
            start, end = sorted((self.cursor, target))
            if action not in ("backspace", "delete") and start < end:
                self._cut = self.text[start:end].translate(self._pastes)
            self.replace(start, end)
        elif action == "put_back":
            self.paste(self._cut)
        elif action == "undo_typing" and self._undo:
            self.text, self.cursor = self._undo.pop()
        elif character and character >= " " and clean(character) == character:
            self.insert(character)

    def _motion(self, action: FieldKey | None) -> int | None:
        text, cursor = self.text, self.cursor
        match action:
            case "left":
                behind = _BREAK.split(text[max(0, cursor - _LONGEST_GRAPHEME) : cursor])[-1]
                return max(0, cursor - _graphemes(behind)[-1])
            case "right":
                return self.next_grapheme()
            case "word_left":
                return cursor - _length(_WORD, text[:cursor][::-1])
            case "word_right":
                return cursor + _length(_WORD, text[cursor:])
            case "line_start":
                return text.rfind("\n", 0, cursor) + 1
            case "line_end":
                return (text + "\n").index("\n", cursor)
        return None

    def _deletion(self, action: FieldKey | None) -> int | None:
        match action:
            case "backspace":
                return self._motion("left")
            case "delete":
                return self.next_grapheme()
            case "cut_to_space":
                return self.cursor - _length(_TOKEN, self.text[: self.cursor][::-1])
            case "cut_word_left":
                return self._motion("word_left")
            case "cut_word_right":
                return self._motion("word_right")
            case "cut_to_line_start":
                return self._motion("line_start")
            case "cut_to_line_end":
                return max(self._motion("line_end") or 0, self.next_grapheme())
        return None

    def next_grapheme(self) -> int:
        """The end of the character under the cursor, with its accents or joined emoji."""
        ahead = _BREAK.split(self.text[self.cursor : self.cursor + _LONGEST_GRAPHEME])[0]
        return min(self.cursor + _graphemes(ahead)[0], len(self.text))

    def rows(self, width: int) -> tuple[list[tuple[int, int]], int]:
        """The start and end of each wrapped row, and the number of the row that holds the cursor."""
        rows: list[tuple[int, int]] = []
        offset, labels = 0, tuple(self._labels.items())
        for line in self.text.split("\n"):
            starts = [offset + start for start in _row_starts(line, width, labels)]
            offset += len(line) + 1
            rows += zip(starts, [*starts[1:], offset - 1], strict=True)
        return rows, bisect_right(rows, self.cursor, key=lambda row: row[0]) - 1

    def move_row(self, step: int, width: int) -> bool:
        """Move the cursor up or down, if there is such a row."""
        rows, current = self.rows(width)
        if not 0 <= current + step < len(rows):
            return False
        column = cell_len(self.shown(self.text[rows[current][0] : self.cursor]))
        start, end = rows[current + step]
        last = end if self.text[end : end + 1] in ("", "\n") else end - 1
        self.cursor = start
        while self.cursor < last and cell_len(self.shown(self.text[start : self.cursor])) < column:
            self.cursor = self.next_grapheme()
        return True


def _length(pattern: re.Pattern[str], text: str) -> int:
    return len(next(pattern.finditer(text))[0])


def _graphemes(text: str) -> list[int]:
    return [end - start for start, end, _ in split_graphemes(text)[0]] or [1]

"""The terminal's input as Textual events.

Textual's parser names keys and mouse reports. Given the raw stream it would also type out sequences
that it does not know, read Alt+Enter as Enter and lose parts of a paste, so it gets one sequence at a time.
"""

import codecs
import re
from collections.abc import Iterator

from rich.color_triplet import ColorTriplet
from textual import events
from textual._xterm_parser import XTermParser
from textual.message import Message

ESCAPE, PASTE_START, PASTE_END = "\x1b", "\x1b[200~", "\x1b[201~"
_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\]11;[\w:/#]*(?:\a|\x1b\\)|O[@-~]|[\r -NP-Z\\-\x7f])|.", re.DOTALL
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|\]1{0,2}|\]11;[\w:/#]*\x1b?|O)?\Z")
_COMMITTED_TEXT = re.compile(r"\x1b\[[\d:]*;[\d:]*;([\d:]+)u")  # the kitty protocol's form
_ALTERNATE_KEYS = re.compile(r"\x1b\[(\d+):\d*:?(\d*)(;\d+u)")  # the key, shifted, and on a US layout
_ALT_NAMES = {"\r": "enter", "\x7f": "backspace"}


class Background(Message):
    """The terminal's answer when asked for its background colour."""

    def __init__(self, color: ColorTriplet) -> None:
        super().__init__()
        self.color = color


class Keyboard:
    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("ignore").decode
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None

    @property
    def undecided(self) -> bool:
        """Whether the input so far ends in what may be the Esc key, or the start of a sequence."""
        return self._held == ESCAPE and self._paste is None

    def settle(self) -> Iterator[Message]:
        """Call when nothing has followed for a moment."""
        if self.undecided:
            self._held = ""
            yield events.Key("escape", None)

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._held = self._held + self._decode(data), ""
        if unfinished := _UNFINISHED.search(text, max(0, text.rfind(ESCAPE, 0, -1))):
            text, self._held = text[: unfinished.start()], unfinished[0]
        while text:
            if self._paste is None:
                typed, started, text = text.partition(PASTE_START)
                for sequence in _SEQUENCE.findall(typed):
                    try:
                        yield from self._events(sequence)
                    except (ValueError, OverflowError):  # its numbers are no characters
                        self._parser = XTermParser()
                self._paste = [] if started else None
            else:
                pasted, ended, text = text.partition(PASTE_END)
                self._paste.append(pasted)
                if ended:
                    yield events.Paste("".join(self._paste))
                    self._paste = None

    def _events(self, sequence: str) -> list[Message]:
        if sequence == ESCAPE:
            return [events.Key("escape", None)]
        if len(sequence) == 2:
            return [events.Key(f"alt+{_ALT_NAMES.get(sequence[1], sequence[1])}", None)]
        if sequence.startswith("\x1b]"):
            parts = re.findall("[:/]([0-9a-fA-F]{2})", sequence)[:3]  # the high byte of each
            return [Background(ColorTriplet(*bytes.fromhex("".join(parts))))] if len(parts) == 3 else []
        if committed := _COMMITTED_TEXT.fullmatch(sequence):
            characters = [chr(int(code)) for code in committed[1].split(":") if code]
            return [events.Key(character, character) for character in characters]
        if keys := _ALTERNATE_KEYS.fullmatch(sequence):  # Ctrl-C is Ctrl-C on a Cyrillic keyboard too
            sequence = f"\x1b[{keys[2] if keys[2] and int(keys[1]) > 127 else keys[1]}{keys[3]}"
        if found := list(self._parser.feed(sequence)):
            return found
        self._parser = XTermParser()  # it is still waiting for the end of a sequence that it does not know
        return []

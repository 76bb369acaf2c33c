"""The terminal's input as Textual events.

Textual's parser reads mouse reports and rare terminals' keys. Given the raw stream it would also type out
sequences that it does not know and lose parts of a paste, so it gets one sequence at a time.
"""

import codecs
import os
import re
import time
from collections.abc import Iterator

from rich.color_triplet import ColorTriplet
from textual import events
from textual._xterm_parser import XTermParser
from textual.message import Message

from pi_cli.tui.key_codes import decode, decode_pasted

ESCAPE, PASTE_START, PASTE_END = "\x1b", "\x1b[200~", "\x1b[201~"
_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\]11;[\w:/#]*(?:\a|\x1b\\)|O[@-~]|[\x01-\x1a -NP-Z\\-\x7f])|.", re.DOTALL
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|\]1{0,2}|\]11;[\w:/#]*\x1b?|O)?\Z")
_ONLY_TEXT = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+")
ESCAPE_SECONDS = 0.04
LOST_PASTE_END_SECONDS = 1
BURST_GAP_SECONDS = 0.05  # between the pieces of one paste
BURST_CHARACTERS = 1000  # a piece this long is pasted, even without a line end


class Burst(events.Paste):
    """Several lines that came at once, as from a paste without brackets. They may also be typed ahead."""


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
        self._burst_until = 0.0

    @property
    def patience(self) -> float | None:
        """The seconds of silence after which to `settle`, if the input so far leaves something open."""
        if self._paste is not None:
            return LOST_PASTE_END_SECONDS
        given = os.environ.get("PI_TUI_ESC_TIMEOUT", "")
        return None if self._held != ESCAPE else int(given) / 1000 if given.isdecimal() else ESCAPE_SECONDS

    def settle(self) -> Iterator[Message]:
        """A lone Esc is the key, and a paste whose end marker never came is over."""
        if self._paste is not None:
            pasted, self._paste, self._held = "".join(self._paste), None, ""
            yield events.Paste(decode_pasted(pasted))
        elif self._held == ESCAPE:
            self._held = ""
            yield events.Key("escape", None)

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._held = self._held + self._decode(data), ""
        if unfinished := _UNFINISHED.search(text, max(0, text.rfind(ESCAPE, 0, -1))):
            text, self._held = text[: unfinished.start()], unfinished[0]
        if self._paste is None and self._is_burst(text):
            yield Burst(text)
            return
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
                    yield events.Paste(decode_pasted("".join(self._paste)))
                    self._paste = None

    def _is_burst(self, text: str) -> bool:
        now = time.monotonic()
        is_long = len(text) >= BURST_CHARACTERS
        begins = is_long or "\r" in text.rstrip("\r\n")
        is_burst = bool((begins or now < self._burst_until) and _ONLY_TEXT.fullmatch(text))
        if is_burst and is_long:  # only a long paste comes in pieces
            self._burst_until = now + BURST_GAP_SECONDS
        return is_burst

    def _events(self, sequence: str) -> list[Message]:
        if sequence.startswith("\x1b]") and len(sequence) > 2:
            parts = re.findall("[:/]([0-9a-fA-F]{2})", sequence)[:3]  # the high byte of each
            return [Background(ColorTriplet(*bytes.fromhex("".join(parts))))] if len(parts) == 3 else []
        if (keys := decode(sequence)) is not None:
            return [events.Key(name, character) for name, character in keys]
        if sequence.endswith("u"):  # a kitty key that is malformed
            return []
        if found := list(self._parser.feed(sequence)):
            return found
        self._parser = XTermParser()  # it is still waiting for the end of a sequence that it does not know
        return []

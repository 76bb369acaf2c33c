"""A command's output: its head and tail in memory, and the whole in a capped file once it is long."""

import os
import tempfile
import time
from codecs import getincrementaldecoder
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pi_core.system.control_codes import last_redraw, strip_control_codes
from pi_core.tools.failure_lines import failure_lines
from pi_core.tools.limits import COMMAND_BYTES, CUT, MAX_LINES, first_lines

KEPT_BYTES = 256 * 1024
MAX_SPILL_BYTES = 32 * 1024 * 1024
SPILL_LIFE_SECONDS = 24 * 3600
PREVIEW_BYTES = 2048
LONGEST_SECRET_BYTES = 8192
HEAD_BYTES = COMMAND_BYTES + LONGEST_SECRET_BYTES
GAP_BYTES = 100  # for pi's own lines between head and tail


def _plain_lines(data: bytes | bytearray, final: bool) -> list[str]:
    """Without control codes, and with only the last state of a line that redraws itself."""
    text = strip_control_codes(getincrementaldecoder("utf-8")("replace").decode(data, final))
    if not final and text[-1:].strip():
        text += CUT
    return [last_redraw(line) for line in text.removesuffix("\n").split("\n")]


def _head(lines: list[str], budget: int) -> str:
    """Whole lines, unless not even the first one with text on it fits."""
    text = "\n".join(first_lines(lines, budget))
    if text.strip():
        return text
    data, room = "\n".join(lines[:MAX_LINES]).encode(), budget - len(CUT.encode())
    start = data[:room].decode(errors="ignore")
    return start + CUT if len(data) > room else start


def _tail(lines: list[str], budget: int) -> str:
    """Whole lines, unless not even the last one with text on it fits."""
    text = "\n".join(reversed(first_lines(lines[::-1], budget)))
    if text.strip():
        return text
    data, room = "\n".join(lines[-MAX_LINES:]).encode(), budget - len(CUT.encode())
    end = data[-room:].decode(errors="ignore")
    return CUT + end if len(data) > room else end


def _ends(first: list[str], last: list[str], count: int, budget: int) -> tuple[str, int, str]:
    """The head of `count` lines, how many lie between, and the tail."""
    start = _head(first[: MAX_LINES // 3], budget // 3)
    end = _tail(last[-MAX_LINES * 2 // 3 + 2 :], max(budget - len(start.encode()) - GAP_BYTES, budget // 3))
    return start, count - start.count("\n") - end.count("\n") - 2, end


def _new_spill_file() -> Path:
    for old in Path(tempfile.gettempdir()).glob("pi-output-*.log"):
        with suppress(OSError):
            if time.time() - old.lstat().st_mtime > SPILL_LIFE_SECONDS:
                old.unlink()
    descriptor, name = tempfile.mkstemp(".log", "pi-output-")
    os.close(descriptor)
    return Path(name)


class Output:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.size = 0
        self._mask = mask
        self._newlines = 0
        self._kept = bytearray()
        self._head = bytearray()  # of what the next `take` gives
        self._lines_taken = 0
        self._taken = 0  # the size at the last `take`
        self._resume = 0  # where the next `take` begins
        self._spill: Path | None = None
        self._spill_problem = ""

    @property
    def lines(self) -> int:
        has_open_line = self.size > 0 and not self._kept.endswith(b"\n")
        return self._newlines + 1 if has_open_line else self._newlines

    @property
    def saved_path(self) -> str | None:
        return str(self._spill) if self._spill and not self._spill_problem else None

    def add(self, chunk: bytes) -> None:
        if self._spill or self.size + len(chunk) > KEPT_BYTES:
            self._save(chunk)
        self.size += len(chunk)
        self._newlines += chunk.count(b"\n")
        self._head += chunk[: HEAD_BYTES - len(self._head)]
        self._kept += chunk
        del self._kept[:-KEPT_BYTES]

    def preview(self) -> str:
        data = self._kept[-4 * PREVIEW_BYTES :]
        if len(data) < self.size:
            data[:0] = CUT.encode()
        return _tail(_plain_lines(data, final=False), PREVIEW_BYTES)

    def recent(self, budget: int, *, final: bool) -> str:
        """Its masked end, whether or not that has been taken."""
        data = self._kept[-(budget + LONGEST_SECRET_BYTES) :]
        if len(data) < self.size:
            data[:0] = CUT.encode()
        return _tail(self._mask("\n".join(_plain_lines(data, final))).split("\n"), budget)

    def holds(self, texts: list[str], start: int) -> bool:
        """Whether the model would find one of `texts` in what is still kept from the byte `start` on."""
        data = self._kept[max(len(self._kept) - (self.size - start), 0) :]
        shown = self._mask("\n".join(_plain_lines(data, final=True)) + "\n" * data.endswith(b"\n"))
        return any(text in shown for text in texts)

    def take(self, budget: int, *, final: bool, seek_failures: bool = False) -> tuple[str, str]:
        """What is new since the last call, and a note if that had to be cut.

        An unfinished line comes again once it has grown, so that no character, code or secret is split.
        """
        if self.size == self._taken:
            return "", ""
        unread = self.size - self._resume
        data = self._kept[-unread:]
        head, unread_lines = self._head, self.lines - self._lines_taken
        open_line = data.rpartition(b"\n")[2]
        self._taken, self._resume = self.size, self.size - len(open_line)
        self._head, self._lines_taken = open_line[:HEAD_BYTES], self._newlines
        is_headless = unread > len(data)
        lines = _plain_lines(CUT.encode() + data if is_headless else data, final)
        if not is_headless and len(first_lines(lines, budget)) == len(lines):
            return "\n".join(lines), ""
        # Masked before it is cut, since a secret may span lines.
        first = self._mask("\n".join(_plain_lines(head, final and len(head) == unread))).split("\n")
        last = lines[1:] if is_headless and len(lines) > 1 else lines
        text = self._with_failures(first, last, unread_lines, budget) if seek_failures else None
        if text is None:
            start, left_out, end = _ends(first, last, unread_lines, budget)
            gap = f"[{CUT} {left_out:,} lines left out {CUT}]" if left_out > 1 else f"[{CUT}]"
            text = f"{start}\n{gap}\n{end}"
        self._save(b"")
        part = f"Its first {MAX_SPILL_BYTES >> 20} MB are" if self.size > MAX_SPILL_BYTES else "All of it is"
        where = self._spill_problem or f"{part} in {self._spill}"
        note = f"[The output's middle is left out (it ends at line {self.lines}, byte {self.size}). {where}]"
        return text, note

    def _with_failures(self, first: list[str], last: list[str], count: int, budget: int) -> str | None:
        """A shorter head and tail, and between them the failures that they miss, if there are any."""
        share = budget // 4
        start, left_out, end = _ends(first, last, count, budget - share)
        middle = last[: -end.count("\n") - 1][-left_out:] if left_out > 0 else []
        if not (failures := failure_lines(self._mask("\n".join(middle)).split("\n"), share)):
            return None
        gap = f"[{CUT} {left_out:,} lines left out, but for these that look like failures {CUT}]"
        return "\n".join([start, gap, *failures, f"[{CUT}]", end])

    def _save(self, chunk: bytes) -> None:
        if self._spill_problem or self.size >= MAX_SPILL_BYTES:
            return
        try:
            if not self._spill:
                self._spill = _new_spill_file()
                chunk = bytes(self._kept) + chunk
            # Never created anew: only the first file is known to be ours and private.
            with open(os.open(self._spill, os.O_RDWR | os.O_NOFOLLOW), "r+b") as file:
                # The end is masked again with the chunk, since a secret may lie across the two.
                start = file.seek(max(file.seek(0, os.SEEK_END) - LONGEST_SECRET_BYTES, 0))
                text = self._mask((file.read() + chunk).decode(errors="surrogateescape"))
                file.seek(start)
                file.write(text.encode(errors="surrogateescape")[: MAX_SPILL_BYTES - start])
                file.truncate()
        except OSError as error:
            self._spill_problem = f"The rest could not be saved: {error.strerror}. Ask for less output."

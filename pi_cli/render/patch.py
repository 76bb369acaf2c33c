"""Reads unified diffs."""

import re
from typing import Literal

from msgspec import Struct


class DiffLine(Struct):
    sign: Literal["+", "-", " ", "gap", "note"]
    text: str = ""
    number: int = 0


class FileDiff(Struct):
    path: str
    lines: list[DiffLine]

    @property
    def counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        signs = [line.sign for line in self.lines]
        return signs.count("+"), signs.count("-")


def parse_patch(patch: str) -> list[FileDiff]:
    """A `gap` parts two hunks. Other lines, such as "Binary files differ", are kept as notes."""
    files = [FileDiff("", [])]
    old = new = old_end = new_end = 0
    for raw in patch.removesuffix("\n").split("\n") if patch else ():
        line, lines = raw.removesuffix("\r"), files[-1].lines
        sign = line[:1] or " "
        if (old < old_end or new < new_end) and sign in "+- ":
            lines.append(DiffLine(_SIGNS[sign], raw[1:], old if sign == "-" else new))
            if sign != "+":
                old += 1
            if sign != "-":
                new += 1
        elif hunk := re.match(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@", line):
            old, old_size, new, new_size = map(int, hunk.groups("1"))
            old_end, new_end = old + old_size, new + new_size
            if lines:
                lines.append(DiffLine("gap"))
        elif line.startswith("--- "):
            files.append(FileDiff(_path(line), []))
        elif line.startswith("+++ "):
            files[-1].path = _name(files[-1].path, _path(line))
        elif line.startswith("Binary files "):
            files.append(FileDiff("", [DiffLine("note", line)]))
        elif not line.startswith(_BOOKKEEPING):
            lines.append(DiffLine("note", line.removeprefix("\\ ")))
    return [file for file in files if file.lines or file.path]


_SIGNS: dict[str, Literal["+", "-", " "]] = {"+": "+", "-": "-", " ": " "}
_BOOKKEEPING = ("diff ", "index ", "Index: ", "===", "new file ", "deleted file ", "\\ No newline")


def _path(header: str) -> str:
    return header[4:].partition("\t")[0]


def _name(old: str, new: str) -> str:
    """Git marks the two sides with `a/` and `b/`."""
    return new if old == new else old.removeprefix("a/") if new == "/dev/null" else new.removeprefix("b/")

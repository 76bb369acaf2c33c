"""Reads unified diffs."""

import re
from collections import defaultdict
from itertools import groupby
from typing import Literal

from msgspec import Struct


class DiffLine(Struct):
    sign: Literal["+", "-", " ", "gap", "note"]
    text: str = ""
    number: int = 0
    ending: str = ""  # in words, where it is all that sets the line apart from its other version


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
    unended: set[int] = set()  # the identities of lines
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
        elif line.startswith("\\ No newline"):
            unended.update(map(id, lines[-1:]))
        elif not line.startswith(_BOOKKEEPING):
            lines.append(DiffLine("note", line.removeprefix("\\ ")))
    for file in files if unended or "\r" in patch else ():
        _name_changed_endings(file.lines, unended)
    return [file for file in files if file.lines or file.path]


def _name_changed_endings(lines: list[DiffLine], unended: set[int]) -> None:
    def ending(line: DiffLine) -> str:
        return "no line end" if id(line) in unended else "CRLF" if line.text.endswith("\r") else "LF"

    for is_change, run in groupby(lines, lambda line: line.sign in ("+", "-")):
        versions: defaultdict[str, list[DiffLine]] = defaultdict(list)
        for line in run if is_change else ():
            versions[line.text.removesuffix("\r")].append(line)
        for alike in versions.values():
            if len({line.sign for line in alike}) > 1 and len(set(map(ending, alike))) > 1:
                for line in alike:
                    line.ending = ending(line)


_SIGNS: dict[str, Literal["+", "-", " "]] = {"+": "+", "-": "-", " ": " "}
_BOOKKEEPING = ("diff ", "index ", "Index: ", "===", "new file ", "deleted file ")


def _path(header: str) -> str:
    return header[4:].partition("\t")[0]


def _name(old: str, new: str) -> str:
    """Git marks the two sides with `a/` and `b/`."""
    return new if old == new else old.removeprefix("a/") if new == "/dev/null" else new.removeprefix("b/")

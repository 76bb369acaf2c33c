"""Changes to review: each file's two sides, and the hunks between them."""

import re
from io import BytesIO
from itertools import groupby
from typing import Literal

from msgspec import Struct

from pi_core.tools.diff import unified_diff
from pi_core.undo.states import FileState, show

DiffScope = Literal["prompt", "session", "tree", "branch"]
MAX_SHOWN_BYTES = 4 << 20
_HUNK = re.compile(r"^@@ -(\d+),(\d+) \+(\d+),(\d+) @@\n(?:[^@].*\n)*", re.MULTILINE)


class DiffHunk(Struct):
    patch: str  # from its `@@` line on
    old_lines: tuple[int, int]  # where they start and end, counting from 0
    new_lines: tuple[int, int]

    def split(self) -> "list[DiffHunk]":
        """Each unbroken run of changed lines as a hunk of its own, without context."""
        lines = [line for line in self.patch.split("\n")[1:-1] if not line.startswith("\\")]
        old, new = self.old_lines[0], self.new_lines[0]
        parts: list[DiffHunk] = []
        for is_change, group in groupby(lines, lambda line: line.startswith(("+", "-"))):
            run = list(group)
            old_span = old, old + sum(not line.startswith("+") for line in run)
            new_span = new, new + sum(not line.startswith("-") for line in run)
            if is_change:
                header = f"@@ -{_range(*old_span)} +{_range(*new_span)} @@"
                parts.append(DiffHunk("\n".join([header, *run, ""]), old_span, new_span))
            old, new = old_span[1], new_span[1]
        return parts


class ChangedFile(Struct):
    name: bytes  # from the project's root, else absolute
    old: FileState | None
    new: FileState | None  # what was on disk when the comparison was made
    old_content: bytes | None  # `None` if it is not at hand
    hunks: list[DiffHunk]
    note: str = ""  # what the hunks cannot show
    has_other_edits: bool = False  # made by someone else, and not to be told apart from pi's

    @property
    def path(self) -> str:
        return show(self.name)

    @property
    def counts(self) -> tuple[int, int]:
        """Lines added and removed."""
        patches = [hunk.patch for hunk in self.hunks]
        return sum(patch.count("\n+") for patch in patches), sum(patch.count("\n-") for patch in patches)

    @property
    def patch(self) -> str:
        old, new = (
            f"a/{self.path}" if self.old else "/dev/null",
            f"b/{self.path}" if self.new else "/dev/null",
        )
        note = f"{self.note}\n" if self.note else ""
        return f"--- {old}\n+++ {new}\n{note}{''.join(hunk.patch for hunk in self.hunks)}"


class ChangeSet(Struct):
    title: str  # such as "branch against main"
    files: list[ChangedFile]


def is_text(content: bytes) -> bool:
    return len(content) <= MAX_SHOWN_BYTES and b"\0" not in content


def lines_of(content: bytes) -> list[bytes]:
    """With their ends. Only LF ends a line, as in a patch."""
    return BytesIO(content).readlines()


def compare_file(
    name: bytes, old: FileState | None, new: FileState | None, before: bytes | None, after: bytes | None
) -> ChangedFile | None:
    """`None` if the two sides are the same. A content is `None` if it is too large or has been lost."""
    file = ChangedFile(name, old, new, before, [])
    if old and new and old.mode != new.mode:
        file.note = f"Mode {old.mode:o} became {new.mode:o}"
    if old and new and (old.blob == new.blob or (before is not None and before == after)):
        return file if file.note else None
    if before is None or after is None or not (is_text(before) and is_text(after)):
        file.note = "Binary or large file: not shown"
        return file
    # Latin-1 keeps apart the bytes that are not UTF-8.
    patch = unified_diff(before.decode("latin-1"), after.decode("latin-1"), "")
    file.hunks = [
        DiffHunk(show(found[0].encode("latin-1")), _span(found[1], found[2]), _span(found[3], found[4]))
        for found in _HUNK.finditer(patch)
    ]
    if not file.hunks:
        file.note = "Empty file"
    return file


def _span(first: str, count: str) -> tuple[int, int]:
    start = int(first) - 1 if int(count) else int(first)
    return start, start + int(count)


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def without_hunk(before: bytes, after: bytes, hunk: DiffHunk) -> bytes:
    lines = lines_of(after)
    lines[slice(*hunk.new_lines)] = lines_of(before)[slice(*hunk.old_lines)]
    return b"".join(lines)

"""Line diffs that stay quick on very large files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pi_core.agent.result import ChangeDetails
from pi_core.system.imports import importing

CONTEXT = 3
MAX_COMPARISONS = 50_000_000  # the exact method takes a bit of memory for each pair of lines
MAX_PROBES = 1000
MAX_PATCH_CHARS = 256 * 1024


class LineChange(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def changes(old: list[str], new: list[str]) -> list[LineChange]:
    return list(_changes_within(old, new, LineChange(0, len(old), 0, len(new))))


def _changes_within(old: list[str], new: list[str], area: LineChange) -> Iterator[LineChange]:
    start, end, new_start, new_end = area
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end, new_end = end - 1, new_end - 1
    left, right = old[start:end], new[new_start:new_end]
    if len(left) * len(right) > MAX_COMPARISONS:
        i, j = _split_point(left, right)
        yield from _changes_within(old, new, LineChange(start, start + i, new_start, new_start + j))
        yield from _changes_within(old, new, LineChange(start + i, end, new_start + j, new_end))
    elif not set(left).isdisjoint(right):
        with importing("rapidfuzz.distance"):
            from rapidfuzz.distance import Indel

        i = j = 0
        for block in Indel.opcodes(left, right).as_matching_blocks():
            if (i, j) != (block.a, block.b):
                yield LineChange(start + i, start + block.a, new_start + j, new_start + block.b)
            i, j = block.a + block.size, block.b + block.size
    elif left or right:
        yield LineChange(start, end, new_start, new_end)


def _split_point(left: list[str], right: list[str]) -> tuple[int, int]:
    """A line near the middle that each side has once, or else the two middles."""
    rows = range(len(left) // 2 or 1, len(left) * 3 // 4, len(left) // 4 // MAX_PROBES + 1)
    probes = {left[row] for row in rows}
    # Counted in Python, where the event loop gets its turns: one long call in C would hold it up.
    in_left, in_right = (Counter(line for line in side if line in probes) for side in (left, right))
    for row in rows:
        if in_left[left[row]] == 1 == in_right[left[row]]:
            return row, right.index(left[row])
    return len(left) // 2, len(right) // 2


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [*whole, f"{rest}\n\\ No newline at end of file"] if rest else whole


def _hunk(old: list[str], new: list[str], group: list[LineChange]) -> list[str]:
    def span(start: int, count: int) -> str:
        return f"{start + 1 if count else start},{count}"

    first, last = group[0], group[-1]
    start, end = max(first.start - CONTEXT, 0), min(last.end + CONTEXT, len(old))
    new_start, new_end = first.new_start - (first.start - start), last.new_end + (end - last.end)
    lines = [f"@@ -{span(start, end - start)} +{span(new_start, new_end - new_start)} @@"]
    for change in group:
        lines += [f" {line}" for line in old[start : change.start]]
        lines += [f"-{line}" for line in old[change.start : change.end]]
        lines += [f"+{line}" for line in new[change.new_start : change.new_end]]
        start = change.end
    return lines + [f" {line}" for line in old[start:end]]


def _patch(old: list[str], new: list[str], found: list[LineChange], path: str | Path) -> str:
    groups: list[list[LineChange]] = []
    for change in found:
        if not groups or change.start - groups[-1][-1].end > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(change)
    lines = [line for group in groups for line in _hunk(old, new, group)]
    return "\n".join([f"--- {path}", f"+++ {path}", *lines, ""]) if lines else ""


def unified_diff(before: str, after: str, path: str | Path) -> str:
    """Empty if nothing changed."""
    old, new = _lines(before), _lines(after)
    return _patch(old, new, changes(old, new), path)


def change_details(before: bytes, after: bytes, path: str) -> ChangeDetails:
    """What front ends show of a changed file. A huge patch is cut; the counts are always whole."""
    old, new = _lines(before.decode(errors="replace")), _lines(after.decode(errors="replace"))
    found = changes(old, new)
    patch = _patch(old, new, found, path)
    if len(patch) > MAX_PATCH_CHARS:
        patch = patch[: patch.rfind("\n", 0, MAX_PATCH_CHARS) + 1] + "\\ The rest of the diff is left out\n"
    added = sum(change.new_end - change.new_start for change in found)
    return ChangeDetails(patch, path, added, removed=len(old) + added - len(new))

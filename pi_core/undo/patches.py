"""The lines of changes that have one side on disk and the other in the store."""

from collections.abc import Iterator
from itertools import islice

from pi_core.tools.diff import change_details, unified_diff
from pi_core.undo.objects import Objects
from pi_core.undo.present import Present
from pi_core.undo.restoring import BATCH_FILES
from pi_core.undo.states import Changes, show

MAX_DIFF_BYTES = 2 << 20
MAX_DIFF_FILES = 1000
NOT_SHOWN = "--- a/{0}\n+++ b/{0}\nBinary or large file: not shown\n"


def patch(present: Present, objects: Objects, changes: Changes, *, from_disk: bool) -> str:
    """With `from_disk`, the side on disk is the one before. Past the limits, files are only named."""
    saved = _saved_blobs(changes, from_disk)
    patches, room = {path: NOT_SHOWN.format(show(path)) for path in saved}, MAX_DIFF_BYTES
    for path, here, there in _texts(present, objects, dict(islice(saved.items(), MAX_DIFF_FILES))):
        if len(here) + len(there) <= room:
            old, new = (here, there) if from_disk else (there, here)
            patches[path] = unified_diff(show(old), show(new), show(path))
            room -= len(patches[path])
    return "".join(patches.values())


def line_counts(present: Present, objects: Objects, changes: Changes) -> dict[bytes, tuple[int, int]]:
    """The lines added and removed on the way to what is on disk, however many files there are."""
    texts = _texts(present, objects, _saved_blobs(changes, from_disk=False))
    return {path: _added_and_removed(there, here) for path, here, there in texts}


def _added_and_removed(old: bytes, new: bytes) -> tuple[int, int]:
    if old and new:
        details = change_details(old, new, "")
        return details.added or 0, details.removed or 0
    return _count_lines(new), _count_lines(old)


def _count_lines(text: bytes) -> int:
    return text.count(b"\n") + bool(text and not text.endswith(b"\n"))


def _saved_blobs(changes: Changes, from_disk: bool) -> dict[bytes, bytes]:
    """For each path whose content changes, the side that is in the store."""
    saved = {}
    for path, change in changes.items():
        before, after = (side.blob if side else b"" for side in (change.before, change.after))
        if before != after:
            saved[path] = after if from_disk else before
    return saved


def _texts(
    present: Present, objects: Objects, saved: dict[bytes, bytes]
) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each path, its content on disk and its saved content. Binary and very large files are left out."""
    waiting = iter(saved.items())
    while batch := dict(islice(waiting, BATCH_FILES)):
        stored = objects.load(filter(None, batch.values())) | {b"": b""}
        for path, blob in batch.items():
            here, there = present.small_content(path), stored.get(blob)
            if here is None or there is None or len(here) + len(there) > MAX_DIFF_BYTES:
                continue
            if b"\0" not in here and b"\0" not in there:
                yield path, here, there

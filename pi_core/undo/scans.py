"""Finds a call's changes by a snapshot before it and a look afterwards, whoever made them."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pi_core.undo.git_state import Repository, is_key
from pi_core.undo.objects import Objects
from pi_core.undo.outcome import Before, Comparison
from pi_core.undo.snapshot import Scan, Snapshot
from pi_core.undo.states import Changes, folders_above, is_file, same, show, status_of
from pi_core.undo.steps import GitSaved, Settled, Step

LONG_CALL_NS = 10 * 10**9


class CallRecord(Struct):
    """A call under way. Its file stays locked while pi lives, and its time says when pi last did."""

    step: Step
    before: Snapshot
    base: str = ""  # the file of the snapshot that `before` is a newer part of


class ScanComparer:
    def __init__(self, root: bytes, objects: Objects) -> None:
        self._root, self._objects = root, objects

    def _full(self, path: bytes) -> bytes:
        return os.path.join(self._root, path)

    def compare(
        self,
        before: Snapshot,
        concurrent: Changes,
        is_foreign: Callable[[bytes], bool],
        pushed: bool = False,
        dissolved: Collection[bytes] = (),
    ) -> Settled:
        """`before` may be just the part that can differ. `concurrent` is what other pis changed meanwhile."""
        notes: list[str] = []
        paths = before.only or list(self._differing(before, notes))
        theirs = {path: change for path, change in concurrent.items() if not is_key(path)}
        old = {path: before.entries.get(path) for path in paths if not is_foreign(self._full(path))}
        old |= {
            path: theirs[path].after
            for path in old.keys() & theirs.keys()
            if same(old[path], theirs[path].before)
        }
        touched = {folder for path in old for folder in folders_above(path)}
        saved = [
            each for each in before.git if each.folder in touched and self._full(each.folder) not in dissolved
        ]
        state = Before(
            {self._full(path): entry for path, entry in old.items()},
            {(self._full(each.folder), each.part): each.listing for each in saved},
            repositories={self._full(each.folder) for each in saved},
            dissolved={*dissolved, *(self._full(each.folder) for each in saved if self._was_replaced(each))},
        )
        changes = Comparison(self._root, self._objects, state, is_foreign).changes(pushed)
        return Settled(
            {key: each for key, each in changes.items() if not (is_key(key) and key in concurrent)},
            notes,
            is_partial=True,
        )

    def _was_replaced(self, saved: GitSaved) -> bool:
        """Whether another repository now stands in its place."""
        with suppress(OSError):
            repository = Repository(self._full(saved.folder), Path(os.fsdecode(self._root)))
            return saved.part == "refs" and repository.lacks_objects(dict(saved.listing))
        return False

    def _differing(self, before: Snapshot, notes: list[str]) -> Iterator[bytes]:
        """Those that undo can safely take back. The others become notes."""
        after = Scan(self._root, before.others, before.entries, before.tops).glanced()
        vanished = [path for path in before.unsaved if not os.path.lexists(self._full(path))]
        for path, stamp in before.unsaved.items():
            if path in vanished or (stamp and after.unsaved.get(path) != stamp):
                notes.append(f"{show(path)} changed, but was too large for undo.")
        if b".git/objects" in before.built and not os.path.lexists(self._full(b".git/objects")):
            notes.append(".git was moved or deleted, and undo does not bring back its history.")
            vanished.append(b".git")
        is_different = False
        for path in {*before.entries, *after.entries, *after.unsaved}:
            old, new = before.entries.get(path), after.entries.get(path)
            if (old == new and path not in after.unsaved) or not (old or before.covers(path)):
                continue
            if old is None and vanished and self._is_older(path, before):
                notes.append("Files moved from a place that undo does not cover stay where they are.")
            elif old is None or is_file(old) or new or after.covers(path):
                is_different = True
                yield path
        if is_different and after.settled - before.settled > LONG_CALL_NS:
            notes.append("A command ran for a while. Any file that you saved meanwhile is in this list too.")

    def _is_older(self, path: bytes, before: Snapshot) -> bool:
        status = status_of(self._full(path))
        return status is not None and status.st_mtime_ns < before.settled

"""A project's snapshot, kept up to date during one prompt by looking only where something has happened."""

import os
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pi_core.system.inotify import FolderWatch
from pi_core.undo.git_state import Part, Repository
from pi_core.undo.journal import Journal, load, store
from pi_core.undo.outcome import is_repository
from pi_core.undo.scans import CallRecord
from pi_core.undo.snapshot import Scan, Snapshot
from pi_core.undo.states import FileState, folders_above, relative, status_of
from pi_core.undo.steps import GitSaved, Step

PARTS: tuple[Part, ...] = ("refs", "index")
MAX_NEWER_ENTRIES = 2000


class Mirror:
    """For one call at a time. Where the system reports no changes, each look takes in the whole project."""

    def __init__(self, journal: Journal, others: list[bytes]) -> None:
        self._journal, self._root, self.others = journal, journal.root, others
        self._watch: FolderWatch | None = None
        self._stale: set[bytes] = set()
        self._twins: set[int] = set()  # the inodes that have several names
        self._base: Path | None = None
        self.snapshot = Snapshot(0)
        self._newer = Snapshot(0)  # than the one in the file `_base`

    def refresh(self) -> None:
        tops, objects = self._stale_paths(), self._journal.objects
        if self._watch is None or tops is None:
            return self._start_again()
        part = Scan(self._root, self.others, self.snapshot.entries, tops, self._watch.add).saved(objects)
        self._stale = set()
        repositories = {each.folder for each in self.snapshot.git}
        touches_git = any(path.endswith(b"/HEAD") for path in part.entries) or any(
            not repositories.isdisjoint((top, *folders_above(top))) for top in tops
        )
        self.snapshot.absorb(part)
        self._newer.absorb(part)
        self._newer.tops = list({*tops, *(self._newer.tops or ())})
        if touches_git or len(self._newer.tops) + len(self._newer.entries) > MAX_NEWER_ENTRIES:
            self._store_base(rereads_git=touches_git)
        return None

    def _start_again(self) -> None:
        known = self.snapshot.entries or load(self._journal.folder / "known", dict[bytes, FileState]) or {}
        self._close_watch()
        self._watch, self._stale, earlier = FolderWatch(), set(), self.snapshot
        self.snapshot = Scan(self._root, self.others, known, None, self._watch.add).saved(
            self._journal.objects
        )
        self.snapshot.git = earlier.git
        names = Counter(entry.inode for entry in self.snapshot.entries.values())
        self._twins = {inode for inode, count in names.items() if inode and count > 1}
        if self.snapshot.entries != known:
            store(self._journal.folder / "known", self.snapshot.entries)
        self._store_base(rereads_git=not earlier.git or _git_files(earlier) != _git_files(self.snapshot))

    def _store_base(self, rereads_git: bool) -> None:
        if rereads_git:
            self.snapshot.git = list(self._read_git())
        self._drop_base()
        self._base = self._journal.folder / f"{time.time_ns()}.base"
        store(self._base, self.snapshot)
        self._newer = Snapshot(self.snapshot.settled, tops=[])

    def _read_git(self) -> Iterator[GitSaved]:
        for folder in [os.path.dirname(path) for path in self.snapshot.entries if path.endswith(b"/HEAD")]:
            full = os.path.join(self._root, folder)
            for part in PARTS if is_repository(full) else ():
                with suppress(OSError):
                    yield GitSaved(folder, part, Repository(full, Path(os.fsdecode(self._root))).read(part))

    def record(self, step: Step) -> CallRecord:
        """From which another pi can go on if this one is killed."""
        assert self._base
        return CallRecord(step, self._newer, self._base.name)

    def changeable(self) -> Snapshot:
        """As much of the snapshot as may be out of date."""
        tops = self._stale_paths()
        return self.snapshot if tops is None else self.snapshot.part(tops)

    def _stale_paths(self) -> list[bytes] | None:
        """The outermost ones. `None` if any may be."""
        changed = self._watch.changed() if self._watch else None
        if changed is None:
            return None
        snapshot, inodes = self.snapshot, set[int]()
        for full in changed:
            path = relative(full, self._root)
            left_out = [
                each for each in folders_above(path) if each in snapshot.built or each in snapshot.unsaved
            ]
            self._stale.add(left_out[-1] if left_out else path)
            # A file's other names change with it, unreported.
            with suppress(OSError):
                if (status := status_of(full)) and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
                    inodes.add(status.st_ino)
            if (entry := snapshot.entries.get(path)) and entry.inode in self._twins:
                inodes.add(entry.inode)
        if inodes:
            self._twins |= inodes
            self._stale.update(path for path, entry in snapshot.entries.items() if entry.inode in inodes)
        return [path for path in self._stale if self._stale.isdisjoint(folders_above(path))]

    def _close_watch(self) -> None:
        if self._watch:
            self._watch.close()

    def _drop_base(self) -> None:
        if self._base:
            self._base.unlink(missing_ok=True)

    def close(self) -> None:
        self._close_watch()
        if not any(self._journal.folder.glob("*.call")):  # one that could not be settled needs it
            self._drop_base()


def _git_files(snapshot: Snapshot) -> dict[bytes, bytes]:
    folders = tuple({each.folder + b"/" for each in snapshot.git})
    return {
        path: entry.blob
        for path, entry in snapshot.entries.items()
        if path.startswith(folders) or path.endswith(b"/HEAD")
    }

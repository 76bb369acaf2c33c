"""The state of all a project's files at one moment, for calls whose changes pi cannot watch."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field

from pi_core.undo.objects import LARGE_BYTES, Objects, blob_id
from pi_core.undo.rebuildable import Rebuildable
from pi_core.undo.states import UNKNOWN, FileState, folders_above, read, stamp_of
from pi_core.undo.steps import GitSaved

MAX_FILE_BYTES = 100 << 20
MAX_FOLDER_ENTRIES = 25_000
MAX_TOTAL_BYTES = 1 << 30
MAX_FILES = 100_000
CLOCK_TICK_NS = 20_000_000


class Snapshot(Struct):
    settled: int  # a file with an earlier time was last written before the snapshot
    entries: dict[bytes, FileState] = field(default_factory=dict)  # relative to the project, else absolute
    only: list[bytes] | None = None  # the paths that were looked at; `None` for the whole project
    built: set[bytes] = field(default_factory=set)  # build output and git's objects, which are left out
    unsaved: dict[bytes, int] = field(default_factory=dict)  # too large or unreadable, with their stamps
    others: list[bytes] = field(default_factory=list)  # folders that were looked at beside the root
    git: list[GitSaved] = field(default_factory=list)

    @property
    def taken(self) -> int:
        return self.settled + CLOCK_TICK_NS

    def covers(self, path: bytes) -> bool:
        """Whether a missing entry means that there was no such file."""
        return not any(each in self.built or each in self.unsaved for each in (path, *folders_above(path)))


class Scan:
    """Takes one snapshot, nearest files first. Only those that differ from the `known` ones are read."""

    def __init__(self, root: bytes, others: Sequence[bytes], known: dict[bytes, FileState]) -> None:
        self._root = root
        self._known = known
        self._rebuildable = Rebuildable(Path(os.fsdecode(root)))
        self._unread: list[tuple[bytes, os.stat_result]] = []
        self._bytes = 0
        self._snapshot = Snapshot(time.time_ns() - CLOCK_TICK_NS, others=list(others))

    def saved(self, objects: Objects) -> Snapshot:
        self._walk()
        objects.save_all(self._new_contents(objects))
        return self._snapshot

    def glanced(self) -> Snapshot:
        """Nothing is read, so a file that may differ from the known one is `UNKNOWN`."""
        self._walk()
        self._snapshot.entries |= {path: UNKNOWN for path, _ in self._unread}
        return self._snapshot

    def _walk(self) -> None:
        folders = [b"", *self._snapshot.others]
        for folder in folders:
            try:
                folders += self._list(folder)
            except OSError:
                self._snapshot.unsaved[folder] = 0

    def _list(self, folder: bytes) -> Iterator[bytes]:
        """Add what is in the folder, and yield the folders to go on with."""
        snapshot, prefix = self._snapshot, folder + b"/" if folder else b""
        full = os.path.join(self._root, folder)
        with os.scandir(full) as listing:
            items = list(listing)
        is_top = not folder or folder in snapshot.others
        if not is_top and (
            self._is_own_history(folder) or self._rebuildable.is_folder(full, [item.name for item in items])
        ):
            snapshot.built.add(folder)
            del snapshot.entries[folder]
            return
        if len(items) > MAX_FOLDER_ENTRIES or len(snapshot.entries) + len(self._unread) > MAX_FILES:
            snapshot.unsaved[folder] = 0
            return
        for item in items:
            try:
                status = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            self._add(prefix + item.name, status)
            if stat.S_ISDIR(status.st_mode):
                yield prefix + item.name

    def _is_own_history(self, folder: bytes) -> bool:
        """The project's own is too large to copy, and deleting it asks."""
        above, name = os.path.split(folder)
        is_own = folder.startswith(b".git/") or os.path.isabs(folder)
        return (
            is_own
            and name in (b"objects", b"lfs")
            and os.path.exists(os.path.join(self._root, above, b"HEAD"))
        )

    def _add(self, path: bytes, status: os.stat_result) -> None:
        known, mode = self._known.get(path), status.st_mode
        if known and known.stamp == stamp_of(status):
            self._snapshot.entries[path] = known
            self._bytes += status.st_size
        elif stat.S_ISDIR(mode):
            self._snapshot.entries[path] = FileState(mode)
        elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            self._snapshot.built.add(path)
        elif status.st_size > MAX_FILE_BYTES or self._bytes + status.st_size > MAX_TOTAL_BYTES:
            self._snapshot.unsaved[path] = stamp_of(status)
        else:
            self._unread.append((path, status))
            self._bytes += status.st_size

    def _new_contents(self, objects: Objects) -> Iterator[bytes]:
        for path, status in self._unread:
            full, data = os.path.join(self._root, path), None
            try:
                if status.st_size > LARGE_BYTES:
                    blob = objects.state_of(full, status, "copy").blob
                else:
                    blob = blob_id(data := read(full, status.st_mode))
            except OSError:
                self._snapshot.unsaved[path] = stamp_of(status)
                continue
            # A second change within one tick of the file system's clock would leave the stamp as it is.
            coarse = 0 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
            stamp = stamp_of(status) if status.st_ctime_ns + coarse < self._snapshot.settled else 0
            self._snapshot.entries[path] = FileState(status.st_mode, blob, status.st_ino, stamp)
            if data is not None and (path not in self._known or self._known[path].blob != blob):
                yield data

"""The state of all a project's files at one moment, for calls whose changes pi cannot watch."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field

from pi_core.undo.objects import LARGE_BYTES, Objects, blob_id
from pi_core.undo.rebuildable import Rebuildable
from pi_core.undo.states import (
    UNKNOWN,
    FileState,
    folders_above,
    is_file,
    is_folder,
    read,
    stamp_of,
    status_of,
)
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
    tops: list[bytes] | None = None  # if it is a part: it holds all that lies in these

    @property
    def taken(self) -> int:
        return self.settled + CLOCK_TICK_NS

    def part(self, tops: list[bytes]) -> "Snapshot":
        named = set(tops)
        folders = tuple(top + b"/" for top in tops if not is_file(self.entries.get(top)))
        # Only a folder that was there makes it look through all entries.
        below = (path for path in self.entries if path.startswith(folders))
        paths = [
            *named & self.entries.keys(),
            *(below if any(is_folder(self.entries.get(top)) for top in tops) else ()),
        ]
        built = {path for path in self.built if path in named or path.startswith(folders)}
        unsaved = {
            path: stamp for path, stamp in self.unsaved.items() if path in named or path.startswith(folders)
        }
        entries = {path: self.entries[path] for path in paths}
        return Snapshot(self.settled, entries, None, built, unsaved, self.others, self.git, tops)

    def absorb(self, newer: "Snapshot") -> None:
        """Take over a part."""
        old = self.part(newer.tops or [])
        for path in old.entries:
            del self.entries[path]
        self.entries |= newer.entries
        self.built = self.built - old.built | newer.built
        self.unsaved = {
            path: self.unsaved[path] for path in self.unsaved.keys() - old.unsaved
        } | newer.unsaved
        self.settled = newer.settled

    def covers(self, path: bytes) -> bool:
        """Whether a missing entry means that there was no such file."""
        return not any(each in self.built or each in self.unsaved for each in (path, *folders_above(path)))


class Scan:
    """Takes one snapshot, nearest files first. Only those that differ from the `known` ones are read."""

    def __init__(
        self,
        root: bytes,
        others: Sequence[bytes],
        known: dict[bytes, FileState],
        tops: list[bytes] | None = None,
        before_listing: Callable[[bytes], None] = lambda folder: None,
    ) -> None:
        self._before_listing = before_listing
        self._root = root
        self._known = known
        self._rebuildable = Rebuildable(Path(os.fsdecode(root)))
        self._unread: list[tuple[bytes, os.stat_result]] = []
        self._bytes = 0
        self._snapshot = Snapshot(time.time_ns() - CLOCK_TICK_NS, others=list(others), tops=tops)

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
        tops = self._snapshot.tops
        folders = [b"", *self._snapshot.others] if tops is None else []
        for top in tops or ():
            if status := status_of(os.path.join(self._root, top)):
                self._add(top, status)
                folders += [top] if stat.S_ISDIR(status.st_mode) else []
        for folder in folders:
            try:
                folders += self._list(folder)
            except OSError:
                self._snapshot.unsaved[folder] = 0

    def _list(self, folder: bytes) -> Iterator[bytes]:
        """Add what is in the folder, and yield the folders to go on with."""
        snapshot, prefix = self._snapshot, folder + b"/" if folder else b""
        full = os.path.join(self._root, folder)
        self._before_listing(full)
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

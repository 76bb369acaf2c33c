"""The state of a project's files at one moment. Paths are bytes, since names need not be text."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from itertools import chain, islice

from msgspec import Struct, field

from pi_core.undo.objects import Objects, blob_id

MAX_FILE_BYTES = 10 << 20
MAX_IGNORED_FILE_BYTES = 1 << 20
MAX_IGNORED_FOLDER_FILES = 200
MAX_TOTAL_BYTES = 500 << 20
MAX_FILES = 100_000
CLOCK_TICK_NS = 20_000_000
ALWAYS_BUILT = frozenset(
    b"node_modules site-packages __pycache__ .venv .tox .nox .mypy_cache .pytest_cache .ruff_cache .gradle "
    b".next".split()
)
BUILT_IF_IGNORED = b"""
    build dist target bin obj venv vendor coverage htmlcov _build site .cache .nuxt .turbo .parcel-cache
    .svelte-kit .hypothesis .coverage .DS_Store *.egg-info *.py[co] *.[oa] *.so *.class *.log *.tsbuildinfo
    *.sw[op]
"""
# People keep work of their own under these names too. While small they are saved, so deleting need not ask.
SAVED_IF_SMALL = (b"build", b"dist", b"bin", b"vendor", b"site", b"out", b"tmp")
VENV_NAMES = b"pyvenv.cfg CACHEDIR.TAG .gitignore .lock bin etc include lib lib64 man share"


class FileState(Struct, array_like=True, gc=False):
    mode: int  # with the bits for file, link or folder
    blob: bytes = b""  # empty for a folder
    inode: int = 0
    stamp: int = 0  # while it is the same, so is the content; 0 if that cannot be relied on


class Snapshot(Struct):
    settled: int  # a file with an earlier time was last written before the snapshot
    entries: dict[bytes, FileState] = field(default_factory=dict)  # relative to the project, else absolute
    only: list[bytes] | None = None  # the paths that were looked at; `None` for the whole project
    built: set[bytes] = field(default_factory=set)  # build output and git's folders, which are left out
    unsaved: dict[bytes, int] = field(default_factory=dict)  # too large or unreadable, with their stamps
    ignored: list[bytes] = field(default_factory=list)  # by git, and neither build output nor scratch

    def covers(self, path: bytes) -> bool:
        """Whether a missing entry means that there was no such file."""
        while path not in (b"", b"/"):
            if path in self.built or path in self.unsaved:
                return False
            path = os.path.dirname(path)
        return True


def same(one: FileState | None, other: FileState | None) -> bool:
    return (one.mode, one.blob) == (other.mode, other.blob) if one and other else one is other


def read(path: bytes, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.readlink(path)
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read()


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def _is_marked_as_built(names: Collection[bytes]) -> bool:
    """Whether a folder with these names is a cache, or a virtual environment and nothing more."""
    return set(names) <= set(VENV_NAMES.split()) if b"pyvenv.cfg" in names else b"CACHEDIR.TAG" in names


def _is_built(path: bytes) -> bool:
    """Whether something that git ignores is build output."""
    if any(fnmatchcase(os.path.basename(path), pattern) for pattern in BUILT_IF_IGNORED.split()):
        return True
    try:
        return _is_marked_as_built(os.listdir(path))
    except OSError:
        return False


def contents_of(folder: bytes) -> Iterator[bytes]:
    return (os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files)


def _is_crowded(folder: bytes) -> bool:
    return any(islice(contents_of(folder), MAX_IGNORED_FOLDER_FILES, None))


def _is_small(path: bytes) -> bool:
    try:
        sizes = (os.lstat(each).st_size for each in chain([path], contents_of(path)))
        return not _is_crowded(path) and max(sizes) <= MAX_IGNORED_FILE_BYTES
    except OSError:
        return False


class Scan:
    """Takes one snapshot. Only files that differ from the `known` entries are read."""

    def __init__(self, root: bytes, known: dict[bytes, FileState]) -> None:
        self._root = root
        self._known = known
        self._unread: list[tuple[bytes, os.stat_result]] = []
        self._bytes = 0
        self._snapshot = Snapshot(time.time_ns() - CLOCK_TICK_NS)

    def paths(self, paths: list[bytes], objects: Objects | None) -> Snapshot:
        """These paths alone. Without `objects`, contents are identified but not stored."""
        self._snapshot.only = paths
        for path in paths:
            if os.path.lexists(full := os.path.join(self._root, path)):
                self._add(path, os.lstat(full), MAX_FILE_BYTES)
        return self._finish(objects)

    def project(self, objects: Objects) -> Snapshot:
        ignored = objects.ignored(self._root)
        folders = [(b"", MAX_FILE_BYTES)]
        while folders:
            folder, limit = folders.pop()
            try:
                folders += self._list(folder, limit, ignored)
            except OSError:
                self._snapshot.unsaved[folder] = 0
            if len(self._snapshot.entries) + len(self._unread) > MAX_FILES or self._bytes > MAX_TOTAL_BYTES:
                raise OSError(f"the project is over {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20} MB")
        return self._finish(objects)

    def _list(self, folder: bytes, limit: int, ignored: set[bytes]) -> Iterator[tuple[bytes, int]]:
        """Add what is in the folder, and yield the folders to go on with."""
        snapshot, prefix = self._snapshot, folder + b"/" if folder else b""
        with os.scandir(os.path.join(self._root, folder)) as listing:
            items = list(listing)
        if folder and _is_marked_as_built([item.name for item in items]):
            snapshot.built.add(folder)
            del snapshot.entries[folder]
            return
        for item in items:
            path, allowance = prefix + item.name, limit
            is_ignored = path in ignored and not (item.name in SAVED_IF_SMALL and _is_small(item.path))
            is_repository = item.name == b".git" and item.is_dir()  # a submodule's is a file, and is saved
            if is_repository or item.name in ALWAYS_BUILT or (is_ignored and _is_built(item.path)):
                snapshot.built.add(path)
                continue
            try:
                status = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_ignored:
                snapshot.ignored.append(path)
                allowance = MAX_IGNORED_FILE_BYTES
                if is_folder and _is_crowded(item.path):
                    snapshot.unsaved[path] = 0
                    continue
            self._add(path, status, allowance)
            if is_folder:
                yield path, allowance

    def _add(self, path: bytes, status: os.stat_result, limit: int) -> None:
        known, mode = self._known.get(path), status.st_mode
        if known and known.stamp == _stamp(status):
            self._snapshot.entries[path] = known
            self._bytes += status.st_size
        elif stat.S_ISDIR(mode):
            self._snapshot.entries[path] = FileState(mode)
        elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            self._snapshot.built.add(path)
        elif status.st_size > limit:
            self._snapshot.unsaved[path] = _stamp(status)
        else:
            self._unread.append((path, status))
            self._bytes += status.st_size

    def _finish(self, objects: Objects | None) -> Snapshot:
        if objects:
            objects.save(self._new_contents())
        else:
            for _ in self._new_contents():
                pass
        return self._snapshot

    def _new_contents(self) -> Iterator[bytes]:
        for path, status in self._unread:
            try:
                data = read(os.path.join(self._root, path), status.st_mode)
            except OSError:
                self._snapshot.unsaved[path] = _stamp(status)
                continue
            # A second change within one tick of the file system's clock would leave the stamp as it is.
            coarse = 0 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
            stamp = _stamp(status) if status.st_ctime_ns + coarse < self._snapshot.settled else 0
            entry = self._snapshot.entries[path] = FileState(
                status.st_mode, blob_id(data), status.st_ino, stamp
            )
            if path not in self._known or self._known[path].blob != entry.blob:
                yield data

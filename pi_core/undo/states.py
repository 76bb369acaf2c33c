"""What is at a path at one moment. Paths are bytes, since names need not be text."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypeVar

from msgspec import Struct

T = TypeVar("T")


class FileState(Struct, array_like=True, gc=False):
    mode: int  # with the bits for file, link or folder
    blob: bytes = b""  # empty for a folder
    inode: int = 0
    stamp: int = 0  # while it is the same, so is the content; 0 if that cannot be relied on


# How pi left a file that someone else then changed, before pi had a look. No file is ever the same.
UNKNOWN = FileState(stat.S_IFREG, b"?")


class PathChange(Struct, array_like=True):
    before: FileState | None
    after: FileState | None


Changes = dict[bytes, PathChange]  # by path: relative to the project's root, else absolute


def same(one: FileState | None, other: FileState | None) -> bool:
    return (one.mode, one.blob) == (other.mode, other.blob) if one and other else one is other


def is_folder(state: FileState | None) -> bool:
    return state is not None and stat.S_ISDIR(state.mode)


def is_file(state: FileState | None) -> bool:
    return state is not None and not stat.S_ISDIR(state.mode)


def _despite_modes(path: bytes, action: Callable[[], T], needed: int = 0) -> T:
    """As after `chmod -R 644`. The owner may open the way for a moment."""
    try:
        return action()
    except PermissionError:
        with ExitStack() as restoring:
            for each, bits in (
                *((folder, stat.S_IXUSR) for folder in reversed([*folders_above(path)])),
                (path, needed),
            ):
                if bits and (status := os.stat(each)).st_uid == os.geteuid() and not status.st_mode & bits:
                    os.chmod(each, status.st_mode | bits)
                    restoring.callback(os.chmod, each, status.st_mode)
            return action()


def status_of(path: bytes) -> os.stat_result | None:
    """`None` unless it is a file, a link or a folder."""
    try:
        status = _despite_modes(path, lambda: os.lstat(path))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR) else None


def is_direct(path: bytes) -> bool:
    """What is reached through a link is somewhere else."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def read(path: bytes, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return _despite_modes(path, lambda: os.readlink(path))
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(_despite_modes(path, lambda: os.open(path, flags), stat.S_IRUSR), "rb", buffering=0) as file:
        return file.read()


def contents_of(folder: bytes) -> Iterator[bytes]:
    return (os.path.join(top, name) for top, folders, files in os.walk(folder) for name in folders + files)


def folders_above(path: bytes) -> Iterator[bytes]:
    while (path := os.path.dirname(path)) not in (b"", b"/"):
        yield path


def relative(path: bytes, root: bytes) -> bytes:
    return path.removeprefix(root.rstrip(b"/") + b"/")


def show(path: bytes) -> str:
    return path.decode(errors="replace")

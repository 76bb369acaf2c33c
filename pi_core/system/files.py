"""Private folders, and replacing a file so that a reader sees all of the old or all of the new."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT_NAME = ".pi-{}.tmp"
OWNER_ONLY = 0o600


def make_private_dir(path: Path) -> Path:
    """Create the folder, and any missing above it, for the owner alone."""
    if not path.is_dir():
        make_private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def is_abandoned(draft: Path) -> bool:
    """Whether the draft's name gives its process, and that has ended."""
    with suppress(PermissionError, ValueError, OverflowError):
        _, process, _ = draft.name.split("-")
        try:
            os.kill(int(process), 0)
        except ProcessLookupError:
            return True
    return False


@contextmanager
def _draft_of(path: Path | bytes) -> Iterator[str]:
    """A name beside `path`. What the block creates there replaces `path`, unless the block fails."""
    target = os.fsdecode(path)
    draft = os.path.join(os.path.dirname(target), DRAFT_NAME.format(f"{os.getpid()}-{os.urandom(4).hex()}"))
    try:
        yield draft
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


@contextmanager
def replacing(path: Path | bytes, mode: int = OWNER_ONLY, *, sync: bool = True) -> Iterator[BinaryIO]:
    """A new file that replaces `path` atomically when the block ends. With `sync` it survives a power cut."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with _draft_of(path) as draft, open(os.open(draft, flags, mode), "wb") as file:
        yield file
        if sync:
            file.flush()
            os.fsync(file.fileno())


def replace_with_link(path: Path | bytes, target: bytes) -> None:
    with _draft_of(path) as draft:
        os.symlink(target, draft)


def write_private(path: Path, data: bytes) -> None:
    """Replace the file with one that only its owner can read. A link to it survives."""
    path = path.resolve()
    make_private_dir(path.parent)
    with replacing(path) as file:
        file.write(data)


def set_owner(file: BinaryIO, like: os.stat_result) -> None:
    os.fchown(file.fileno(), like.st_uid, like.st_gid)


def set_mode(file: BinaryIO, mode: int) -> None:
    """Call this last: writing, or a change of owner, clears the set-id bits."""
    file.flush()
    os.fchmod(file.fileno(), stat.S_IMODE(mode))


def copy_extended_attributes(source: Path, file: BinaryIO) -> None:
    if hasattr(os, "listxattr"):  # Python has them only on Linux
        with suppress(OSError):  # not every file system has them
            for name in os.listxattr(source):
                os.setxattr(file.fileno(), name, os.getxattr(source, name))

"""Saved contents: in a git object store that only pi uses, and large files as they are."""

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from pi_core.system.files import make_private_dir, replacing
from pi_core.system.imports import importing
from pi_core.undo.git import Git, finish
from pi_core.undo.states import FileState, read, stamp_of

if TYPE_CHECKING:
    from hashlib import _Hash

LARGE_BYTES = 10 << 20
HUGE_BYTES = 256 << 20  # too much to read while a command waits
MAX_COPY_BYTES = 2 << 30
SAMPLES, SAMPLE_BYTES = 256, 16 << 10
COMPRESSED_BYTES = 1 << 20
# "link" is for a file that is about to be deleted: a large one then needs no copy.
Keeping = Literal["nothing", "copy", "link"]


def _sha1(data: bytes) -> "_Hash":
    with importing("hashlib"):
        import hashlib

    return hashlib.sha1(data, usedforsecurity=False)


def blob_id(data: bytes) -> bytes:
    return _sha1(b"blob %d\0%b" % (len(data), data)).hexdigest().encode()


def _large_id(path: bytes) -> bytes:
    """A huge file is known by its size, its time and samples."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        size = status.st_size
        digest = _sha1(b"blob %d\0" % size)
        if size > HUGE_BYTES:
            digest.update(b"%d" % status.st_mtime_ns)
            for offset in (*range(0, size, size // SAMPLES), size - SAMPLE_BYTES):
                digest.update(os.pread(file.fileno(), SAMPLE_BYTES, max(offset, 0)))
        else:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest().encode()


class Objects:
    """Git never sees a file, so no attribute, filter or line-ending setting can alter the bytes."""

    def __init__(self, folder: Path, project: Path) -> None:
        self._folder = folder / "git"
        self._loose_folder = bytes(self._folder / "objects")
        self._large = folder / "large"
        self._project = project
        self._large_ids: dict[int, bytes] = {}  # by stamp
        self.bytes_added = 0

    @cached_property
    def _git(self) -> Git:
        self.create()
        settings = ("core.compression=1", "core.sharedRepository=false")
        return Git(os.fsencode(self._folder), self._project, *settings, umask=0o077)

    def create(self) -> None:
        if not (self._folder / "HEAD").exists():
            for name in ("objects/pack", "refs"):
                make_private_dir(self._folder / name)
            with replacing(self._folder / "HEAD", sync=False) as file:
                file.write(b"ref: refs/heads/main\n")

    def state_of(self, path: bytes, status: os.stat_result, keeping: Keeping = "nothing") -> FileState:
        mode = status.st_mode
        if stat.S_ISDIR(mode):
            return FileState(mode)
        if status.st_size <= LARGE_BYTES:
            data = read(path, mode)
            blob = blob_id(data)
            if keeping != "nothing":
                self.save_small(blob, data)
        else:
            stamp = stamp_of(status)
            blob = self._large_ids[stamp] = self._large_ids.get(stamp) or _large_id(path)
            if keeping != "nothing":
                self._save_large(blob, path, status, keeping)
        return FileState(mode, blob, status.st_ino)

    def _loose(self, blob: bytes) -> bytes:
        """No `Path`, which would take longer to make than the file takes to read."""
        return b"%b/%b/%b" % (self._loose_folder, blob[:2], blob[2:])

    def save_small(self, blob: bytes, data: bytes) -> None:
        """As a loose object. Starting git would take ten times as long."""
        if not os.path.exists(path := self._loose(blob)):
            if not os.path.isdir(folder := os.path.dirname(path)):
                make_private_dir(Path(os.fsdecode(folder)))
            with replacing(path, sync=False) as file:
                level = 1 if len(data) <= COMPRESSED_BYTES else 0
                self.bytes_added += file.write(zlib.compress(b"blob %d\0%b" % (len(data), data), level))

    def _save_large(self, blob: bytes, path: bytes, status: os.stat_result, keeping: Keeping) -> None:
        kept = make_private_dir(self._large) / blob.decode()
        if kept.exists() and (keeping == "link" or not os.path.samefile(kept, path)):
            return
        self.bytes_added += status.st_size
        if keeping == "link" and (status.st_nlink == 1 or status.st_size > MAX_COPY_BYTES):
            with suppress(OSError):  # such as on another disk
                os.link(path, kept)
                return
        if status.st_size > min(MAX_COPY_BYTES, shutil.disk_usage(kept.parent).free // 2):
            raise OSError(errno.EFBIG, f"it takes {status.st_size / 1e9:.1f} GB")
        with open(path, "rb") as source, replacing(kept, sync=False) as copy:
            _copy(source, copy)

    def save_all(self, contents: Iterator[bytes]) -> None:
        """Store many at once, each under its `blob_id`. With nothing to store, no process starts."""
        data = next(contents, None)
        if data is None:
            return
        with self._git.start("fast-import", "--quiet", "--depth=0") as git:
            assert git.stdin
            with suppress(BrokenPipeError):  # git's own message says more
                while data is not None:
                    self.bytes_added += git.stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))
                    data = next(contents, None)
            finish(git)

    def large_file(self, blob: bytes) -> Path | None:
        path = f"{self._large}/{blob.decode()}"
        return Path(path) if blob and os.access(path, os.F_OK) else None

    def missing(self, ids: Iterable[bytes]) -> set[bytes]:
        """A linked file counts only if no program that still had it open has changed it."""
        others = {blob for blob in ids if not os.path.exists(self._loose(blob))}
        others -= {
            blob for blob in others if (path := self.large_file(blob)) and _large_id(bytes(path)) == blob
        }
        return others - set(self._in_git(others))

    def _in_git(self, ids: set[bytes]) -> list[bytes]:
        if not (ids and any(self._folder.glob("objects/*/*"))):
            return []
        found = self._git.run("cat-file", "--batch-check", input=_lines(ids)).splitlines()
        return [line.split()[0] for line in found if not line.endswith(b"missing")]

    def load(self, ids: Iterable[bytes]) -> dict[bytes, bytes]:
        """The contents that the store holds, of those asked for, but for large files."""
        contents, packed = {}, set()
        for blob in set(ids):
            try:
                with open(self._loose(blob), "rb", buffering=0) as file:
                    contents[blob] = zlib.decompress(file.read()).partition(b"\0")[2]
            except FileNotFoundError:
                packed.add(blob)
            except zlib.error:  # cut short by a power failure
                continue
        if packed and any(self._folder.glob("objects/pack/*")):
            contents |= batch_contents(self._git.run("cat-file", "--batch", input=_lines(packed)))
        return contents

    def write_large(self, blob: bytes, target: BinaryIO) -> None:
        with open(self._large / blob.decode(), "rb") as source:
            _copy(source, target)

    def release(self, ids: Iterable[bytes]) -> None:
        """Drop large files that have been linked back into place, where they can change."""
        for path in filter(None, map(self.large_file, set(ids))):
            if path.stat().st_size > HUGE_BYTES and path.stat().st_nlink > 1:
                path.unlink()

    def size(self) -> int:
        return sum(
            file.stat().st_size for file in (*self._folder.glob("objects/*/*"), *self._large.glob("*"))
        )

    def keep_only(self, ids: set[bytes]) -> None:
        for file in self._large.glob("*"):
            if file.name.encode() not in ids:
                file.unlink()
        packing = ("pack-objects", "-q", "--window=0", f"{self._folder}/objects/pack/pack")
        pack = self._git.run(*packing, input=_lines(self._in_git(ids))).decode().strip()
        for file in self._folder.glob("objects/*/*"):
            if pack not in file.name:
                file.unlink()


def batch_contents(batch: bytes) -> dict[bytes, bytes]:
    """The blobs in what `git cat-file` printed, by id."""
    contents, output = {}, BytesIO(batch)
    while header := output.readline().split():
        if header[1] == b"blob":
            contents[header[0]] = output.read(int(header[2]))
            output.read(1)
    return contents


def _copy(source: BinaryIO, target: BinaryIO) -> None:
    """A huge file keeps its time, since that is part of its identity."""
    shutil.copyfileobj(source, target, 1 << 20)
    target.flush()
    if (status := os.fstat(source.fileno())).st_size > HUGE_BYTES:
        os.utime(target.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _lines(ids: Iterable[bytes]) -> bytes:
    return b"".join(blob + b"\n" for blob in ids)

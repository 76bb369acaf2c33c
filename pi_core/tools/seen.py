"""How much of each file the model has seen, so that `write` destroys nothing else."""

import os
import sys
from pathlib import Path

SMALL_FILE_BYTES = 256 * 1024
EVERYTHING = sys.maxsize


def version_of(path: Path, start: bytes) -> int:
    """Tells states of a file apart. `start` is all of a small file, or more than that of a large one."""
    if len(start) <= SMALL_FILE_BYTES:
        return hash(start)
    status = path.stat()
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))


class ReadTracker:
    def __init__(self) -> None:
        self._files: dict[str, tuple[int, int]] = {}  # the version, and how many of its first lines

    def knows(self, path: Path) -> bool:
        return os.path.realpath(path) in self._files

    def lines(self, path: Path, version: int) -> int:
        """How many lines from the top of this version were seen; `EVERYTHING` if all."""
        known, count = self._files.get(os.path.realpath(path), (version, 0))
        return count if known == version else 0

    def add(self, path: Path, version: int, first: int = 1, last: int = EVERYTHING) -> None:
        count = self.lines(path, version)
        self._files[os.path.realpath(path)] = version, max(count, last) if first <= count + 1 else count

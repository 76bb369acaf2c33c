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
        # For a file's latest read: its reply, and what had been seen before that reply.
        self._earlier: dict[str, tuple[object, tuple[int, int]]] = {}
        self._sources: dict[str, set[str]] = {}  # the calls through which a file was seen
        self._forgotten: set[str] = set()

    def knows(self, path: Path) -> bool:
        return os.path.realpath(path) in self._files

    def lines(self, path: Path, version: int, reply: object = None) -> int:
        """How many lines from the top of this version were seen before `reply`; `EVERYTHING` if all."""
        real = os.path.realpath(path)
        read_in, earlier = self._earlier.get(real, (None, (version, 0)))
        known, count = earlier if reply and read_in is reply else self._files.get(real, (version, 0))
        return count if known == version else 0

    def add(
        self,
        path: Path,
        version: int,
        first: int = 1,
        last: int = EVERYTHING,
        reply: object = None,
        call_id: str | None = None,
    ) -> None:
        """Give the `reply` of a read, whose result the model has yet to see.

        Give the `call_id` if that call or its result holds the text.
        """
        real, count = os.path.realpath(path), self.lines(path, version)
        self._earlier[real] = reply, (version, self.lines(path, version, reply))
        self._files[real] = version, max(count, last) if first <= count + 1 else count
        self._forgotten.discard(real)
        if call_id is not None and first == 1 and last >= count:
            self._sources[real] = {call_id}
        elif call_id is not None and first <= count + 1 <= last:
            self._sources.setdefault(real, set()).add(call_id)

    def is_forgotten(self, path: Path) -> bool:
        return os.path.realpath(path) in self._forgotten

    def keep_only(self, call_ids: set[str]) -> None:
        """Forget what was seen through any other call: it has left the model's context."""
        for real in [real for real, sources in self._sources.items() if not sources <= call_ids]:
            self._files[real] = self._files[real][0], 0
            self._forgotten.add(real)
            del self._sources[real], self._earlier[real]

"""How much of each file the model has seen, so that `write` destroys nothing else."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolContext
from pi_core.ai.messages import Record, ToolResultMessage, read_as
from pi_core.system.imports import importing
from pi_core.tools.paths import printable

SMALL_FILE_BYTES = 256 * 1024
EVERYTHING = sys.maxsize
DETAILS_KEY = "seen"
Extent = tuple[str, int]  # a file's version, and how many of its first lines
_NOTHING: Extent = ("", 0)


class Sighting(Record):
    """Lines that one call showed or wrote. Its result's `details` keep this, and so does the log."""

    path: str
    version: str
    first: int = 1
    last: int = EVERYTHING
    edited_from: str | None = None  # the call only changed this version, so it counts if all of that was seen


def version_of(path: Path, start: bytes) -> str:
    """Tells states of a file apart. `start` is all of a small file, or more than that of a large one."""
    if len(start) > SMALL_FILE_BYTES:
        status = path.stat()
        return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
    with importing("hashlib"):
        import hashlib

    return hashlib.sha256(start).hexdigest()[:16]


def tracked_name(path: Path) -> str:
    return printable(os.path.realpath(path))


class ReadTracker:
    def __init__(self) -> None:
        self._files: dict[str, Extent] = {}
        # For a file's latest read: its reply, and what had been seen before that reply.
        self._earlier: dict[str, tuple[object, Extent]] = {}
        self._secret_versions: set[str] = set()

    def knows(self, path: Path) -> bool:
        return tracked_name(path) in self._files

    def is_forgotten(self, path: Path) -> bool:
        return self._files.get(tracked_name(path)) == _NOTHING

    def lines(self, path: Path, version: str, reply: object = None) -> int:
        """How many lines from the top of this version were seen before `reply`; `EVERYTHING` if all."""
        return self._lines(tracked_name(path), version, reply)

    def add(
        self, sighting: Sighting, data: bytes, result: ToolResult, context: ToolContext, reply: object = None
    ) -> None:
        """Note it in `result` too. `data` gave the version. A read gives its `reply`, being yet unseen."""
        path, version = sighting.path, sighting.version
        self._earlier[path] = reply, (version, self._lines(path, version, reply))
        self._take(sighting)
        text = data.decode(errors="replace") if len(data) <= SMALL_FILE_BYTES else ""
        # With a digest, a reader of the log could test guesses at a secret that is masked there.
        if context.mask(text) != text or sighting.edited_from in self._secret_versions:
            self._secret_versions.add(version)
            sighting = Sighting(path, "", last=0)
        result.details = (result.details or {}) | {DETAILS_KEY: to_builtins(sighting)}

    def rebuild(self, results: Iterable[ToolResultMessage]) -> None:
        """Know only what these show: those in the model's context, after a resume or a change to that."""
        self._files, self._earlier = dict.fromkeys(self._files, _NOTHING), {}
        for result in results:
            if sighting := _sighting_in(result.details):
                self._take(sighting)

    def _lines(self, name: str, version: str, reply: object = None) -> int:
        read_in, earlier = self._earlier.get(name, (None, _NOTHING))
        known, count = earlier if reply and read_in is reply else self._files.get(name, _NOTHING)
        return count if known == version else 0

    def _take(self, sighting: Sighting) -> None:
        name, version = sighting.path, sighting.version
        if sighting.edited_from is None or self._lines(name, sighting.edited_from) == EVERYTHING:
            count = self._lines(name, version)
            self._files[name] = version, max(count, sighting.last) if sighting.first <= count + 1 else count


def _sighting_in(details: Any) -> Sighting | None:
    found = details.get(DETAILS_KEY) if isinstance(details, dict) else None
    return read_as(found, Sighting) if found else None

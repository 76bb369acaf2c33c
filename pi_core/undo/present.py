"""What is at paths, and in git's entries, now."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from pi_core.undo import git_state
from pi_core.undo.git_state import INDEX, Listing, Part, Repository
from pi_core.undo.objects import LARGE_BYTES, Objects
from pi_core.undo.outcome import is_repository
from pi_core.undo.states import UNKNOWN, FileState, is_direct, is_file, read, status_of

States = dict[bytes, FileState | None]


class Present:
    def __init__(self, root: bytes, objects: Objects) -> None:
        self.root, self._objects = root, objects
        self.listing = cache(self._listing)
        self._is_direct = cache(lambda folder: is_direct(folder + b"/name"))

    def full(self, path: bytes) -> bytes:
        return os.path.join(self.root, path)

    def repository(self, folder: bytes) -> Repository:
        return Repository(self.full(folder), Path(os.fsdecode(self.root)))

    def _listing(self, folder: bytes, part: Part) -> Listing:
        with suppress(OSError):
            if is_repository(self.full(folder)):
                return self.repository(folder).read(part)
        return {}

    def status(self, path: bytes) -> os.stat_result | None:
        full = self.full(path)
        return status_of(full) if self._is_direct(os.path.dirname(full)) else None

    def state(self, path: bytes) -> FileState | None:
        if git_state.is_key(path):
            folder, name = git_state.split_key(path)
            return git_state.as_state(
                self.listing(folder, "index" if name.startswith(INDEX) else "refs").get(name)
            )
        try:
            status = self.status(path)
            if status is None and os.path.lexists(self.full(path)) and is_direct(self.full(path)):
                return UNKNOWN  # a pipe or a socket
            return status and self._objects.state_of(self.full(path), status)
        except OSError:
            return UNKNOWN

    def small_content(self, path: bytes) -> bytes | None:
        """Empty where there is no file, and `None` for one that is large or cannot be read."""
        try:
            status = self.status(path)
            if status is None or not is_file(FileState(status.st_mode)):
                return b""
            return read(self.full(path), status.st_mode) if status.st_size <= LARGE_BYTES else None
        except OSError:
            return None

    def states(self, paths: Iterable[bytes]) -> States:
        return {path: self.state(path) for path in paths}

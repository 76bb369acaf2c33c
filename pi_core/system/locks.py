"""Locks between processes. Each ends when its file is closed, and so when its process dies."""

import fcntl
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from pi_core.system.imports import importing


def lock(file: BinaryIO | int, *, wait: bool) -> None:
    """Without `wait`, raises `BlockingIOError` if another process holds the file."""
    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def lock_file(path: Path, timeout: float) -> AbstractContextManager[object]:
    """Holds `path`, a file made for the purpose, for a block. Raises `TimeoutError`."""
    with importing("filelock"):
        from filelock import FileLock

    return FileLock(path, timeout=timeout)

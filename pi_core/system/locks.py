"""Locks between processes. Each ends when its file is closed, and so when its process dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from pi_core.system.imports import importing

RETRY_SECONDS = 0.005


def lock(file: BinaryIO | int, *, wait: bool) -> None:
    """Without `wait`, raises `BlockingIOError` if another process holds the file."""
    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


def lock_within(file: BinaryIO | int, seconds: float, shared: bool = False) -> bool:
    """False if the time runs out, as it would while the holder is suspended."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(RETRY_SECONDS)


@contextmanager
def taking_turns(folder: Path, seconds: float) -> Iterator[None]:
    """Locks the folder itself, so nothing is left in it. A folder that cannot be locked stops nobody."""
    with ExitStack() as held:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            is_my_turn = lock_within(descriptor, seconds)
        except OSError:
            is_my_turn = True
        if not is_my_turn:
            raise TimeoutError("another program is holding its folder, and may be suspended")
        yield


def is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        return not lock_within(file, 0, shared=True)


def lock_file(path: Path, timeout: float) -> AbstractContextManager[object]:
    """Holds `path`, a file made for the purpose, for a block. Raises `TimeoutError`."""
    with importing("filelock"):
        from filelock import FileLock

    return FileLock(path, timeout=timeout)

"""Whether any process now depends on pi's threads to answer its system calls."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# A busy thread hands the interpreter over only this often, and a watcher needs it many times a call.
SWITCH_SECONDS = 5e-5
_lock = threading.Lock()
_usual_intervals: list[float] = []  # one for each watcher


def is_watching() -> bool:
    return bool(_usual_intervals)


@contextmanager
def watching() -> Iterator[None]:
    with _lock:
        _usual_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        with _lock:
            sys.setswitchinterval(_usual_intervals.pop())

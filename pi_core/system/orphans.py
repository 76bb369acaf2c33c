"""Where pi may look only into its descendants, a command's daemons must stay among them."""

import ctypes
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from weakref import WeakSet

from pi_core.system import procfs

PR_SET_CHILD_SUBREAPER = 36
REAP_SECONDS = 0.1
starting = threading.Lock()  # held until a new process is in `started`
started: "WeakSet[subprocess.Popen[bytes]]" = WeakSet()  # their owners wait for these


@cache
def prepare() -> bool:
    """Whether pi now adopts orphans."""
    if is_needed := procfs.sees_only_descendants():
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_long, (1, 0, 0, 0)))
    return is_needed


@contextmanager
def adopting() -> Iterator[None]:
    """Meanwhile, sandboxed orphans are reaped as they end, as init would."""
    ended = threading.Event()

    def reap() -> None:
        while True:
            is_last = ended.wait(REAP_SECONDS)
            _reap()
            if is_last:
                return

    if prepare():
        threading.Thread(target=reap, name="sandbox orphans", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _reap() -> None:
    with starting:
        for pid in set(procfs.children()) - {process.pid for process in started}:
            if procfs.is_filtered(pid):
                with suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)

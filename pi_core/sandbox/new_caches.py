"""Lets a command make a cache of its own in the user's cache folder, whose other contents stay closed.

Landlock grants files, not names, and only before a process starts. So spare folders are granted beforehand,
and one is renamed to whatever the command wants to make.
"""

import os
import re
import shutil
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from pi_core.config.places import Places
from pi_core.config.writable import cache_home, made_caches_record
from pi_core.system.files import make_private_dir

SPARE_FOLDERS = 6
ABANDONED_SECONDS = 24 * 3600
PNPM_PROBE = r".*/pnpm/_tmp_\w+"  # if pnpm cannot make this, it starts a second store in the project


class NewCaches:
    def __init__(self, places: Places) -> None:
        self._home = cache_home(places)
        self._record = Path(made_caches_record(places))
        self._store = Path(self._home, "pi/spare")
        self._spares: list[str] = []
        for left in self._store.glob("*"):  # by a pi that was killed
            with suppress(OSError):
                if left.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    left.rmdir()

    def spares(self) -> list[str]:
        """To be granted to a command that is about to start."""
        self._spares = list(filter(os.path.isdir, self._spares))
        with suppress(OSError):
            while len(self._spares) < SPARE_FOLDERS:
                spare = make_private_dir(self._store / os.urandom(6).hex())
                self._spares.append(str(spare))
        return self._spares

    def make(self, path: str, granted: Container[str]) -> bool:
        is_cache = os.path.dirname(path) == self._home
        if is_cache or re.fullmatch(PNPM_PROBE, path):
            for spare in filter(granted.__contains__, self._spares):
                with suppress(OSError):
                    os.rename(spare, path)
                    if is_cache:
                        (make_private_dir(self._record) / os.path.basename(path)).touch()
                    return True
        return False

    def close(self) -> None:
        for spare in self._spares:
            shutil.rmtree(spare, ignore_errors=True)

"""Lets a command make a cache of its own in the user's cache folder, whose other contents stay closed.

Landlock grants files, not names, and only before a process starts. So spare folders are granted beforehand,
and one is renamed to whatever the command wants to make.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from pi_core.config.places import Places
from pi_core.config.writable import cache_home, made_caches_record

SPARE_FOLDERS = 4
PNPM_PROBE = r".*/pnpm/_tmp_\w+"  # if pnpm cannot make this, it starts a second store in the project


class NewCaches:
    def __init__(self, places: Places) -> None:
        self._home = cache_home(places)
        self._record = Path(made_caches_record(places))
        self._spares = [f"{self._home}/pi/spare/{number}" for number in range(SPARE_FOLDERS)]

    def spares(self) -> list[str]:
        for spare in self._spares:
            if not os.path.isdir(spare):
                with suppress(OSError):
                    os.makedirs(spare, 0o700)
        return self._spares

    def make(self, path: str) -> bool:
        is_cache = os.path.dirname(path) == self._home
        for spare in self._spares if is_cache or re.fullmatch(PNPM_PROBE, path) else ():
            with suppress(OSError):
                os.rename(spare, path)
                if is_cache:
                    self._record.mkdir(exist_ok=True)
                    (self._record / os.path.basename(path)).touch()
                return True
        return False

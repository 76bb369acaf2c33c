"""Lets a command make a file or folder that the user has granted, though Landlock grants only what is there.

A stand-in is made beside it and granted. When the command makes the path, the stand-in gets its name.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from pi_core.system.files import DRAFT_NAME
from pi_core.system.path_table import parents
from pi_core.system.watcher import DONE, PROCEED, FileCall, Ruling


class NewPaths:
    def __init__(self) -> None:
        self._stand_ins: dict[tuple[str, str], str] = {}  # by the path, and the action that would make it
        self._made: list[str] = []

    def prepare(self, named: str, is_watched: bool) -> list[str]:
        """Returns what to grant. Unwatched, the path itself is made now: a folder if it ends in `/`."""
        path = os.path.normpath(named)
        if is_watched:
            folder = next(filter(os.path.isdir, parents(path)))
            places = {
                action: f"{folder}/{DRAFT_NAME.format(os.urandom(6).hex())}" for action in ("mkdir", "write")
            }
            self._stand_ins |= {(path, action): place for action, place in places.items()}
        else:
            places = {"mkdir" if named.endswith("/") else "write": path}
        for action, place in places.items():
            with suppress(OSError):
                os.makedirs(os.path.dirname(place), exist_ok=True)
                os.mkdir(place) if action == "mkdir" else Path(place).touch()
                self._made.append(place)
        return list(places.values())

    def awaits(self, call: FileCall) -> bool:
        """Whether the call makes one of the paths, or a folder on the way to one."""
        is_on_the_way = call.action == "mkdir" and any(
            path.startswith(f"{call.path}/") for path, _ in self._stand_ins
        )
        return (is_on_the_way or (call.path, call.action) in self._stand_ins) and not os.path.lexists(
            call.path
        )

    def make(self, call: FileCall) -> Ruling:
        if not os.path.isdir(os.path.dirname(call.path)):
            return errno.ENOENT
        stand_in = self._stand_ins.pop((call.path, call.action), None)
        os.rename(stand_in, call.path) if stand_in else os.mkdir(call.path)
        return DONE if call.action == "mkdir" else PROCEED

    def __bool__(self) -> bool:
        return bool(self._stand_ins)

    def clean_up(self) -> None:
        """Remove what has stayed empty, and has not taken a name."""
        for path in self._made:
            with suppress(OSError):
                if os.path.isdir(path):
                    os.rmdir(path)
                elif not os.path.getsize(path):
                    os.unlink(path)
        self._made = []

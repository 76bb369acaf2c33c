"""Where pi looks for the programs that it runs itself: never where a sandboxed command could plant one."""

import os
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pi_core.config.places import Places
from pi_core.config.writable import cache_home, writable_places
from pi_core.system.paths import within, within_any

# What any session of this process has opened to commands.
_opened_folders: set[str] = set()


def distrust_folders(folders: Iterable[str]) -> None:
    """Commands can now write these too."""
    if not _opened_folders.issuperset(folders := list(folders)):
        _opened_folders.update(folders)
        _split_path.cache_clear()


def find_program(name: str, cwd: Path) -> str | None:
    folders, writable = _search_path(cwd)
    for place in (os.path.join(folder, name) for folder in folders):
        is_program = os.access(place, os.X_OK) and os.path.isfile(place)
        if is_program and not (os.path.islink(place) and within_any(os.path.realpath(place), writable)):
            return place
    return None


def trusted_environment(cwd: Path) -> dict[str, str]:
    """pi's own, less the folders of PATH that commands can write."""
    folders, _ = _search_path(cwd)
    return os.environ | {"PATH": os.pathsep.join(folders) or os.defpath}


def _search_path(cwd: Path) -> tuple[list[str], list[str]]:
    """The folders to search, and those that commands can write."""
    return _split_path(cwd, *map(os.environ.get, ("PATH", "HOME", "TMPDIR")))


@lru_cache(16)
def _split_path(cwd: Path, *_cache_key: str | None) -> tuple[list[str], list[str]]:
    places = Places(cwd)
    # One that holds the home folder holds the user's own programs too.
    writable = [path for path in writable_places(places) if not within(places.home, path)]
    writable += [cache_home(places), *_opened_folders]
    listed = [os.path.realpath(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    folders = [folder for folder in listed if not within_any(folder, writable)]
    if len(folders) < len(listed):
        # Whoever can write beside pi can change pi itself.
        folders += {os.path.realpath(f"{sys.prefix}/bin")}.intersection(listed).difference(folders)
    return folders, writable

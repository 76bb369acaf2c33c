"""Where pi looks for the programs that it runs itself: never where a sandboxed command could plant one."""

import os
import sys
from functools import lru_cache
from pathlib import Path

from pi_core.config.places import Places
from pi_core.config.writable import cache_folders, shared_temp_folders, temp_folder
from pi_core.system.paths import within, within_any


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
    writable = [places.root, *places.git_folders, temp_folder(), *shared_temp_folders(places)]
    # One that holds the home folder holds the user's own programs too.
    writable = [path for path in writable if not within(places.home, path)] + cache_folders(places)
    listed = [os.path.realpath(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    folders = [folder for folder in listed if not within_any(folder, writable)]
    if len(folders) < len(listed):
        # Whoever can write beside pi can change pi itself.
        folders += {os.path.realpath(f"{sys.prefix}/bin")}.intersection(listed).difference(folders)
    return folders, writable

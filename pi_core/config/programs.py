"""Where pi looks for the programs that it runs itself: never where a sandboxed command could plant one."""

import os
import sys
from functools import lru_cache
from pathlib import Path

from pi_core.config.places import Places
from pi_core.config.writable import cache_folders, shared_temp_folders, temp_folder
from pi_core.system.paths import within


def find_program(name: str, cwd: Path) -> str | None:
    folders, writable = _search_path(cwd, *map(os.environ.get, ("PATH", "HOME", "TMPDIR")))
    for place in (os.path.join(folder, name) for folder in folders):
        is_program = os.access(place, os.X_OK) and os.path.isfile(place)
        if is_program and not (os.path.islink(place) and _lies_in(os.path.realpath(place), writable)):
            return place
    return None


def trusted_environment(cwd: Path) -> dict[str, str]:
    """pi's own, less the folders of PATH that commands can write."""
    folders, _ = _search_path(cwd, *map(os.environ.get, ("PATH", "HOME", "TMPDIR")))
    return os.environ | {"PATH": os.pathsep.join(folders) or os.defpath}


@lru_cache(16)
def _search_path(cwd: Path, *_variables: str | None) -> tuple[list[str], list[str]]:
    """The folders to search, and those that commands can write."""
    places = Places(cwd)
    writable = [places.root, *places.git_folders, temp_folder(), *shared_temp_folders(places)]
    # One that holds the home folder holds the user's own programs too.
    writable = [path for path in writable if not within(places.home, path)] + cache_folders(places)
    listed = [os.path.realpath(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    folders = [folder for folder in listed if not _lies_in(folder, writable)]
    if len(folders) < len(listed):
        # Whoever can write beside pi can change pi itself.
        folders += {os.path.realpath(f"{sys.prefix}/bin")}.intersection(listed).difference(folders)
    return folders, writable


def _lies_in(path: str, folders: list[str]) -> bool:
    return any(within(path, folder) for folder in folders)

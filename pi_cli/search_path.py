"""Keeps another Python's packages on PYTHONPATH, as from Nix or ROS, from hiding pi's own.

The variable itself stays, for commands.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType


def set_foreign_paths_aside() -> None:
    entries = os.environ.get("PYTHONPATH")
    if not entries or sys.flags.ignore_environment:
        return
    listed = [os.path.abspath(entry) for entry in entries.split(os.pathsep)]
    libraries = [entry for entry in sys.path if entry not in listed and os.path.isdir(f"{entry}/msgspec")]
    if not libraries:  # pi itself is installed through the variable
        return
    own = {os.path.dirname(os.path.dirname(__file__)), os.path.dirname(os.__file__)}
    foreign = [entry for entry in listed if entry not in own]
    sys.path[:] = [entry for entry in sys.path if entry not in foreign]
    sys.meta_path.append(ExtensionsOnlyFinder(foreign))


class ExtensionsOnlyFinder:
    """What an extension imports, and pi's Python lacks, is still looked for there."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        frame: FrameType | None = sys._getframe()
        while frame and not frame.f_globals.get("__name__", "").startswith("pi_extension_"):
            frame = frame.f_back
        return PathFinder.find_spec(name, self._folders) if frame and path is None else None

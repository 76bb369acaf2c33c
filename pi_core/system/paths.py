"""Paths as the system sees them."""

import os


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def find_program(name: str) -> str | None:
    """Only in the absolute folders of PATH, so that a project cannot supply its own."""
    places = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((place for place in places if os.access(place, os.X_OK) and os.path.isfile(place)), None)

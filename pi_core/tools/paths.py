"""Paths as the model gives them, and as it is shown them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pi_core.agent.tool import ToolError


class MissingPathError(ToolError):
    def __init__(self, text: str, path: str) -> None:
        super().__init__(text)
        self.path = path


def resolve(path: str, cwd: Path) -> Path:
    """The absolute path. Only a leading `~/` is expanded; links and `..` are left to the system."""
    if "\0" in path:
        raise ToolError("A path cannot hold a NUL character. Remove it.")
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser(path)
    return cwd / path


def printable(name: str | Path) -> str:
    """The name on one line, with bytes that are not UTF-8 written as `\\xNN`."""
    return os.fsencode(name).decode(errors="backslashreplace").replace("\n", "\\n")


@contextmanager
def explained(action: str, path: str) -> Iterator[None]:
    """Turn the system's refusals into errors for the model."""
    try:
        yield
    except OSError as error:
        text = f"Cannot {action} {path}: {error.strerror or error}."
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            raise MissingPathError(text, path) from None
        raise ToolError(text) from None

"""Which projects' `.pi/` folders may load, and whether what was trusted is still what is there."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pi_core.config.files import read_json, update_json
from pi_core.config.paths import data_dir
from pi_core.errors import ConfigError
from pi_core.system.imports import importing
from pi_core.tools.paths import printable

# These run code, set permissions or pick the provider.
SENSITIVE_NAMES = (
    "settings.json",
    "mcp.json",
    "extensions",
)
MAX_FILES = 2000


def untrusted_files(root: Path) -> list[str]:
    """What awaits the user's trust: all of `.pi/` at first, later the sensitive files that changed."""
    folder = root / ".pi"
    if not os.path.isdir(folder):
        return []
    trusted = _trusted(root)
    if trusted is None:
        # `~/.pi/agent` is the TypeScript pi's own folder, not a project's.
        names = {path.name for path in folder.glob("*")} - {"agent", *SENSITIVE_NAMES}
        names.update(islice(_sensitive_files(folder), MAX_FILES))
    else:
        names = {name for name, _ in _digests(folder).items() ^ trusted.items()}
    return sorted(f".pi/{name}" for name in names)


def trust(root: Path) -> None:
    """Trust the project's `.pi/` as it is now."""
    digests = _digests(root / ".pi")
    update_json(data_dir() / "trusted.json", lambda data: data.update({_key(root): digests}))


def _key(root: Path) -> str:
    return printable(os.path.realpath(root))


def _trusted(root: Path) -> dict[str, str] | None:
    digests = read_json(data_dir() / "trusted.json").get(_key(root))
    return digests if isinstance(digests, dict) else None


def _sensitive_files(folder: Path) -> Iterator[str]:
    for name in SENSITIVE_NAMES:
        if os.path.isfile(folder / name):
            yield name
        for parent, _, files in os.walk(folder / name, followlinks=True):
            yield from (os.path.relpath(os.path.join(parent, file), folder) for file in files)


def _digests(folder: Path) -> dict[str, str]:
    names = list(islice(_sensitive_files(folder), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise ConfigError(f"{folder / 'extensions'} holds over {MAX_FILES} files. Move libraries out of it.")
    return {printable(name): _digest(folder / name) for name in names if (folder / name).is_file()}


def _digest(path: Path) -> str:
    with importing("hashlib"):
        import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None

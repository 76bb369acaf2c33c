"""Whether a project's files may steer pi, and whether what was trusted is still what is there.

`trusted.json` maps a project's root to the digests of its files, by their paths from its `.pi/` folder.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from pi_core.config.files import read_json, update_json
from pi_core.config.markdown import list_folder, markdown_files
from pi_core.config.paths import data_dir, project_root
from pi_core.config.resources import outward_links, project_skill_folders
from pi_core.config.skills import skill_files
from pi_core.errors import ConfigError
from pi_core.system.imports import importing
from pi_core.tools.paths import printable

# These run code, set permissions or pick the provider.
SENSITIVE_NAMES = ("settings.json", "mcp.json", "extensions")
TEXT_FOLDERS = ("prompts", "rules")
MAX_FILES = 2000
VERSION = {"": "2"}  # an entry without it lists only the sensitive files


class Distrust(Struct):
    files: list[str]  # from the project's root; while any awaits trust, none of the project's texts load
    covers_settings: bool  # a reworded skill must not cost a project its deny rules


def distrust(cwd: Path) -> Distrust:
    """What awaits the user's trust: everything at first, later the files that changed."""
    folder = project_root(cwd) / ".pi"
    texts = _text_files(cwd)
    if not texts and not os.path.isdir(folder):
        return Distrust([], False)
    trusted = _trusted(folder.parent)
    if trusted is None:
        # `~/.pi/agent` is the TypeScript pi's own folder, not a project's.
        names = {path.name for path in list_folder(folder)} - {"agent", *SENSITIVE_NAMES}
        names.update(islice(_sensitive_files(folder), MAX_FILES))
        names.update(name for name in texts if name.startswith("../"))
        return Distrust(_from_root(names), bool(names))
    was_sensitive = {name: digest for name, digest in trusted.items() if _is_sensitive(name)}
    sensitive = {name for name, _ in _sensitive_digests(folder).items() ^ was_sensitive.items()}
    if not VERSION.items() <= trusted.items():
        if not sensitive:
            with suppress(OSError, ConfigError):
                trust(cwd)  # its texts have been loading all along, so they count from here
        return Distrust(_from_root(sensitive), bool(sensitive))
    reworded = {name for name, _ in _text_digests(texts).items() - trusted.items()}
    return Distrust(_from_root(sensitive | reworded), bool(sensitive))


def trust(cwd: Path) -> None:
    """Trust the project's files as they are now."""
    root = project_root(cwd)
    # Those of the project's other folders stay trusted.
    kept = {name: digest for name, digest in (_trusted(root) or {}).items() if name.startswith("../")}
    digests = VERSION | kept | _text_digests(_text_files(cwd)) | _sensitive_digests(root / ".pi")
    update_json(data_dir() / "trusted.json", lambda data: data.update({_key(root): digests}))


def _key(root: Path) -> str:
    return printable(os.path.realpath(root))


def _trusted(root: Path) -> dict[str, str] | None:
    digests = read_json(data_dir() / "trusted.json").get(_key(root))
    return digests if isinstance(digests, dict) else None


def _from_root(names: set[str]) -> list[str]:
    return sorted(name.removeprefix("../") if name.startswith("../") else f".pi/{name}" for name in names)


def _is_sensitive(name: str) -> bool:
    return name.partition("/")[0] in SENSITIVE_NAMES


def _sensitive_files(folder: Path) -> Iterator[str]:
    for name in SENSITIVE_NAMES:
        if os.path.isfile(folder / name):
            yield name
        for parent, _, files in os.walk(folder / name, followlinks=True):
            yield from (os.path.relpath(os.path.join(parent, file), folder) for file in files)


def _sensitive_digests(folder: Path) -> dict[str, str]:
    names = list(islice(_sensitive_files(folder), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise ConfigError(f"{folder / 'extensions'} holds over {MAX_FILES} files. Move libraries out of it.")
    return {printable(name): _digest(folder / name) for name in names if (folder / name).is_file()}


def _text_files(cwd: Path) -> dict[str, Path | None]:
    """Those that pi puts before the model, by name. Of a link that leads out, only its target counts."""
    folder = project_root(cwd) / ".pi"
    files = [file for name in ("", *TEXT_FOLDERS) for file in markdown_files(folder / name)]
    files += [file for top in (folder / "skills", *project_skill_folders(cwd)) for file in skill_files(top)]
    named: dict[str, Path | None] = {os.path.relpath(file, folder): file for file in files}
    named |= {
        f"{os.path.relpath(link, folder)} -> {os.path.realpath(link)}": None for link in outward_links(cwd)
    }
    return {printable(name): file for name, file in named.items()}


def _text_digests(files: dict[str, Path | None]) -> dict[str, str]:
    """One that cannot be read does not load either, and is named in a warning then."""
    return {
        name: _digest(file) if file and os.path.isfile(file) and os.access(file, os.R_OK) else ""
        for name, file in files.items()
    }


def _digest(path: Path) -> str:
    with importing("hashlib"):
        import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None

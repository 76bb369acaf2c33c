"""Which files of each kind lie at a place, and the lists of paths and patterns that choose among them."""

import glob
import os
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

from pi_core.config.markdown import list_folder, markdown_files
from pi_core.config.skills import MAX_DEPTH, skill_files
from pi_core.errors import ConfigError
from pi_core.system.globs import GlobError, matches_path

Kind = Literal["extensions", "skills", "prompts", "themes", "rules"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SCRIPT_SUFFIXES = (".ts", ".js", ".mts", ".mjs", ".cjs")  # upstream's extensions
MAX_MATCHES = 2000
_MARKS = ("!", "+", "-")


class ResourceFile(Struct, frozen=True):
    kind: Kind
    path: Path
    scope: Literal["built-in", "user", "project", "temporary"]
    package: str | None = None  # the source of the package that holds it
    name: str | None = None  # of a template, if its file's name is not enough


def files_at(kind: Kind, place: Path, nested: bool = False) -> list[Path]:
    """The file itself, or those in the folder. `nested` takes templates from subfolders too."""
    if not os.path.isdir(place):
        return [place] if os.path.exists(place) else []
    match kind:
        case "skills":
            return list(skill_files(place))
        case "themes":
            return list_folder(place, ".json")
        case "extensions":
            return [file for path in list_folder(place) for file in _extension_at(path)]
    return _markdown_below(place, MAX_DEPTH if nested else 0)


def _extension_at(path: Path) -> list[Path]:
    if path.suffix.lower() in (".py", *SCRIPT_SUFFIXES):
        return [path]
    return [
        entry for name in ("index.ts", "index.js", "src/index.ts") if os.path.isfile(entry := path / name)
    ][:1]


def _markdown_below(folder: Path, depth: int) -> list[Path]:
    below = [path for path in list_folder(folder) if depth and not path.is_symlink() and path.is_dir()]
    return markdown_files(folder) + [file for each in below for file in _markdown_below(each, depth - 1)]


def listed_files(
    kind: Kind, base: Path, entries: Sequence[str], found: Iterable[Path], on_missing: Callable[[str], None]
) -> list[Path]:
    """`found` and what the entries name, less what they exclude. Paths start from `base`."""
    files = list(found)
    for entry in entries:
        if entry.startswith((*_MARKS, "builtin:")):
            continue
        place = _absolute(entry, base)
        if os.path.exists(place):
            files += files_at(kind, Path(place), nested=True)
        elif "*" in entry or "?" in entry:
            matches = glob.iglob(os.path.expanduser(entry), root_dir=base, recursive=True)
            for match in sorted(islice(matches, MAX_MATCHES)):
                files += files_at(kind, Path(_absolute(match, base)), nested=True)
        else:
            on_missing(entry)
    return narrowed(files, base, [entry for entry in entries if entry.startswith(_MARKS)])


def narrowed(files: list[Path], base: Path, patterns: Sequence[str]) -> list[Path]:
    """A plain glob keeps only its matches and `!glob` drops them; `+path` and `-path` overrule both."""
    if not patterns:
        return files
    wanted = [pattern for pattern in patterns if not pattern.startswith(_MARKS)]
    dropped, forced, barred = ([each[1:] for each in patterns if each.startswith(mark)] for mark in _MARKS)

    def matches(file: Path, globs: list[str]) -> bool:
        root = str(base) if file.is_relative_to(base) else "/"
        try:
            return any(matches_path(each, str(file), root) for each in globs)
        except GlobError as error:
            raise ConfigError(f"In the settings for {base}: {error}") from None

    def is_named(file: Path, paths: list[str]) -> bool:
        return any(file.is_relative_to(_absolute(path, base)) for path in paths)

    def is_kept(file: Path) -> bool:
        passes = (not wanted or matches(file, wanted)) and not matches(file, dropped)
        return (passes or is_named(file, forced)) and not is_named(file, barred)

    return list(filter(is_kept, files))


def _absolute(path: str, base: Path) -> str:
    return os.path.normpath(base / os.path.expanduser(path))

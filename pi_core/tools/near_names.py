"""The files that a wrong path probably meant. They are offered, never opened in its place."""

import os
import time
import unicodedata
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

from pi_core.agent.tool import ToolContext
from pi_core.system.imports import importing
from pi_core.tools.paths import printable
from pi_core.tools.retyping import as_retyped
from pi_core.tools.walk import walk

MAX_OFFERED = 3
MIN_SCORE = 75
WALK_SECONDS = 0.5


def suggest_paths(missing: Path, context: ToolContext) -> str:
    """A sentence for the model, or nothing. It names no file that the model may not read. Blocks."""
    if (twin := lookalike(missing)) and context.may_read(twin):
        return describe_lookalike(twin, context.cwd)
    found = dict.fromkeys([*_namesakes(missing, context.cwd), *_respellings(missing)])
    offered = [_shown(path, context.cwd) for path in islice(filter(context.may_read, found), MAX_OFFERED)]
    return f"Did you mean {' or '.join(offered)}?" if offered else ""


def lookalike(missing: Path) -> Path | None:
    """An existing path that differs only in case, accents' encoding, typography or invisible characters."""
    found = Path(missing.anchor)
    for part in missing.parts[1:]:
        if not os.path.lexists(found / part):
            wanted = _appearance(part)
            if not (twins := [name for name in _names_in(found) if _appearance(name) == wanted]):
                return None
            part = min(twins)
        found /= part
    return None if found == missing else found


def describe_lookalike(twin: Path, cwd: Path) -> str:
    """A model cannot see such a difference either, so the characters are spelled out."""
    name = _shown(twin, cwd)
    odd = [f"U+{ord(letter):04X}" for letter in dict.fromkeys(name) if _is_deceptive(letter)]
    spelling = f" It holds {', '.join(odd)}: copy it exactly, or use a glob in a command." if odd else ""
    return f'There is a name that only looks the same: "{name}".{spelling}'


def _is_deceptive(letter: str) -> bool:
    return bool(unicodedata.combining(letter)) or _visible(as_retyped(letter)) != letter


def _visible(text: str) -> str:
    return "".join(letter for letter in text if unicodedata.category(letter) != "Cf")


def _appearance(name: str) -> str:
    return (name if name.isascii() else _visible(as_retyped(name))).strip().casefold()


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _namesakes(missing: Path, cwd: Path) -> list[Path]:
    """The project's files of that name, those whose folders agree best first."""

    def agreement(path: Path) -> int:
        return len(set(path.parts) & set(missing.parts))

    wanted, deadline = _appearance(missing.name), time.monotonic() + WALK_SECONDS
    names = takewhile(lambda _: time.monotonic() < deadline, walk(cwd))
    paths = [cwd / name for name in names if _appearance(name.rpartition("/")[2]) == wanted]
    return sorted(filter(os.path.exists, paths), key=agreement, reverse=True)


def _respellings(missing: Path) -> Iterator[Path]:
    """The path with its first missing part spelled a little differently, or with another extension."""
    with importing("rapidfuzz"):
        from rapidfuzz import fuzz

    folder = next(parent for parent in missing.parents if os.path.exists(parent))
    wrong, *rest = missing.relative_to(folder).parts

    def score(name: str) -> float:
        return max(fuzz.ratio(name, wrong), MIN_SCORE if Path(name).stem == Path(wrong).stem else 0)

    close = [name for name in sorted(_names_in(folder)) if score(name) >= MIN_SCORE]
    paths = (folder.joinpath(name, *rest) for name in sorted(close, key=score, reverse=True))
    return filter(os.path.exists, paths)


def _shown(path: Path, cwd: Path) -> str:
    return printable(path.relative_to(cwd) if path.is_relative_to(cwd) else path)

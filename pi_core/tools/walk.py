"""Listing files as git would: what .gitignore excludes is left out, in a repository or not."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pi_core.config.errors import ConfigError
from pi_core.config.files import read_text
from pi_core.config.paths import project_root

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Ignored:
    """The rules in force in one folder. Paths are absolute, and those of folders end in a slash."""

    def __init__(self, rules: "tuple[tuple[int, GitIgnoreSpec], ...]" = ()) -> None:
        self._rules = rules  # the innermost first, each with the length of its folder's path

    @classmethod
    def above(cls, folder: Path) -> "Ignored":
        """What reaches a folder from outside. Nothing does if it is excluded itself, yet was asked for."""
        root = project_root(folder)
        place = os.path.join(root, "")
        user_rules = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        ignored = cls()._with(place, user_rules)._with(place, root / ".git/info/exclude")
        for name in folder.relative_to(root).parts:
            ignored, place = ignored.inside(place), f"{place}{name}/"
            if place in ignored:
                ignored = cls()
        return ignored

    def inside(self, folder: str) -> "Ignored":
        return self._with(folder, Path(folder, ".gitignore"))

    def _with(self, folder: str, file: Path) -> "Ignored":
        try:
            text = read_text(file)
        except ConfigError:
            return self
        if not text:
            return self
        from pathspec import GitIgnoreSpec

        patterns: list[Any] = []
        for line in text.split("\n"):
            with suppress(ValueError):  # git, too, passes over a malformed line
                line += "/*" if line.endswith("/**") else ""  # or pathspec would match the folder itself
                patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
        return Ignored(((len(folder), GitIgnoreSpec(patterns, backend="simple")), *self._rules))

    def __contains__(self, path: str) -> bool:
        for start, spec in self._rules:
            if (verdict := spec.check_file(path[start:]).include) is not None:
                return verdict
        return False


def entries(folder: str) -> list[str]:
    """The names in a folder, sorted. Those of folders end in a slash; links are not followed."""
    with os.scandir(folder) as found:
        names = [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in found]
    return sorted(names, key=str.casefold)


def walk(root: Path) -> Iterator[str]:
    """The files under `root`, relative to it, the shallowest first. Lazy; it blocks."""
    root = root.resolve()
    top = os.path.join(root, "")
    pending = deque([(top, Ignored.above(root))])
    while pending:
        folder, ignored = pending.popleft()
        try:
            names = entries(folder)
        except OSError:
            continue
        if ".gitignore" in names:
            ignored = ignored.inside(folder)
        for name in names:
            if name in (".git", ".git/") or folder + name in ignored:
                continue
            if name.endswith("/"):
                pending.append((folder + name, ignored))
            else:
                yield folder[len(top) :] + name

"""Listing files as git would: what .gitignore excludes is left out, in a repository or not."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pi_core.config.files import read_text
from pi_core.config.paths import project_root
from pi_core.errors import ConfigError
from pi_core.system.globs import parse_ignore_line


class IgnoreRule(NamedTuple):
    start: int  # the length of its folder's path
    regex: re.Pattern[str]
    excludes: bool


class Ignored:
    """The rules in force in one folder. Paths are absolute, and those of folders end in a slash."""

    def __init__(self, rules: tuple[IgnoreRule, ...] = ()) -> None:
        self._rules = rules  # the strongest first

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
        patterns = filter(None, map(parse_ignore_line, reversed(text.split("\n"))))
        rules = [IgnoreRule(len(folder), regex, excludes) for regex, excludes in patterns]
        return Ignored((*rules, *self._rules))

    def __contains__(self, path: str) -> bool:
        for start, regex, excludes in self._rules:
            relative = path[start:]
            for match in regex.finditer(relative):
                # The group marks a matched folder. One further up was judged when it was entered.
                if not match.lastgroup or match.end() == len(relative):
                    return excludes
        return False


def entries(folder: str) -> list[str]:
    """The names in a folder, sorted. Those of folders end in a slash; links are not followed."""
    with os.scandir(folder) as found:
        names = [f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in found]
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

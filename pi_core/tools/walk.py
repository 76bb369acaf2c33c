"""Listing files as git would: what .gitignore excludes is left out, in a repository or not."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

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


class Skipped(Struct):
    """What a walk has passed over so far, relative to its root. Folders end in a slash."""

    links: list[str] = field(default_factory=list)  # those to files are also yielded, by name
    ignored: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def keep_folders_and(self, is_wanted: Callable[[str], bool]) -> None:
        for names in (self.links, self.ignored):
            names[:] = [name for name in names if name.endswith("/") or is_wanted(name)]


def entries(folder: str) -> dict[str, bool]:
    """The names in a folder, sorted, and whether each is a link. Those of real folders end in a slash."""
    with os.scandir(folder) as found:
        names = {
            f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name: entry.is_symlink()
            for entry in found
        }
    return {name: names[name] for name in sorted(names, key=str.casefold)}


def walk(root: Path, skipped: Skipped | None = None) -> Iterator[str]:
    """The files and links under `root`, relative to it, the shallowest first. Lazy; it blocks."""
    root, skipped = root.resolve(), skipped or Skipped()
    top = os.path.join(root, "")
    pending = deque([(top, Ignored.above(root))])
    while pending:
        folder, ignored = pending.popleft()
        try:
            names = entries(folder)
        except OSError:
            skipped.unreadable.append(folder[len(top) :])
            continue
        if ".gitignore" in names:
            ignored = ignored.inside(folder)
        for name, is_link in names.items():
            path, relative = folder + name, folder[len(top) :] + name
            if name in (".git", ".git/"):
                continue
            if path in ignored:
                skipped.ignored.append(relative)
            elif name.endswith("/"):
                pending.append((path, ignored))
            else:
                if is_link and os.path.exists(path):
                    skipped.links.append(f"{relative}/" if os.path.isdir(path) else relative)
                yield relative

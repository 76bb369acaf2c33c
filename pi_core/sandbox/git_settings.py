"""Judges changes to what git obeys by their content, and puts back those that could make it run something."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from pi_core.config.git import beside, is_git_folder, read_small, setting_values, user_config_files
from pi_core.config.places import Places
from pi_core.sandbox.git_config import risky_keys, without_keys
from pi_core.system.files import replace_with_link, replacing, set_mode
from pi_core.system.paths import within_any

CONFIGS = ("config", "config.worktree")
POINTERS = (".git", "commondir")  # they send git to another folder
SETTINGS = (*CONFIGS, "commondir", "hooks")
MAX_SEARCHED_FOLDERS = 1000


class Copy(NamedTuple):
    mode: int
    content: bytes


class GitChange(NamedTuple):
    path: str
    keys: list[str]  # of a config


def copy_of(path: str) -> Copy | None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Copy(mode, os.fsencode(os.readlink(path)))
        if stat.S_ISREG(mode):
            return Copy(mode, Path(path).read_bytes())
    return None


def files_in(place: str) -> Iterator[str]:
    yield place
    for folder, _, names in () if os.path.islink(place) else os.walk(place):
        yield from (f"{folder}/{name}" for name in names if not name.endswith(".sample"))


def settings_in(repository: str) -> Iterator[str]:
    """Of a git folder, or a `.git` file."""
    yield repository
    yield from (file for name in SETTINGS for file in files_in(f"{repository}/{name}"))


def repositories_in(top: str, limit: int | None = None) -> Iterator[str]:
    """Git folders and `.git` files, nearest first."""
    folders = [top]
    for folder in islice(folders, limit):
        if is_git_folder(folder):
            yield folder
            folders += [f"{folder}/modules", f"{folder}/worktrees"]
            continue
        with suppress(OSError), os.scandir(folder) as listing:
            for item in listing:
                if item.is_dir(follow_symlinks=False):
                    folders += [] if limit and item.name == "node_modules" else [item.path]
                elif item.name == ".git":
                    yield item.path


class GitSettings:
    """`users_own` holds contents that the user's repositories had, which may come back or be copied."""

    def __init__(
        self,
        places: Places,
        users_own: set[Copy],
        opened: Iterable[str] = (),
        may_change: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self.places, self.users_own, self.may_change = places, users_own, may_change
        self.before: dict[str, Copy | None] = {}  # what awaits judgement, as it was
        self._tops = [*places.folders(), *places.git_folders, *places.local_remotes, *opened]

    def is_guarded(self, path: str) -> bool:
        return within_any(path, self._tops)

    def remember(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self.before and (old := self.before.setdefault(path, copy_of(path))):
                self.users_own.add(old)

    def risk(self, path: str, old: Copy | None, new: Copy | None) -> GitChange | None:
        if new is None or new == old or path.endswith(".sample") or self.may_change(path):
            return None
        name, keys = os.path.basename(path), []
        if name in POINTERS:
            target = beside(path, os.fsdecode(new.content).removeprefix("gitdir:").strip())
            if self.is_guarded(target):
                return None
        elif name in CONFIGS and stat.S_ISREG(new.mode) and not self.places.is_hook(path):
            keys = risky_keys(path, old.content if old else b"", new.content, self.places)
            if not keys:
                return None
        return None if self._is_users_own(path, new) else GitChange(path, keys)

    def _is_users_own(self, path: str, new: Copy) -> bool:
        """As in a copy of a repository, or one made from the user's template."""
        files = user_config_files()
        templates = [
            beside(file, each) for file in files for each in setting_values(read_small(file), "templatedir")
        ]
        present = (found for top in self._tops for found in repositories_in(top, MAX_SEARCHED_FOLDERS))
        others = (file for place in (*templates, *present) for file in settings_in(place))
        unchanged = (copy_of(file) for file in others if file != path and file not in self.before)
        # A hook that the user has switched off is not theirs to run.
        runnable = (
            each for each in (*self.users_own, *unchanged) if each and each.mode & 0o100 >= new.mode & 0o100
        )
        return any(each.content == new.content for each in runnable)

    def changes(self) -> list[tuple[GitChange, Copy | None]]:
        """What git would obey since the last time, each with what was there before."""
        risks = [(self.risk(path, old, copy_of(path)), old) for path, old in self.before.items()]
        self.before = {}
        return [(change, old) for change, old in risks if change]

    def put_back(self) -> list[tuple[GitChange, str]]:
        """Undo those changes. Returns each with the name under which the refused content is kept."""
        undone = []
        for change, old in self.changes():
            names = (f"{change.path}.refused{number or ''}.sample" for number in count())
            kept = next(name for name in names if not os.path.lexists(name))
            with suppress(OSError):
                os.chmod(os.path.dirname(kept), os.stat(os.path.dirname(kept)).st_mode | stat.S_IRWXU)
                if not old and change.keys and (new := copy_of(change.path)):  # its remotes and branches stay
                    old = Copy(new.mode, without_keys(new.content, change.keys, self.places))
                os.rename(change.path, kept)
                undone.append((change, kept))
                if old:
                    _write(change.path, old)
        return undone


def _write(path: str, copy: Copy) -> None:
    if stat.S_ISLNK(copy.mode):
        replace_with_link(os.fsencode(path), copy.content)
    else:
        with replacing(Path(path)) as file:
            file.write(copy.content)
            set_mode(file, copy.mode)

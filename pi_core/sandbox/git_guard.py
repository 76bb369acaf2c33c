"""Keeps a command from leaving hooks or settings that git would later obey outside the sandbox.

What is plain beforehand is refused. The rest, and everything where calls cannot be watched, is judged by
its content afterwards and put back.
"""

import errno
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from pi_core.config.git import beside, is_git_folder, read_small, setting_values, user_config_files
from pi_core.config.places import Places
from pi_core.sandbox.git_config import risky_keys
from pi_core.system import procfs
from pi_core.system.files import replace_with_link, replacing, set_mode
from pi_core.system.paths import within_any
from pi_core.system.watcher import PROCEED, FileCall, Ruling

CONFIGS = ("config", "config.worktree")
POINTERS = (".git", "commondir")  # they send git to another folder
SETTINGS = (*CONFIGS, "commondir", "hooks")
NOTABLE_NAMES = frozenset({*SETTINGS, ".git", "HEAD", "objects", "refs"})
MAX_SEARCHED_FOLDERS = 1000
CLOCK_TICK_SECONDS = 0.02


class Copy(NamedTuple):
    mode: int
    content: bytes


class GitChange(NamedTuple):
    path: str
    keys: list[str]  # of a config


def _copy(path: str) -> Copy | None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return Copy(mode, os.fsencode(os.readlink(path)))
        if stat.S_ISREG(mode):
            return Copy(mode, Path(path).read_bytes())
    return None


def _files_in(place: str) -> Iterator[str]:
    yield place
    for folder, _, names in () if os.path.islink(place) else os.walk(place):
        yield from (f"{folder}/{name}" for name in names if not name.endswith(".sample"))


def _settings_in(git_folder: str) -> Iterator[str]:
    return (file for name in SETTINGS for file in _files_in(f"{git_folder}/{name}"))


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
                    folders += [item.path] if not (limit and item.name == "node_modules") else []
                elif item.name == ".git":
                    yield item.path


class GitGuard:
    def __init__(
        self,
        places: Places,
        opened: Iterable[str] = (),
        may_change: Callable[[str], bool] = lambda path: False,
        on_refusal: Callable[[GitChange], None] = lambda change: None,
    ) -> None:
        self._places = places
        self._may_change = may_change
        self._on_refusal = on_refusal
        self._guarded = [*places.folders(), *places.git_folders, *places.local_remotes, *opened]
        self._hook_places = tuple(f"{place}/" for place in places.hook_places)
        self._unwatched_since = 0.0
        self._tops: list[str] = []
        self._hook_folders: list[str] = []
        self._lock = threading.Lock()
        self._before: dict[str, Copy | None] = {}
        self._folders: set[str] = set()  # any setting in these that is not in `_before` is new

    def remember(self, tops: list[str], hook_places_too: bool) -> None:
        """Before a command whose calls are not watched. Repositories are looked for in `tops`."""
        self._tops = tops
        self._unwatched_since = time.time() - CLOCK_TICK_SECONDS
        for place in self._repositories():
            self._before |= {file: _copy(file) for file in (place, *_settings_in(place))}
            self._folders.add(place)
        if hook_places_too:
            self._hook_folders = self._places.hook_places
            self._before |= {file: _copy(file) for place in self._hook_folders for file in _files_in(place)}

    def _repositories(self) -> set[str]:
        tops = [*self._places.git_folders, *self._tops]
        return {found for top in tops for found in repositories_in(top, MAX_SEARCHED_FOLDERS)}

    def _appeared_unwatched(self) -> Iterator[str]:
        """Files that were not there before. A repository that was only moved keeps what it had."""
        known = set(self._before.values())
        for place in self._repositories() - self._folders:
            with suppress(OSError):
                if (
                    max(os.lstat(each).st_ctime for each in (place, os.path.dirname(place)))
                    > self._unwatched_since
                ):
                    yield from (file for file in (place, *_settings_in(place)) if _copy(file) not in known)
        yield from (file for place in self._hook_folders for file in _files_in(place))

    def judge(self, call: FileCall) -> Ruling:
        path, source = call.path, call.source
        is_notable = source or "/hooks/" in path or path.rpartition("/")[2] in NOTABLE_NAMES
        if not (is_notable or f"{path}/".startswith(self._hook_places)) or call.action in (
            "remove",
            "attributes",
        ):
            return PROCEED
        with self._lock:
            change = self._judge_source(call) or (self._judge_path(call) if self._is_guarded(path) else None)
        if change and not self._may_change(change.path):
            self._on_refusal(change)
            return errno.EACCES
        return PROCEED

    def _is_guarded(self, path: str) -> bool:
        return within_any(path, self._guarded)

    def _judge_source(self, call: FileCall) -> GitChange | None:
        source = call.source
        if call.action == "link" and self._is_guarded(source):  # it could be changed by its other name
            folder, name = _split_setting(source)
            if (name in SETTINGS and is_git_folder(folder)) or f"{source}/".startswith(self._hook_places):
                return GitChange(source, [])
        if call.action == "move" and self._is_guarded(call.path) and os.path.isdir(source):
            if not (self._is_guarded(source) or os.path.islink(source)):
                for found in repositories_in(source):
                    self._expect_new(call.path + found.removeprefix(source))
            # What awaits judgement moves along.
            for old in [each for each in (*self._folders, *self._before) if within_any(each, [source])]:
                new = call.path + old.removeprefix(source)
                self._folders |= {new} if old in self._folders else set()
                self._before |= {new: self._before[old]} if old in self._before else {}
        return None

    def _expect_new(self, place: str) -> None:
        self._folders.add(place)
        self._before.setdefault(place, None)

    def _judge_path(self, call: FileCall) -> GitChange | None:
        path = call.path
        folder, name = _split_setting(path)
        if f"{path}/".startswith(self._hook_places):
            # A checkout brings the hooks that were committed. Husky writes the same ones on each install.
            if [os.path.basename(word) for word in procfs.command_line(call.pid)[:1]] != ["git"]:
                self._before.setdefault(path, _copy(path))
                moved = _files_in(call.source) if call.source else ()
                for file in (path + each.removeprefix(call.source) for each in moved):
                    self._before.setdefault(file, _copy(file))
        elif name == ".git":
            self._before.setdefault(path, _copy(path))
        elif name in NOTABLE_NAMES and not is_git_folder(folder):
            self._folders.add(folder)  # it may become one
        elif name in SETTINGS and call.action != "mkdir" and not path.endswith(".sample"):
            if name == "hooks":
                return GitChange(path, [])
            old, new = _copy(path), _copy(call.source) if call.action == "move" else None
            if new and name in CONFIGS and (change := self._risk(path, old, new)):  # as git itself writes one
                return change
            if not new or name not in CONFIGS:
                self._before.setdefault(path, old)
            elif path in self._before and not self._risk(path, self._before[path], new):
                self._before[path] = new
        return None

    def _risk(self, path: str, old: Copy | None, new: Copy | None) -> GitChange | None:
        folder, name = _split_setting(path)
        if new is None or new == old or path.endswith(".sample"):
            return None
        if name in CONFIGS and stat.S_ISREG(new.mode) and not f"{path}/".startswith(self._hook_places):
            keys = risky_keys(path, old.content if old else b"", new.content, self._places)
            return GitChange(path, keys) if keys else None
        if name in POINTERS:
            target = beside(path, os.fsdecode(new.content).removeprefix("gitdir:").strip())
            return None if self._is_guarded(target) else GitChange(path, [])
        return None if _is_from_template(path.removeprefix(folder), new) else GitChange(path, [])

    def changes(self) -> list[tuple[GitChange, Copy | None]]:
        """What git would obey since the last time, each with what was there before."""
        with self._lock:
            files = {
                file: None for folder in filter(is_git_folder, self._folders) for file in _settings_in(folder)
            }
            files |= dict.fromkeys(self._appeared_unwatched() if self._unwatched_since else ())
            pairs = (files | self._before).items()
            self._unwatched_since = 0
            self._before, self._folders = {}, set()
        risks = ((self._risk(path, old, _copy(path)), old) for path, old in pairs)
        return [(change, old) for change, old in risks if change and not self._may_change(change.path)]

    def put_back(self) -> list[tuple[GitChange, str]]:
        """Undo those changes. Returns each with the name under which the refused content is kept."""
        undone = []
        for change, old in self.changes():
            names = (f"{change.path}.refused{number or ''}.sample" for number in count())
            kept = next(name for name in names if not os.path.lexists(name))
            with suppress(OSError):
                os.chmod(os.path.dirname(kept), os.stat(os.path.dirname(kept)).st_mode | stat.S_IRWXU)
                os.rename(change.path, kept)
                undone.append((change, kept))
                if old and stat.S_ISLNK(old.mode):
                    replace_with_link(os.fsencode(change.path), old.content)
                elif old:
                    with replacing(Path(change.path)) as file:
                        file.write(old.content)
                        set_mode(file, old.mode)
        return undone


def _split_setting(path: str) -> tuple[str, str]:
    """The folder that would be git's if the path were a setting, and the setting: `hooks` for a hook."""
    folder, name = os.path.split(path)
    if "/hooks/" in path and name != ".git":
        above = path.rpartition("/hooks/")[0]
        if name not in NOTABLE_NAMES or is_git_folder(above):
            return above, "hooks"
    return folder, name


def _is_from_template(name: str, hook: Copy) -> bool:
    """Whether it is one that the user has git copy into every new repository."""
    files = user_config_files()
    templates = (
        beside(file, each) for file in files for each in setting_values(read_small(file), "templatedir")
    )
    return any((known := _copy(folder + name)) and known.content == hook.content for folder in templates)

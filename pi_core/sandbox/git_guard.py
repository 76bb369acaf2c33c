"""Keeps a watched command from leaving hooks or settings that git would later obey outside the sandbox.

What is plain beforehand is refused. What depends on content that is yet to be written is noted for
`GitSettings`, which judges it when the call returns. A job that runs on is refused that too.
"""

import errno
import os
import threading
from collections.abc import Callable

from pi_core.config.git import is_git_folder
from pi_core.sandbox.git_settings import (
    CONFIGS,
    SETTINGS,
    GitChange,
    GitSettings,
    copy_of,
    files_in,
    repositories_in,
    settings_in,
)
from pi_core.system import procfs
from pi_core.system.paths import within
from pi_core.system.watcher import PROCEED, FileCall, Ruling

MAKINGS = ("HEAD", "objects", "refs")  # with these, a folder becomes git's
NOTABLE_NAMES = frozenset({*SETTINGS, *MAKINGS, ".git"})
# These write only what has been committed.
CHECKOUTS = frozenset(
    [
        "checkout",
        "switch",
        "restore",
        "reset",
        "pull",
        "merge",
        "rebase",
        "stash",
        "clone",
        "cherry-pick",
        "revert",
        "read-tree",
    ]
)


def is_checkout(words: list[str]) -> bool:
    return bool(words) and os.path.basename(words[0]) == "git" and not CHECKOUTS.isdisjoint(words[1:6])


class GitGuard:
    def __init__(self, settings: GitSettings, on_refusal: Callable[[GitChange], None]) -> None:
        self._settings, self._places = settings, settings.places
        self._on_refusal = on_refusal
        self._lock = threading.Lock()
        self._new: set[str] = set()  # folders that were not git's when the command first touched them
        self._has_returned = False

    def judge(self, call: FileCall) -> Ruling:
        paths = (call.path, call.source) if call.source else (call.path,)
        if call.action == "attributes" or not (call.source or self._is_notable(call.path)):
            return PROCEED
        with self._lock:
            change = self._refusal(call)
            if change is None and any(map(self._settings.is_guarded, paths)):
                self._note(call)
        if change:
            self._on_refusal(change)
        return errno.EACCES if change else PROCEED

    def put_back(self) -> list[tuple[GitChange, str]]:
        with self._lock:
            before = self._settings.before
            # Such as `src/hooks/` or `config`, in a folder that never became git's.
            for path in [path for path in before if not self._is_obeyed(path)]:
                del before[path]
            self._has_returned = True
            return self._settings.put_back()

    def _is_notable(self, path: str) -> bool:
        return "/hooks/" in path or path.rpartition("/")[2] in NOTABLE_NAMES or self._places.is_hook(path)

    def _is_obeyed(self, path: str) -> bool:
        folder, name = _split_setting(path)
        is_setting = name in SETTINGS and not path.endswith(".sample") and is_git_folder(folder)
        return self._settings.is_guarded(path) and (
            is_setting or name == ".git" or self._places.is_hook(path)
        )

    def _refusal(self, call: FileCall) -> GitChange | None:
        path, settings = call.path, self._settings
        if call.action == "link" and self._is_obeyed(call.source) and not settings.may_change(call.source):
            return GitChange(call.source, [])  # it could be changed by its other name
        if call.action in ("remove", "mkdir") or not self._is_obeyed(path) or self._is_checked_out(call):
            return None
        folder, name = _split_setting(path)
        if call.action == "move" and (new := copy_of(call.source)):  # as git itself writes a config
            return settings.risk(path, settings.before.get(path, copy_of(path)), new)
        is_plain = name == "hooks" and not self._places.is_hook(path) and folder not in self._new
        if (
            is_plain or (self._has_returned and name != ".git" and folder not in self._new)
        ) and not settings.may_change(path):
            return GitChange(path, [])
        return None

    def _is_checked_out(self, call: FileCall) -> bool:
        """A hook in the work tree, or in a repository that is committed as a test's data."""
        is_tracked_place = "/.git/" not in f"{call.path}/" and not any(
            within(call.path, each) for each in self._places.git_folders
        )
        return is_tracked_place and is_checkout(procfs.command_line(call.pid))

    def _note(self, call: FileCall) -> None:
        settings, path, source = self._settings, call.path, call.source
        if call.action == "move" and os.path.isdir(source) and not os.path.islink(source):
            self._note_folder_move(source, path)
        elif source and self._is_obeyed(source):
            settings.remember([source])
        if not (settings.is_guarded(path) and self._is_notable(path)):
            return
        folder, name = _split_setting(path)
        if name in NOTABLE_NAMES and name != ".git" and not is_git_folder(folder):
            self._new.add(folder)
            for each in settings_in(folder) if name in MAKINGS else ():  # what was prepared comes into force
                if settings.risk(each, None, copy_of(each)):
                    settings.before.setdefault(each, None)
                elif os.path.basename(each) in CONFIGS and settings.before.get(each) is None:
                    settings.before.pop(each, None)
        if call.action == "move" and name in CONFIGS and self._is_obeyed(path) and copy_of(source):
            settings.before.pop(path, None)  # it has just been judged
            return
        if name in MAKINGS or self._is_checked_out(call):
            return
        if self._is_obeyed(path):
            settings.remember([path])
        else:
            settings.before.setdefault(path, None)

    def _note_folder_move(self, source: str, target: str) -> None:
        settings = self._settings
        arriving = [
            each for each in settings.before if within(each, source)
        ]  # what awaits judgement moves along
        settings.before |= {target + each.removeprefix(source): settings.before[each] for each in arriving}
        if settings.is_guarded(source) != settings.is_guarded(target):
            files = [file for found in repositories_in(source) for file in settings_in(found)]
            if settings.is_guarded(source):
                settings.remember(files)
            else:
                settings.before |= dict.fromkeys(target + file.removeprefix(source) for file in files)
        if self._is_obeyed(source) and not is_git_folder(source):
            settings.remember(files_in(source))
        if self._is_obeyed(target) and not is_git_folder(source):
            settings.remember(target + file.removeprefix(source) for file in files_in(source))


def _split_setting(path: str) -> tuple[str, str]:
    """The folder that would be git's if the path were a setting, and the setting: `hooks` for a hook."""
    folder, name = os.path.split(path)
    if "/hooks/" in path and name != ".git":
        above = path.rpartition("/hooks/")[0]
        if name not in NOTABLE_NAMES or is_git_folder(above):
            return above, "hooks"
    return folder, name

"""Compares what was saved with what is there now, and keeps the differences that undo should take back."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct, field

from pi_core.config.git import is_git_folder
from pi_core.undo import git_state
from pi_core.undo.git_state import HEAD, SYMBOLIC, TRACKING, Listing, Part, Repository
from pi_core.undo.objects import Objects
from pi_core.undo.rebuildable import Rebuildable
from pi_core.undo.states import (
    UNKNOWN,
    Changes,
    FileState,
    PathChange,
    is_direct,
    is_folder,
    relative,
    same,
    status_of,
)


class Before(Struct):
    """Paths are absolute."""

    files: dict[bytes, FileState | None] = field(default_factory=dict)
    git: dict[tuple[bytes, Part], Listing] = field(default_factory=dict)
    git_left: dict[tuple[bytes, Part], Listing] = field(default_factory=dict)  # as pi's git left them
    repositories: set[bytes] = field(default_factory=set)  # the git folders that hold any of the files
    dissolved: set[bytes] = field(default_factory=set)  # of those, the ones that were deleted or moved


def is_repository(folder: bytes) -> bool:
    return is_git_folder(os.fsdecode(folder))


class Comparison:
    """`is_foreign` says whether someone else has changed a path, or a git folder, after pi."""

    def __init__(
        self,
        root: bytes,
        objects: Objects,
        before: Before,
        is_foreign: Callable[[bytes], bool] = lambda path: False,
    ) -> None:
        self._root, self._objects, self._before, self._is_foreign = root, objects, before, is_foreign
        self._project = Path(os.fsdecode(root))
        self._rebuildable = Rebuildable(self._project)
        self._after: dict[tuple[bytes, Part], Listing] = {}
        self._is_left_out = cache(self._leaves_out_contents)
        self._is_direct = cache(lambda folder: is_direct(folder + b"/name"))

    def changes(self, pushed: bool = False) -> Changes:
        """After a push, the remote-tracking refs stay, since they tell the truth."""
        for folder, part in self._before.git:
            self._read(folder, part)
        changes = dict(self._files()) | self._git(pushed)
        return {relative(path, self._root): change for path, change in changes.items()}

    def leaves_out(self, path: bytes) -> bool:
        return self._is_left_out(path.rpartition(b"/")[0])

    def _read(self, folder: bytes, part: Part) -> None:
        if (folder, part) in self._before.git_left and is_repository(folder):
            self._after[folder, part] = self._before.git_left[folder, part]
        elif is_repository(folder):
            with suppress(OSError):  # it is broken, so its files are put back one by one
                self._after[folder, part] = Repository(folder, self._project).read(part)

    def _files(self) -> Iterator[tuple[bytes, PathChange]]:
        survivors = sorted(self._before.repositories - self._before.dissolved, key=len, reverse=True)
        is_whole = cache(is_repository)
        for path, old in self._before.files.items():
            if old is None and self._is_left_out(path.rpartition(b"/")[0]):
                continue
            folder = next((each for each in survivors if path.startswith(each + b"/")), None)
            if folder and is_whole(folder) and self._is_gits_own(folder, path):
                continue
            new = self._look(path)
            is_new_folder = old is None and is_folder(new)
            if not (
                same(old, new) or (is_new_folder and self._is_left_out(path) and not is_repository(path))
            ):
                yield path, PathChange(old, new)

    def _look(self, path: bytes) -> FileState | None:
        try:
            if self._is_foreign(path):
                return UNKNOWN
            status = status_of(path) if self._is_direct(path.rpartition(b"/")[0]) else None
            return status and self._objects.state_of(path, status)
        except OSError:
            return UNKNOWN

    def _leaves_out_contents(self, folder: bytes) -> bool:
        """Whether it is new, and has turned out to be build output or a whole repository."""
        if self._before.files.get(folder, UNKNOWN) is not None:
            return False
        if self._is_left_out(folder.rpartition(b"/")[0]):
            return True
        if not os.path.isdir(folder) or os.path.islink(folder):
            return False
        if is_repository(folder) and folder not in self._before.dissolved:
            self._read(folder, "refs")
            return True
        return self._rebuildable.is_folder(folder)

    def _is_gits_own(self, folder: bytes, path: bytes) -> bool:
        name = path[len(folder) + 1 :]
        if part := git_state.part_stored_in(name):
            return (folder, part) in self._after
        return git_state.is_scratch(name) or (git_state.is_stored_content(name) and os.path.lexists(path))

    def _git(self, pushed: bool) -> Changes:
        changes: Changes = {}
        for (folder, part), after in self._after.items():
            changes |= git_state.differences(folder, self._before.git.get((folder, part), {}), after)
        for (folder, _), before in self._before.git.items():
            if not is_repository(folder):
                changes |= git_state.differences(folder, before, {})
        if pushed:
            changes = {key: each for key, each in changes.items() if b"\0" + TRACKING not in key}
        changes = dict(self._conditions(changes)) | changes
        foreign = {folder for folder, _ in self._after if self._is_foreign(folder + b"/")}
        return changes | {
            key: PathChange(change.before, UNKNOWN)
            for key, change in changes.items()
            if git_state.split_key(key)[0] in foreign
        }

    def _conditions(self, changes: Changes) -> Iterator[tuple[bytes, PathChange]]:
        """If HEAD or its branch has moved, the files go with both. So both must be as they were left."""
        for (folder, _), after in self._after.items():
            if not after.get(HEAD, b"").startswith(SYMBOLIC):
                continue
            common, branch = Repository(folder, self._project).common, after[HEAD].removeprefix(SYMBOLIC)
            head_key, branch_key = git_state.key(folder, HEAD), git_state.key(common, branch)
            if head_key in changes or branch_key in changes:
                yield head_key, _unchanged(after[HEAD])
                if branch_key not in changes:
                    with suppress(OSError):
                        refs = after if common == folder else Repository(common, self._project).read("refs")
                        yield branch_key, _unchanged(refs.get(branch))


def _unchanged(value: bytes | None) -> PathChange:
    return PathChange(git_state.as_state(value), git_state.as_state(value))

"""Takes each path back or forth through steps, for as long as it is as they left it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

from pi_core.undo import git_state
from pi_core.undo.git_state import BRANCHES, HEAD, STASH, TRACKING, is_key, split_key
from pi_core.undo.objects import Objects
from pi_core.undo.outcome import is_repository
from pi_core.undo.present import Present
from pi_core.undo.rebuildable import BYTECODE_FOLDER
from pi_core.undo.states import (
    UNKNOWN,
    Changes,
    PathChange,
    contents_of,
    folders_above,
    is_file,
    is_folder,
    relative,
    same,
    show,
)
from pi_core.undo.steps import Step


def directed(step: Step, change: PathChange) -> PathChange:
    """From where it starts to where it leads: a step that is done is undone, and the other way round."""
    return change if step.undone else PathChange(change.after, change.before)


class Route:
    """`steps` are in the order in which they are taken. `is_forced` paths go on over a later change."""

    def __init__(
        self,
        present: Present,
        objects: Objects,
        steps: list[Step],
        is_chosen: Callable[[bytes], bool],
        is_forced: Callable[[bytes], bool],
    ) -> None:
        self._present, self._objects, self._steps = present, objects, steps
        self._is_link_or_file = cache(lambda path: os.path.islink(path) or os.path.isfile(path))
        self.moves: Changes = {}
        self.taken: dict[int, Changes] = {step.started: {} for step in steps}
        self.conflicts: set[bytes] = set()
        self.forced: Changes = {}
        self.notes: list[str] = []
        self._walk(
            _with_folders({path for step in steps for path in step.changes}, steps, is_chosen), is_forced
        )
        # Commits made since may count on any object, so none is deleted but with its whole repository.
        self.moves = {
            path: move for path, move in self.moves.items() if move.after or b".git/objects/" not in path
        }
        self._take_whole_repositories()
        self._drop_impossible()
        self._keep_databases_whole()
        self._hold_back_for_git()

    def _walk(self, paths: set[bytes], is_forced: Callable[[bytes], bool]) -> None:
        now = self._present.states(paths)
        state, overridden = dict(now), set[bytes]()
        for step in self._steps:
            moves = {path: directed(step, change) for path, change in step.changes.items() if path in paths}
            # A repository that comes back with its files brings its refs, whatever they are.
            reborn = {
                path.removesuffix(b"/HEAD")
                for path, move in moves.items()
                if path.endswith(b"/HEAD") and move.after and not state[path]
            }
            for path, move in moves.items():
                fits = same(state[path], move.before) or same(state[path], move.after)
                if is_key(path) and split_key(path)[0] in reborn:
                    fits, now[path] = True, UNKNOWN
                if (
                    path in self.conflicts
                    or (move.after and same(move.after, UNKNOWN))
                    or not (fits or is_forced(path))
                ):
                    self.conflicts.add(path)
                    continue
                state[path] = move.after
                if fits and path not in overridden:
                    self.taken[step.started][path] = step.changes[path]
                else:
                    overridden.add(path)
        self.moves = {
            path: PathChange(now[path], goal) for path, goal in state.items() if not same(now[path], goal)
        }
        self.forced = {path: self.moves[path] for path in overridden & self.moves.keys()}
        for path in overridden:
            self._untake(path)

    def _untake(self, path: bytes) -> None:
        for taken in self.taken.values():
            taken.pop(path, None)

    def _refuse(self, path: bytes) -> None:
        self.moves.pop(path, None)
        self.forced.pop(path, None)
        self.conflicts.add(path)
        self._untake(path)

    def _take_whole_repositories(self) -> None:
        """One that is to go, goes with all that git has put in it, unless it holds commits made since."""
        present = self._present
        doomed = [
            path for path, move in self.moves.items() if is_folder(move.before) and not is_folder(move.after)
        ]
        for folder in sorted(each for each in doomed if is_repository(present.full(each))):
            for name in present.listing(folder, "refs"):
                if not name.startswith(TRACKING) and not self._accounts_for(folder, name):
                    self.conflicts.add(git_state.key(folder, BRANCHES + name.removeprefix(BRANCHES)))
            step = next(step for step in reversed(self._steps) if folder in self.taken[step.started])
            for path in (relative(each, present.root) for each in contents_of(present.full(folder))):
                if state := present.state(path):
                    self.conflicts.discard(path)
                    self.moves[path] = PathChange(state, None)
                    self.taken[step.started][path] = directed(step, self.moves[path])

    def _accounts_for(self, folder: bytes, name: bytes) -> bool:
        loose = b"%b/%b" % (folder, name)
        files = (
            [loose]
            if os.path.exists(self._present.full(loose))
            else [folder + b"/packed-refs", folder + b"/reftable/tables.list"]
        )
        return any(path in self.moves for path in (git_state.key(folder, name), *files))

    def _drop_impossible(self) -> None:
        files = {path: move for path, move in self.moves.items() if not is_key(path)}
        at_hand = {move.before.blob for move in files.values() if move.before}  # as of a file that was moved
        lost = self._objects.missing(
            {move.after.blob for move in files.values() if move.after} - at_hand - {b""}
        )
        for path, move in sorted(files.items()):  # folders come before what is in them
            if move.after and move.after.blob in lost:
                self.notes.append(f"{show(path)} cannot come back, as pi has no copy of it.")
                self._refuse(path)
            elif self._is_obstructed(path, move) or (move.before and same(move.before, UNKNOWN)):
                self._refuse(path)
        # A file must not go while it is the only copy of one that cannot come back.
        stranded = {move.after.blob for path, move in files.items() if move.after and path not in self.moves}
        for path, move in files.items():
            if move.before and move.before.blob in stranded - {b""} and move.after is None:
                self._refuse(path)

    def _is_obstructed(self, path: bytes, move: PathChange) -> bool:
        """Whether something that the plan does not remove stands where the path must go."""
        present = self._present
        if is_folder(move.before) and is_file(move.after):
            inside = (relative(each, present.root) for each in contents_of(present.full(path)))
            return any(each not in self.moves and BYTECODE_FOLDER not in each for each in inside)
        for folder in folders_above(path) if move.after else ():
            if folder in self.moves:
                return is_file(self.moves[folder].after)
            if self._is_link_or_file(present.full(folder)):
                return True
        return False

    def _keep_databases_whole(self) -> None:
        """SQLite would apply a later log to the earlier file, and ruin it."""
        for path in [path for path in self.moves if not is_key(path)]:
            logs = [path + ending for ending in (b"-wal", b"-journal")]
            if any(
                log not in self.moves and (status := self._present.status(log)) and status.st_size
                for log in logs
            ):
                self.notes.append(f"The database {show(path)} has later changes in its log.")
                self._refuse(path)
        for path in [path + ending for path in self.conflicts for ending in (b"-wal", b"-journal", b"-shm")]:
            if path in self.moves:
                self._refuse(path)

    def _uses_of_branches(self) -> Iterator[str]:
        """What the user has begun since, on a branch that would go or move."""
        for folder, names in git_state.by_repository(self.moves).items():
            head = self._present.listing(folder, "refs").get(HEAD, b"").removeprefix(git_state.SYMBOLIC)
            if head in names and HEAD not in names and not self.moves[git_state.key(folder, head)].after:
                is_first_commit = any(git_state.key(folder, HEAD) in step.changes for step in self._steps)
                if not is_first_commit:
                    yield f"You are now on the branch {show(head.removeprefix(BRANCHES))}"
            for file, operation in git_state.OPERATIONS.items() if {HEAD, head}.intersection(names) else ():
                path = b"%b/%b" % (folder, file)
                is_own = any(each.startswith(path) for step in self._steps for each in step.changes)
                if not is_own and self._began_later(path):
                    yield f"A {operation} is under way"

    def _began_later(self, path: bytes) -> bool:
        status = self._present.status(path)
        return status is not None and status.st_mtime_ns > max(
            max(each.started, each.undone) for each in self._steps
        )

    def _hold_back_for_git(self) -> None:
        """Files, HEAD, branches and the stash belong together, so they go back together or not at all."""
        names = sorted({split_key(path)[1] for path in self.conflicts if is_key(path)})
        moved = [
            show(name.removeprefix(BRANCHES).removeprefix(b"refs/"))
            for name in names
            if name in (HEAD, STASH) or name.startswith(BRANCHES)
        ]
        reason = (
            f"Git has moved on since ({', '.join(moved)})" if moved else next(self._obstacles_in_git(), "")
        )
        if reason:
            self.notes.append(f"{reason}, so nothing goes back by itself. You can still choose single files.")
            for path in [*self.moves, *(path for taken in self.taken.values() for path in taken)]:
                self._refuse(path)

    def _obstacles_in_git(self) -> Iterator[str]:
        yield from self._uses_of_branches()
        for folder, names in git_state.by_repository(self.moves).items():
            goals = {
                name: goal.blob for name in names if (goal := self.moves[git_state.key(folder, name)].after)
            }
            is_coming_back = any(
                path.startswith(folder + b"/") and move.before is None and b"/objects/" in path
                for path, move in self.moves.items()
            )
            with suppress(OSError):
                if not is_coming_back and self._present.repository(folder).lacks_objects(dict(goals)):
                    yield "Git has dropped a commit that this needs"


def _with_folders(paths: set[bytes], steps: list[Step], is_chosen: Callable[[bytes], bool]) -> set[bytes]:
    """A chosen file takes its folder along, unless that is to go while another file stays."""
    chosen = set(filter(is_chosen, paths))
    if len(chosen) == len(paths):
        return chosen
    folders = {
        path
        for step in steps
        for path, change in step.changes.items()
        if is_folder(change.before) or is_folder(change.after)
    }
    going = {
        path
        for step in steps
        for path in folders & step.changes.keys()
        if not directed(step, step.changes[path]).after
    }
    needed = {
        folder for path in paths - chosen - folders if not is_key(path) for folder in folders_above(path)
    }
    above = {folder for path in chosen if not is_key(path) for folder in folders_above(path)}
    return chosen | (above & folders) - (needed & going)

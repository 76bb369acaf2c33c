"""Undo, redo and the diff of what prompts changed."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pi_core.config.places import Places
from pi_core.errors import UndoError
from pi_core.system.files import replace_with_link, replacing, set_mode, set_owner
from pi_core.tools.diff import unified_diff
from pi_core.undo.journal import Journal, PathChange, Step, show
from pi_core.undo.plan import Direction, FileChange, RestorePlan
from pi_core.undo.snapshot import FileState, Scan, Snapshot, contents_of, read, same

MAX_DIFF_BYTES = 2 << 20


def _is_file(entry: FileState | None) -> bool:
    return entry is not None and not stat.S_ISDIR(entry.mode)


class Checkpoints:
    """Every method blocks, and fails with `UndoError`."""

    def __init__(self, cwd: Path) -> None:
        self._journal = Journal(Places(cwd).root)
        self._root = self._journal.root

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with self._journal.locked():
                yield
        except OSError as error:
            cause = f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else error
            raise UndoError(f"Cannot use the checkpoints: {cause}. Put that right and try again.") from None

    def plan_undo(self, prompt_ids: Collection[str] | None = None) -> RestorePlan | None:
        """Undo these prompts, or else the last one that changed files."""
        with self._locked():
            done = [step for step in reversed(self._journal.steps()) if not step.undone]
            if prompt_ids is None:
                return self._plan(done[:1])
            return self._plan([step for step in done if step.prompt_id in prompt_ids])

    def plan_redo(self) -> RestorePlan | None:
        with self._locked():
            undone = [step for step in self._journal.steps() if step.undone]
            last = max((step.undone for step in undone), default=0)
            return self._plan([step for step in undone if step.undone == last])

    def _plan(self, steps: list[Step]) -> RestorePlan | None:
        if not steps:
            return None
        now = self._look({path for step in steps for path in step.changes})
        moves, conflicts = _moves(steps, now)
        for path in sorted(moves):  # folders come before what is in them
            if self._is_obstructed(path, moves):
                del moves[path]
                conflicts.add(path)
        files = [
            FileChange(show(path), _action(move))
            for path, move in sorted(moves.items())
            if _is_file(move.before) or _is_file(move.after)
        ]
        prompt = min(steps, key=lambda step: step.started).prompt
        notes = [note for step in steps for note in step.notes]
        direction: Direction = "redo" if steps[0].undone else "undo"
        return RestorePlan(
            direction, prompt, files, sorted(map(show, conflicts)), self._diff(moves), notes, moves, steps
        )

    def _look(self, paths: Collection[bytes]) -> Snapshot:
        """What is at these paths. What is reached through a link is somewhere else, so it does not count."""
        return Scan(self._root, {}).paths([path for path in paths if self._is_direct(path)], None)

    def _is_direct(self, path: bytes) -> bool:
        folder = os.path.dirname(os.path.join(self._root, path))
        return os.path.realpath(folder) == folder

    def _is_obstructed(self, path: bytes, moves: dict[bytes, PathChange]) -> bool:
        """Whether something that the plan does not remove stands where the path must go."""
        move, full = moves[path], os.path.join(self._root, path)
        if move.before and not _is_file(move.before) and _is_file(move.after):
            return any(path + each.removeprefix(full) not in moves for each in contents_of(full))
        while move.after and (path := os.path.dirname(path)) not in (b"", b"/"):
            if path in moves:
                return _is_file(moves[path].after)
            full = os.path.join(self._root, path)
            if os.path.islink(full) or os.path.isfile(full):
                return True
        return False

    def apply(self, plan: RestorePlan) -> None:
        """Carry out the plan. If that is cut short, a new plan takes up the rest."""
        with self._locked():
            now = self._journal.snapshot(list(filter(self._is_direct, plan.moves)))  # for the way back
            goals = (move.after for move in plan.moves.values())
            contents = self._journal.objects.load(goal.blob for goal in goals if goal and goal.blob)
            for path, move in plan.moves.items():
                if not same(now.entries.get(path), move.before) or path in now.unsaved:
                    raise UndoError(f"{show(path)} changed after the preview. Nothing was done; try again.")
                if move.after and move.after.blob and move.after.blob not in contents:
                    raise UndoError(f"The saved copy of {show(path)} is gone. Nothing was done.")
            _carry_out({os.path.join(self._root, path): move for path, move in plan.moves.items()}, contents)
            self._journal.announce(plan.moves)
            moment = time.time_ns()
            for step in plan.steps:
                step.undone = 0 if step.undone else moment
                self._journal.save(step)

    def diff(self, session_id: str) -> str:
        """The files that the session changed, from before it first did to now."""
        with self._locked():
            first: dict[bytes, FileState | None] = {}
            for step in reversed(self._journal.steps()):
                if step.session_id == session_id and not step.undone:
                    first |= {path: change.before for path, change in step.changes.items()}
            now = self._look(first)
            changes = {
                path: PathChange(first[path], now.entries.get(path)) for path in first if now.covers(path)
            }
            return self._diff(changes, from_disk=False)

    def _diff(self, changes: dict[bytes, PathChange], from_disk: bool = True) -> str:
        """One side of each change is on disk, the other in the store."""
        sides = {
            path: (change.before, change.after) if from_disk else (change.after, change.before)
            for path, change in sorted(changes.items())
        }
        stored = self._journal.objects.load(saved.blob for _, saved in sides.values() if saved and saved.blob)
        patches, room = [], MAX_DIFF_BYTES
        for path, (present, saved) in sides.items():
            here = read(os.path.join(self._root, path), present.mode) if present and present.blob else b""
            there = stored.get(saved.blob, b"") if saved else b""
            if here == there:
                continue
            if b"\0" in here or b"\0" in there or len(here) + len(there) > room:
                patches.append(f"--- a/{show(path)}\n+++ b/{show(path)}\nBinary or large file: not shown\n")
                continue
            old, new = (here, there) if from_disk else (there, here)
            patches.append(unified_diff(show(old), show(new), show(path)))
            room -= len(patches[-1])
        return "".join(patches)


def _moves(steps: list[Step], now: Snapshot) -> tuple[dict[bytes, PathChange], set[bytes]]:
    """Take each path through the steps for as long as it is as they left it."""
    state: dict[bytes, FileState | None] = dict(now.entries)
    conflicts: set[bytes] = set()
    for step in steps:
        for path, change in step.changes.items():
            start, goal = (change.before, change.after) if step.undone else (change.after, change.before)
            if same(state.get(path), start) and path not in conflicts and now.covers(path):
                state[path] = goal
            elif not (same(state.get(path), goal) and now.covers(path)):
                conflicts.add(path)
    moves = {path: PathChange(now.entries.get(path), goal) for path, goal in state.items()}
    return {path: move for path, move in moves.items() if not same(move.before, move.after)}, conflicts


def _action(move: PathChange) -> Literal["restore", "recreate", "delete"]:
    if not _is_file(move.after):
        return "delete"
    return "restore" if _is_file(move.before) else "recreate"


def _carry_out(moves: dict[bytes, PathChange], contents: dict[bytes, bytes]) -> None:
    """Folders get their modes last, since a read-only one would stop the work inside it."""
    modes = {}
    for folder in {*map(os.path.dirname, moves)}:
        if _is_real_folder(folder) and not os.access(folder, os.W_OK):
            modes[folder] = os.stat(folder).st_mode
            os.chmod(folder, modes[folder] | stat.S_IWUSR)
    try:
        for path, move in sorted(moves.items(), reverse=True):
            _clear(path, move)
        for path, move in sorted(moves.items()):
            if move.after and stat.S_ISDIR(move.after.mode):
                os.makedirs(path, 0o700, exist_ok=True)
                modes[path] = move.after.mode
            elif move.after:
                _put(path, move.after, contents[move.after.blob])
    finally:
        for folder in sorted(filter(_is_real_folder, modes), reverse=True):
            os.chmod(folder, stat.S_IMODE(modes[folder]))


def _is_real_folder(path: bytes) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path


def _clear(path: bytes, move: PathChange) -> None:
    if _is_file(move.before) and not _is_file(move.after):
        os.unlink(path)
    elif move.before and not _is_file(move.before) and (not move.after or _is_file(move.after)):
        with suppress(OSError):  # the folder holds something that is not the prompt's
            os.rmdir(path)


def _put(path: bytes, entry: FileState, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if stat.S_ISLNK(entry.mode):
        replace_with_link(path, data)
        return
    old = os.lstat(path) if os.path.lexists(path) else None
    has_hard_links = old is not None and old.st_nlink > 1 and old.st_ino == entry.inode
    with open(path, "wb") if has_hard_links else replacing(path, sync=False) as file:
        file.write(data)
        if old:
            with suppress(PermissionError):
                set_owner(file, old)
        set_mode(file, entry.mode)

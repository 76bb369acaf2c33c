"""Makes a plan's moves. What they overwrite has been saved."""

import os
import shutil
import stat
from contextlib import suppress

from pi_core.system.files import replace_with_link, replacing, set_mode, set_owner
from pi_core.undo import git_state
from pi_core.undo.objects import HUGE_BYTES, Objects
from pi_core.undo.outcome import is_repository
from pi_core.undo.present import Present
from pi_core.undo.rebuildable import BYTECODE_FOLDER, is_bytecode
from pi_core.undo.states import Changes, FileState, PathChange, is_file, is_folder

BATCH_FILES = 200  # so many contents are in memory at once


def carry_out(present: Present, objects: Objects, moves: Changes) -> None:
    _move_files(
        objects, {present.full(path): move for path, move in moves.items() if not git_state.is_key(path)}
    )
    for folder, names in git_state.by_repository(moves).items():
        if is_repository(present.full(folder)):
            goals = {name: moves[git_state.key(folder, name)].after for name in names}
            present.repository(folder).write(
                {name: goal.blob if goal else None for name, goal in goals.items()}
            )


def _move_files(objects: Objects, moves: Changes) -> None:
    """Folders get their modes last, since a read-only one would stop the work inside it."""
    modes = {}
    parents = {*map(os.path.dirname, moves)}
    for folder in sorted(parents | {path for path, move in moves.items() if is_folder(move.before)}):
        if _is_real_folder(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            modes[folder] = os.stat(folder).st_mode
            os.chmod(folder, modes[folder] | stat.S_IRWXU)
    try:
        for path, move in sorted(moves.items(), reverse=True):
            _clear(path, move)
        goals = [(path, move.after) for path, move in sorted(moves.items()) if move.after]
        for path, goal in goals:
            if is_folder(goal):
                os.makedirs(path, 0o700, exist_ok=True)
                modes[path] = goal.mode
        files = [(path, goal) for path, goal in goals if is_file(goal)]
        for start in range(0, len(files), BATCH_FILES):
            batch = files[start : start + BATCH_FILES]
            contents = objects.load(goal.blob for _, goal in batch if not objects.large_file(goal.blob))
            for path, goal in batch:
                _put(objects, path, goal, contents.get(goal.blob), moves[path].before)
    finally:
        for folder in sorted(filter(_is_real_folder, modes), reverse=True):
            os.chmod(folder, stat.S_IMODE(modes[folder]))


def _is_real_folder(path: bytes) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == path


def _clear(path: bytes, move: PathChange) -> None:
    if is_file(move.before) and not is_file(move.after):
        os.unlink(path)
    elif is_folder(move.before) and not is_folder(move.after):
        with suppress(OSError):  # the folder holds something that is not the prompt's
            cache = b"%b/%b" % (path, BYTECODE_FOLDER)
            if os.listdir(path) == [BYTECODE_FOLDER] and all(
                is_bytecode(b"%b/%b" % (cache, name)) for name in os.listdir(cache)
            ):
                shutil.rmtree(cache)
            os.rmdir(path)


def _put(objects: Objects, path: bytes, goal: FileState, data: bytes | None, now: FileState | None) -> None:
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(folder, exist_ok=True)
    large = objects.large_file(goal.blob)
    if now and now.blob == goal.blob and stat.S_ISREG(now.mode) and stat.S_ISREG(goal.mode):
        return os.chmod(path, stat.S_IMODE(goal.mode))
    if data is None and not large:
        raise OSError(0, "its saved copy is damaged", path)
    if stat.S_ISLNK(goal.mode):
        return replace_with_link(path, data or b"")
    old = os.lstat(path) if os.path.lexists(path) else None
    if large and not old and large.stat().st_size > HUGE_BYTES:
        with suppress(OSError):  # there may be no room for a second copy; the way back saves it again
            os.link(large, path)
            return os.chmod(path, stat.S_IMODE(goal.mode))
    saved = now and objects.large_file(now.blob)  # it may be one more name of the same file
    names = old.st_nlink - bool(saved and os.path.samestat(saved.stat(), old)) if old else 0
    has_hard_links = old is not None and names > 1 and old.st_ino == goal.inode
    with open(path, "wb") if has_hard_links else replacing(path, sync=False) as file:
        objects.write_large(goal.blob, file) if data is None else file.write(data)
        if old:
            with suppress(PermissionError):
                set_owner(file, old)
        set_mode(file, goal.mode)
    return None

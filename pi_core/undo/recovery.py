"""Works out what a pi that was killed had changed, and leaves alone what has changed since."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pi_core.system.files import DRAFT_NAME, is_abandoned
from pi_core.undo.objects import Objects
from pi_core.undo.outcome import Before, Comparison, is_repository
from pi_core.undo.states import contents_of, folders_above
from pi_core.undo.steps import GitSaved, Saved, Settled

HEARTBEAT_SECONDS = 0.2
KILLED = "pi was killed during this prompt. Files changed after that are left as they are."
GIT_RECORDS = (b"HEAD", b"logs/HEAD", b"logs/refs/stash", b"packed-refs", b"refs/heads", b"reftable")


def written_after(last_alive: float) -> Callable[[bytes], bool]:
    return written_between([(last_alive + 2 * HEARTBEAT_SECONDS, float("inf"))])


def written_between(absences: list[tuple[float, float]]) -> Callable[[bytes], bool]:
    """A test for a file, or for a git folder with a slash at its end."""

    def is_foreign(path: bytes) -> bool:
        if not absences or (not path.endswith(b"/") and os.path.isdir(path)):
            return False
        for file in [path + name for name in GIT_RECORDS] if path.endswith(b"/") else [path]:
            with suppress(OSError):
                changed = os.lstat(file).st_ctime
                if any(start < changed < end for start, end in absences):
                    return True
        return False

    return is_foreign


def settle_after_kill(
    root: bytes, objects: Objects, saved: list[Saved | GitSaved], last_alive: float
) -> Settled:
    before, is_foreign = Before(), written_after(last_alive)
    for each in saved:
        if isinstance(each, GitSaved):
            before.git[os.path.join(root, each.folder), each.part] = each.listing
        else:
            before.files[os.path.join(root, each.path)] = each.state
    for folder in {*map(os.path.dirname, before.files)}:
        for draft in Path(os.fsdecode(folder)).glob(DRAFT_NAME.format("*")):  # of a file tool
            if draft.is_file() and (is_abandoned(draft) or not is_foreign(bytes(draft))):
                draft.unlink(missing_ok=True)
    new = [path for path, state in before.files.items() if state is None and not os.path.islink(path)]
    before.files = {
        each: None for path in new for each in contents_of(path) if not is_foreign(each)
    } | before.files
    above = {folder for path in before.files for folder in folders_above(path)}
    before.repositories = {folder for folder in above.difference(new) if is_repository(folder)}
    return Settled(Comparison(root, objects, before, is_foreign).changes(), [])

"""Opens a session's file to go on with it, or a copy of it where that cannot be done."""

import errno
from itertools import islice, pairwise
from pathlib import Path

from pi_core.errors import ConfigError
from pi_core.log.entries import BRANCH_MARK, BranchSummaryEntry, CustomEntry
from pi_core.log.file import SessionLog

RECENT_ENTRIES = 50


def continue_log(
    path: Path, cwd: Path, folder: Path | None, fork: bool, warnings: list[str], copy_id: str | None = None
) -> SessionLog:
    """A copy goes into `folder`. Without one it stays in memory, and `path` is left as it is."""
    try:
        log = None if fork or folder is None else _resume(path, warnings)
        log = log or SessionLog.fork(path, cwd, folder, copy_id)
    except OSError as error:
        raise ConfigError(f"Cannot open the session {path}: {error.strerror}.") from None
    if log.damaged:
        warnings.append(f"Skipped {log.damaged} damaged line(s) of {path}. The rest has loaded.")
    if _has_lately_forked(log):
        warnings.append(
            "Another program has added to this session, on a branch that is not loaded. /tree has it."
        )
    return log


def _has_lately_forked(log: SessionLog) -> bool:
    """Whether a recent entry passes over the one before it, though nobody went back in this pi's tree."""
    recent = list(islice(reversed(log.entries.values()), RECENT_ENTRIES))
    for entry, previous in pairwise(recent):
        if entry.parent_id != previous.id:
            return not (
                isinstance(entry, CustomEntry) and entry.custom_type == BRANCH_MARK
            ) and not isinstance(entry, BranchSummaryEntry)
    return False


def _resume(path: Path, warnings: list[str]) -> SessionLog | None:
    try:
        return SessionLog.resume(path)
    except OSError as error:
        if error.errno not in (errno.EWOULDBLOCK, errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        cause = "open in another pi" if error.errno == errno.EWOULDBLOCK else "read-only"
        warnings.append(f"That session is {cause}, so this one continues in a copy.")
        return None

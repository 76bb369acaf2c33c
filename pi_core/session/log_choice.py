"""Which file a session goes on in, as its options ask."""

import os
import re
from pathlib import Path

from pi_core.errors import ConfigError
from pi_core.log.file import SessionLog
from pi_core.log.opening import continue_log
from pi_core.log.store import find_session, iter_sessions, latest_session
from pi_core.session.options import SessionOptions

_SESSION_ID = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,150}[A-Za-z0-9])?"


def open_log(options: SessionOptions, folder: Path, warnings: list[str]) -> SessionLog:
    cwd, session_id = options.cwd, options.session_id
    saved_in = folder if options.save else None
    path = None if session_id is None else _with_id(options, folder, session_id)
    if options.session is not None:
        wanted = cwd / os.path.expanduser(options.session)
        if (
            not options.fork
            and wanted.suffix == ".jsonl"
            and not (os.path.exists(wanted) and wanted.stat().st_size)
        ):
            return _start_at(wanted, options, warnings)
        path = find_session(str(options.session), cwd, folder)
    elif options.resume or options.fork:
        path = latest_session(cwd, folder, warnings)
    if path is None:
        return SessionLog.create(cwd, saved_in, options.parent_session, session_id)
    log = continue_log(path, cwd, saved_in, options.fork, warnings, session_id if options.fork else None)
    if log.header.cwd != str(cwd) and os.path.isdir(log.header.cwd):
        warnings.append(f"That session began in {log.header.cwd}, and now works in {cwd}.")
    return log


def _with_id(options: SessionOptions, folder: Path, session_id: str) -> Path | None:
    if not re.fullmatch(_SESSION_ID, session_id):
        raise ConfigError("A session's id is letters and digits, with . _ or - between them. Choose another.")
    if not options.fork and (options.resume or options.session is not None):
        raise ConfigError("A session's id already says which session to continue. Name no other beside it.")
    path = next((info.path for info in iter_sessions(folder, options.cwd) if info.id == session_id), None)
    if path and options.fork:
        raise ConfigError(f"There already is a session with the id {session_id}. Give the copy another.")
    return path


def _start_at(path: Path, options: SessionOptions, warnings: list[str]) -> SessionLog:
    """Programs name a file of their own for each conversation, and may have made it empty beforehand."""
    log = SessionLog.create(options.cwd, None if not options.save else path.parent)
    if options.save:
        log.path = path
        if path.is_file():
            path.unlink()
        else:
            warnings.append(f"There is no session at {path}, so a new one starts there.")
    return log

"""Which session stands behind an editor's thread.

An editor keeps the id that it was first given. A thread with no prompt yet has no session file, and one whose
file was open in another pi goes on in a copy with another id. A small record for each thread covers both.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import msgspec
from acp import schema
from msgspec import structs

from pi_cli.render.plain import one_line
from pi_core.ai.unicode import encode_json, scrub
from pi_core.config.modes import Mode
from pi_core.config.paths import data_dir
from pi_core.errors import ConfigError
from pi_core.log.store import SessionInfo, find_session, list_all_sessions, list_sessions
from pi_core.session.options import SessionOptions
from pi_core.session.saved import sessions_folder
from pi_core.system.files import write_private

MAX_TITLE = 100
ORIGINAL_MARK = "+"  # after the id of a session whose thread has gone on in a copy


class ThreadRecord(msgspec.Struct, kw_only=True):
    id: str
    cwd: str
    session: str | None  # `None` until something has been said
    mode: Mode
    # A session's file keeps these, once there is one.
    model: str | None = None
    thinking: str | None = None
    name: str | None = None


class SavedThread(msgspec.Struct):
    id: str
    cwd: Path
    session: SessionInfo

    def listed(self) -> schema.SessionInfo:
        return schema.SessionInfo(
            session_id=self.id,
            cwd=scrub(str(self.cwd)),
            title=as_title(self.session.name or self.session.first_prompt) or None,
            updated_at=datetime.fromtimestamp(self.session.modified, UTC).isoformat(timespec="seconds"),
        )


def as_title(text: str) -> str:
    return one_line(text)[:MAX_TITLE]


def read_record(thread_id: str) -> ThreadRecord | None:
    return _read(_path(thread_id))


def save_record(record: ThreadRecord) -> None:
    """Raises `OSError`."""
    if read_record(record.id) != record:  # from the disk, since another editor may have the thread too
        write_private(_path(record.id), encode_json(record))


def delete_thread(thread_id: str, given: SessionOptions) -> None:
    """Raises `OSError`."""
    if saved := find_saved(thread_id, given):
        saved.session.path.unlink(missing_ok=True)
    if read_record(thread_id):
        _path(thread_id).unlink(missing_ok=True)


def session_file(thread_id: str, cwd: Path, given: SessionOptions) -> Path | None:
    """By the whole id. The folder may have been moved since."""
    record = read_record(thread_id)
    wanted = record.session if record else thread_id.rstrip(ORIGINAL_MARK)
    if not wanted:
        return None
    with suppress(ConfigError):
        folder = sessions_folder(structs.replace(given, cwd=cwd))
        here = (info.path for info in list_sessions(cwd, folder) if info.id == wanted)
        if path := next(here, None):
            return path
        if (path := find_session(wanted, cwd, folder)).name.endswith(f"_{wanted}.jsonl"):
            return path
    return None


def saved_threads(cwd: Path | None, given: SessionOptions) -> list[SavedThread]:
    """The last used first. Without `cwd`, those of every folder."""
    records = [record for record in _all_records() if record.session]
    thread_ids = {record.session: record.id for record in records if record.id != record.session}
    moved = set(thread_ids.values())

    def thread_id(session_id: str) -> str:
        if session_id in thread_ids:
            return thread_ids[session_id]
        while session_id in moved:
            session_id += ORIGINAL_MARK
        return session_id

    folder = sessions_folder(structs.replace(given, cwd=(cwd or given.cwd).resolve()))
    sessions = list_sessions(cwd.resolve(), folder) if cwd else list_all_sessions(folder)
    return [SavedThread(thread_id(info.id), cwd or Path(info.cwd), info) for info in sessions]


def find_saved(thread_id: str, given: SessionOptions) -> SavedThread | None:
    record = read_record(thread_id)
    threads = saved_threads(Path(record.cwd) if record else None, given)
    return next((thread for thread in threads if thread.id == thread_id), None)


def _folder() -> Path:
    return data_dir() / "threads"


def _path(thread_id: str) -> Path:
    return _folder() / f"{quote(scrub(thread_id), safe='')}.json"


def _all_records() -> Iterator[ThreadRecord]:
    return filter(None, map(_read, _folder().glob("*.json")))


def _read(path: Path) -> ThreadRecord | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=ThreadRecord)
    except (OSError, ValueError, msgspec.DecodeError):
        return None

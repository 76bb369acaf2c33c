"""`pi sessions` and `pi export`."""

import json
import shutil
import sys
import time
from pathlib import Path

from pi_cli.render.plain import one_line
from pi_core.errors import UsageError
from pi_core.log.store import (
    SessionInfo,
    find_session,
    latest_session,
    list_all_sessions,
    list_sessions,
    short_id,
)
from pi_core.session.options import SessionOptions
from pi_core.session.saved import read_conversation, sessions_folder
from pi_core.system.imports import importing

NONE_YET = "This folder has no sessions yet. `pi` starts one."


def print_sessions(options: SessionOptions, everywhere: bool, as_json: bool) -> None:
    folder = sessions_folder(options)
    sessions = list_all_sessions(folder) if everywhere else list_sessions(options.cwd, folder)
    if as_json:
        return print(json.dumps(list(map(_as_json, sessions)), indent=2))
    width = shutil.get_terminal_size().columns - 1 if sys.stdout.isatty() else 200
    for info in sessions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.modified))
        title = " · ".join(filter(None, (info.cwd if everywhere else "", info.name, info.first_prompt)))
        print(f"{one_line(short_id(info.id))}  {when}  {one_line(title)}"[:width])
    if not sessions:
        print(NONE_YET, file=sys.stderr)
    return None


def _as_json(info: SessionInfo) -> dict[str, str | None]:
    return {
        "id": info.id,
        "path": str(info.path),
        "cwd": info.cwd,
        "name": info.name,
        "firstPrompt": info.first_prompt,
        "modified": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(info.modified)),
    }


def export_session(file: Path | None, reference: str | None, force: bool) -> None:
    with importing("pi_cli.export.writer"):
        from pi_cli.export.writer import default_path

    source = _find(SessionOptions(), reference)
    file = file or default_path(_id_of(source))
    if file.exists() and not force:
        raise UsageError(f"{file} exists. Choose another name, or pass --force to replace it.")
    _export(source, file)
    print(file)


def export_as_upstream(options: SessionOptions, reference: str, name: str | None) -> int:
    source = _find(options, reference)
    file = Path(name or f"pi-session-{source.stem}.html")
    _export(source, file)
    print(f"Exported to: {file}")
    return 0


def _find(options: SessionOptions, reference: str | None) -> Path:
    folder = sessions_folder(options)
    source = (
        find_session(reference, options.cwd, folder) if reference else latest_session(options.cwd, folder)
    )
    if source is None:
        raise UsageError(NONE_YET)
    return source


def _id_of(source: Path) -> str:
    return source.stem.rpartition("_")[2][:8]


def _export(source: Path, file: Path) -> None:
    with importing("pi_cli.export.writer"):
        from pi_cli.export.writer import export

    conversation = read_conversation(source, Path.cwd())
    export(
        conversation.messages,
        conversation.name or f"pi session {_id_of(source)}",
        conversation.describe,
        file,
    )

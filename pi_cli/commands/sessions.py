"""`pi sessions` and `pi export`."""

import shutil
import sys
import time
from pathlib import Path

from pi_cli.render.plain import one_line
from pi_core.errors import UsageError
from pi_core.log.store import find_session, latest_session, list_sessions
from pi_core.system.imports import importing

NONE_YET = "This folder has no sessions yet. `pi` starts one."


def print_sessions() -> None:
    width = shutil.get_terminal_size().columns - 1 if sys.stdout.isatty() else 200
    sessions = list_sessions(Path.cwd())
    for info in sessions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.modified))
        title = " · ".join(filter(None, (info.name, info.first_prompt)))
        print(f"{one_line(info.id[:8])}  {when}  {one_line(title)}"[:width])
    if not sessions:
        print(NONE_YET, file=sys.stderr)


def export_session(file: Path | None, reference: str | None, force: bool) -> None:
    with importing("pi_cli.export.writer"):
        from pi_cli.export.writer import export
    with importing("pi_core.session.saved"):
        from pi_core.session.saved import read_conversation

    cwd = Path.cwd()
    source = find_session(reference, cwd) if reference else latest_session(cwd)
    if source is None:
        raise UsageError(NONE_YET)
    conversation = read_conversation(source, cwd)
    short_id = source.stem.rpartition("_")[2][:8]
    file = file or Path(f"pi-{short_id}.html")
    if file.exists() and not force:
        raise UsageError(f"{file} exists. Choose another name, or pass --force to replace it.")
    export(conversation.messages, conversation.name or f"pi session {short_id}", conversation.describe, file)
    print(file)

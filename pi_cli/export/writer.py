"""Writes a conversation to a file, in the format that its name asks for."""

from collections.abc import Sequence
from pathlib import Path

from pi_cli.export.contents import exported_entries, facts
from pi_cli.export.html import as_html
from pi_cli.export.markdown import as_markdown
from pi_cli.render.plain import one_line
from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage
from pi_core.config.paths import data_dir
from pi_core.errors import UsageError
from pi_core.system.files import make_private_dir, write_private


def default_path(session_id: str) -> Path:
    """Outside the project, where a commit cannot pick it up. The folder is made if need be."""
    folder = data_dir() / "exports"
    try:
        make_private_dir(folder)
    except OSError as error:
        raise UsageError(f"Cannot make {folder}: {error.strerror}. Name a file to export to.") from None
    return folder / f"pi-{session_id[:8]}.html"


def export(messages: Sequence[AgentMessage], title: str, describe: Describe, path: Path) -> None:
    """The suffix of `path` chooses the format. Only the user can read the file, as with the session."""
    formats = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".markdown": as_markdown}
    write = formats.get(path.suffix.lower())
    if write is None:
        raise UsageError(f"Cannot tell the format of {path}. End the name in .html or .md.")
    entries = exported_entries(messages, describe)
    try:
        write_private(path, write(entries, one_line(title), facts(messages)).encode())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None

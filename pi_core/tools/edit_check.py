"""Asking the edit tool's matcher about a call that is still streaming."""

from pathlib import Path

from pi_core.agent.tool import ToolError
from pi_core.tools.disk import load
from pi_core.tools.limits import CUT, first_lines
from pi_core.tools.matcher import Document, Substitution

MAX_CHECKED_BYTES = 1024 * 1024  # a check holds up the stream, so larger files are left to the tool
MAX_QUOTED_BYTES = 600


def edit_miss(path: Path, old_text: str) -> str | None:
    """Why no edit with this text can work on the file as it is now, or `None`."""
    try:
        if path.stat().st_size > MAX_CHECKED_BYTES:
            return None
        document = Document(load(path))
    except (OSError, ToolError):
        return None  # the tool itself explains a file that it cannot edit
    try:
        document.locate(document.fitted(Substitution(old_text, "")).old, everywhere=True)
    except ToolError as error:
        # The reply is cut and leaves the context, so the model cannot see what it sent.
        sent = first_lines(old_text.split("\n"), MAX_QUOTED_BYTES)
        more = [CUT] if len(sent) <= old_text.count("\n") else []
        return "\n".join([str(error), "Your oldText was:", *sent, *more]) if old_text else str(error)
    return None

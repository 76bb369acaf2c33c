"""Telling the model where a search did not look, so that it does not take silence for absence."""

from collections.abc import Sequence
from pathlib import Path

from pi_core.tools.limits import CUT
from pi_core.tools.paths import printable
from pi_core.tools.walk import Skipped

MAX_NAMES = 5
MAX_NAME_CHARS = 60


def skipped_note(skipped: Skipped, folder: str, found_nothing: bool) -> str:
    """Ignored files are mentioned only when nothing was found: nearly every project has some."""
    kinds = {
        "links": skipped.links,
        "unreadable": skipped.unreadable,
        "ignored": skipped.ignored if found_nothing else [],
    }
    parts = [f"{kind} ({_first_few(names, folder)})" for kind, names in kinds.items() if names]
    advice = " Give one as path to search it." if kinds["links"] or kinds["ignored"] else ""
    return f"Not searched: {'; '.join(parts)}.{advice}" if parts else ""


def _first_few(names: Sequence[str], folder: str) -> str:
    def shown(name: str) -> str:
        text = printable(Path(folder, name)) + ("/" if name.endswith("/") else "")
        return text if len(text) <= MAX_NAME_CHARS else CUT + text[-MAX_NAME_CHARS:]

    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(map(shown, names[:MAX_NAMES])) + more

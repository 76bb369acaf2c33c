"""Jupyter notebooks, whose plots are stored as base64 that a model cannot read."""

import re
from pathlib import Path

from pi_core.agent.tool import ToolError

_DIGITS = rb"(?:[A-Za-z0-9+/=]++|\\[n/])++"  # as they stand in a JSON string
_BUNDLE = rb'("(?:image|audio|video|application)/[\w.+-]+":\s*)("%s"|\[(?:\s*"%s",?)++\s*\])' % (
    _DIGITS,
    _DIGITS,
)
_DATA_URL = rb"(;base64,)(%s)" % _DIGITS
_PLACEHOLDER = rb"\[[\d,]+ bytes of base64 left out\]"
SHORTEST_LEFT_OUT = 200


def is_notebook(path: Path) -> bool:
    return path.suffix == ".ipynb"


def without_base64(notebook: bytes) -> bytes:
    """Everything else stays as it is, on the same lines, so that an edit can quote it."""

    def shorten(match: re.Match[bytes], quote: str) -> bytes:
        lead, data = match.groups()
        if len(data) < SHORTEST_LEFT_OUT:
            return match[0]
        placeholder = f"{quote}[{len(data):,} bytes of base64 left out]{quote}"
        return lead + placeholder.encode() + b"\n" * data.count(b"\n")

    notebook = re.sub(_BUNDLE, lambda match: shorten(match, '"'), notebook)
    return re.sub(_DATA_URL, lambda match: shorten(match, ""), notebook)


def refuse_placeholders(before: bytes, after: bytes) -> None:
    if copied := set(re.findall(_PLACEHOLDER, after)) - set(re.findall(_PLACEHOLDER, before)):
        raise ToolError(
            f"Not written: {min(copied).decode()} is only how read shows an image. "
            "Leave that output out, or use edit, which keeps it."
        )

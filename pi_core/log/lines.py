"""One line of a session file, whatever state it is in."""

import json

from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json


def parse_object(line: bytes) -> Json | None:
    """The slow, forgiving way to read a line: past a BOM, a crash's NUL bytes and half surrogates."""
    text = line.strip(b"\0\r\n").rpartition(b"\0")[2].decode("utf-8-sig", "replace")
    try:
        data = scrub_json(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None

"""Half surrogates are mended where text enters, since msgspec and the SDKs refuse them."""

import json
from typing import Any

import msgspec


def scrub(text: str) -> str:
    """Join surrogate pairs and replace lone halves with U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def scrub_json(value: Any) -> Any:
    """A copy of plain JSON data with every string scrubbed."""
    return msgspec.json.decode(scrub(json.dumps(value, ensure_ascii=False)))

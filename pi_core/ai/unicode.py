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


def encode_json(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(scrub_json(msgspec.to_builtins(value)))


def decode_json(text: str) -> Any:
    """Keeps an escaped half surrogate, whose other half may yet come. Raises `ValueError`."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)

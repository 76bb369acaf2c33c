"""Tool arguments, while they stream and when they are complete."""

import contextlib
import json

import msgspec

from pi_core.ai.loose_json import loose_value
from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json
from pi_core.system.imports import importing

ALWAYS_PARSE_BELOW = 8192


def is_worth_parsing(size: int, parsed_size: int) -> bool:
    """Long arguments wait until they have grown by a quarter, which keeps the total cost linear."""
    return size <= ALWAYS_PARSE_BELOW or size * 4 >= parsed_size * 5


def parse_complete(text: str) -> Json:
    """Raises `ValueError`, with a reason for the model, unless `text` can only mean one JSON object."""
    try:
        return _parse_strictly(text)
    except ValueError:
        with contextlib.suppress(ValueError):
            value = loose_value(text)
            if isinstance(value, str):  # encoded twice
                value = loose_value(value or "{}")
            if value is None or isinstance(value, dict):
                return value or {}
        raise


def _parse_strictly(text: str) -> Json:
    try:
        try:
            value = msgspec.json.decode(text.strip() or "{}")
        except msgspec.DecodeError:  # it also refuses a raw line break and an escaped half surrogate
            value = scrub_json(json.loads(text, strict=False))
    except RecursionError:
        raise ValueError("they are nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("they are not an object")
    return value


def parse_partial(text: str) -> Json:
    with contextlib.suppress(ValueError):
        return _parse_strictly(text)
    # Long arguments nearly always break off inside a file's text; closing it is far quicker than a scan.
    for ending in ('"}', '"}]}') if len(text) > ALWAYS_PARSE_BELOW else ():
        with contextlib.suppress(ValueError):
            return _parse_strictly(text.rstrip("\\") + ending)
    with importing("partial_json_parser"):
        from partial_json_parser import ensure_json

    try:
        return _parse_strictly(ensure_json(text))
    except (ValueError, LookupError, AssertionError, RecursionError):  # its ways of refusing non-JSON
        return {}


def settled_arguments(arguments: Json) -> Json:
    """Those that have streamed to their end, which is known once another has begun."""
    return dict(list(arguments.items())[:-1])

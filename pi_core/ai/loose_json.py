"""JSON as models write it. Only slips with one reading are mended: text that was cut off stays broken."""

import json
import re
from typing import Any

from pi_core.ai.unicode import scrub_json

_TOKEN = r"""(?s)"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|["']|,(?=\s*+[}\]])|\b[A-Za-z_]\w*+(\s*+:)?"""
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_FENCE = r"(?s)```(?:json)?(.*)```"
# What may follow the last value: spare brackets, and the end tags of a chat template.
_LEFTOVER = r"(?:[\s}\]]|</[\w:]+>|<\|\w+\|>)*+"
_DECODER = json.JSONDecoder(strict=False)  # line breaks are often left unescaped


def loose_values(text: str) -> list[Any]:
    """The JSON values that make up `text`, one after the other. Raises `ValueError`."""
    text = text.strip()
    if fenced := re.fullmatch(_FENCE, text):
        text = fenced[1].strip()
    _refuse_mixed_escapes(text)
    text = re.sub(_TOKEN, _mend_token, text)
    values: list[Any] = []
    position, leftover = 0, re.compile(_LEFTOVER)
    try:
        while not (values and leftover.fullmatch(text, position)):
            while text.startswith((" ", "\n", "\r", "\t", ",", ";"), position):
                position += 1
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
        return list(scrub_json(values))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def loose_value(text: str) -> Any:
    """The one value in `text`. Servers may repeat it, or put `{}` before it. Raises `ValueError`."""
    values = loose_values(text)
    first, *others = [value for value in values if value != {}] or values
    if any(other != first for other in others):
        raise ValueError("there are several values")
    return first


def _refuse_mixed_escapes(text: str) -> None:
    r"""Where one backslash is unescaped, any other may be too: in `C:\users\new`, `\n` is no line break."""
    escapes = set(re.findall(r"(?s)\\(?:u[0-9a-fA-F]{4}|.)", text)) - {'\\"', "\\'"}
    if len(set(map(_is_valid, escapes))) > 1:
        raise ValueError("only some backslashes are escaped")


def _is_valid(escape: str) -> bool:
    return len(escape) > 2 or escape[1] in '"\\/bfnrt'


def _mend_token(match: re.Match[str]) -> str:
    token = match[0]
    if token == ",":
        return ""
    if token in ('"', "'"):
        raise ValueError("a string has no end")
    if token[0] in "\"'":
        body = re.sub(r'(?s)\\(?:u[0-9a-fA-F]{4}|.)|"', lambda m: _mend_escape(m[0], token[0]), token[1:-1])
        return f'"{body}"'
    if match[1]:
        return f'"{token.removesuffix(match[1])}":'
    return _PYTHON_WORDS.get(token, token)


def _mend_escape(escape: str, quote: str) -> str:
    if escape == '"':
        return '\\"'
    if escape == "\\'":  # between double quotes, a shell would need the backslash and prose would not
        return "'" if quote == "'" else escape
    return escape if _is_valid(escape) else f"\\{escape}"  # as in a pattern's `\d`

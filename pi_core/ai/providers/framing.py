"""Mends a loosely framed stream into regular server-sent events, for the SDKs' strict decoders."""

import re

import msgspec

from pi_core.ai.messages import Json
from pi_core.ai.unicode import decode_json, encode_json

# The SDKs hide `[DONE]`, so it is announced by an event of this type.
END_MARKER = "pi.done"
_END = b'data: {"type":"%b"}\n\n' % END_MARKER.encode()
_BOM = b"\xef\xbb\xbf"
# Nearly every chunk is one of these. Dropping a name that the data repeats spares the SDK a line.
_ONE_USUAL_EVENT = re.compile(
    rb'(?:event: (?!error).*+\n(?=data: \{"type"))?(data: \{.*+(?<=\})\n\n)'
).fullmatch
_PLAIN_EVENTS = re.compile(rb"(?:data: \{.*\}\r?\n\r?\n)++").fullmatch
_VALIDATE = msgspec.json.Decoder(msgspec.Raw).decode


class EventMender:
    """Takes a body in chunks, and returns each JSON object in it as `data: {…}` and a blank line.

    It forgives missing blank lines and field names, a body that is plain JSON, bytes that are not UTF-8,
    and keep-alives of any form. `done` is what follows the end marker.
    """

    def __init__(self, done: bytes = b"") -> None:
        self._done = done
        self._unfinished_line: list[bytes] = []
        self._data: list[bytes] = []
        self._name = b""

    def feed(self, chunk: bytes) -> bytes:
        is_between_events = not (self._unfinished_line or self._data or self._name)
        if is_between_events and (usual := _ONE_USUAL_EVENT(chunk)) and chunk.isascii():
            return usual[1]
        lines = self._whole_lines(chunk).decode(errors="replace").encode()
        if is_between_events and _PLAIN_EVENTS(lines):
            return lines
        return b"".join(map(self._take_line, lines.splitlines()))

    def finish(self) -> bytes:
        last = self.feed(b"\n")
        return last + self._end_event() if is_json(b"\n".join(self._data)) else last  # else it was cut

    def _whole_lines(self, chunk: bytes) -> bytes:
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1  # a last CR may be half of a CRLF
        lines = b""
        if end:
            lines = b"".join([*self._unfinished_line, chunk[:end]])
            self._unfinished_line.clear()
        if rest := chunk[end:]:
            self._unfinished_line.append(rest)
        return lines

    def _take_line(self, line: bytes) -> bytes:
        line = line.removeprefix(_BOM)
        if not line.strip():
            return self._end_event()
        field, _, value = line.partition(b":")
        if field in (b"", b"id", b"retry"):
            return b""
        if field == b"event":
            ended, self._name = self._end_event() if self._data else b"", value.strip()
            return ended
        if field == b"error":  # llama.cpp's own field
            self._name = field
        elif field != b"data":
            value = line
        value = value.removeprefix(b" ").removeprefix(b"data: ").rstrip()
        if not self._data:
            value = value.lstrip()
            if value == b"[DONE]":
                return _END + self._done
            if not value.startswith((b"{", b"[")) and self._name != b"error":
                return b""
        self._data.append(value)
        # An indented line does not end a document, which spares checking a long one at every line.
        may_be_last = value.endswith((b"}", b"]")) and not value[:1].isspace()
        return self._end_event() if may_be_last and is_json(b"\n".join(self._data)) else b""

    def _end_event(self) -> bytes:
        name, data = self._name.decode(), b" ".join(self._data)
        self._name, self._data = b"", []
        if not data or name == "ping":
            return b""
        try:
            value = decode_json(data.decode())
        except ValueError:
            if name != "error":
                return b"data: %b\n\n" % data  # dropping it would leave a hole in the reply, so it must fail
            value = data.decode()
        if name == "error":
            return b"data: %b\n\n" % encode_json(_as_error(value))
        if isinstance(value, list):
            return b"".join(b"data: %b\n\n" % encode_json(item) for item in value if isinstance(item, dict))
        if name and value and "type" not in value and "error" not in value:
            data = b'{"type":%b,%b' % (encode_json(name), data[1:])
        return b"data: %b\n\n" % data


def is_json(data: bytes) -> bool:
    try:
        _VALIDATE(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _as_error(value: object) -> Json:
    """In the one shape that every adapter takes for an error."""
    inner = value.get("error") or value if isinstance(value, dict) else value
    return {"error": inner if isinstance(inner, dict) and inner else {"message": str(inner)}}

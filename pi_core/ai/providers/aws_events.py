"""Bedrock wraps each event of the Messages API in a binary frame. This unwraps them for the usual reader."""

import base64
import contextlib
import json
from collections.abc import AsyncIterator

import httpx2
import msgspec
from botocore.eventstream import EventStreamBuffer  # type: ignore[import-untyped]

from pi_core.ai.messages import Json
from pi_core.ai.unicode import decode_json

# The status that Bedrock gives each error when it comes before the stream. Any other is a server's fault.
_STATUSES = {"validationexception": 400, "accessdeniedexception": 403, "throttlingexception": 429}


def present_as_sse(response: httpx2.Response) -> None:
    frames = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
    response.stream = _UnwrappedEvents(frames)
    response.headers["content-type"] = "text/event-stream"
    response.headers.pop("content-encoding", None)  # `frames` undoes it


class _UnwrappedEvents(httpx2.AsyncByteStream):
    def __init__(self, frames: httpx2.Response) -> None:
        self._frames = frames

    async def __aiter__(self) -> AsyncIterator[bytes]:
        buffer = EventStreamBuffer()
        async for chunk in self._frames.aiter_bytes():
            buffer.add_data(chunk)
            for frame in buffer:
                yield _as_sse(frame.headers, frame.payload)

    async def aclose(self) -> None:
        await self._frames.aclose()


def _as_sse(headers: dict[str, str], payload: bytes) -> bytes:
    if headers.get(":message-type") != "event":
        return _sse({"type": "error", "error": _error(headers, payload)})
    if headers.get(":event-type") != "chunk":
        return b""
    event = base64.b64decode(msgspec.json.decode(payload)["bytes"])
    return _sse(decode_json(event.decode(errors="replace")))


def _error(headers: dict[str, str], payload: bytes) -> Json:
    name = headers.get(":exception-type") or headers.get(":error-code") or "error"
    message = payload.decode(errors="replace") or headers.get(":error-message", "")
    with contextlib.suppress(ValueError, LookupError, TypeError):
        message = decode_json(message)["message"]
    return {"type": name, "code": _STATUSES.get(name.lower(), 500), "message": message}


def _sse(event: Json) -> bytes:
    """`json` keeps an escaped half surrogate, whose other half may be in the next event."""
    return f"event: {event.get('type')}\ndata: {json.dumps(event)}\n\n".encode()

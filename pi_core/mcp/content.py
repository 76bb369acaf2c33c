"""What a server sends, as text and images for the model. No part of it is dropped unsaid."""

import base64
import contextlib
import json
import mimetypes
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pi_core.ai.messages import Content, Image, Json, Text
from pi_core.tools.images import decode_image, is_image


class ContentReader:
    """Its methods block. What a model cannot take in is saved in files, which last until `close`."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def tool_result(self, result: Json) -> list[Content]:
        given = result.get("content", result.get("toolResult"))  # the second is from before 2024-11-05
        blocks = given if isinstance(given, list) else [] if given is None else [given]
        content = [part for block in blocks for part in self.block(block)]
        structured = result.get("structuredContent")
        if structured is not None and not (blocks and _words(structured) <= _words(blocks)):
            content.append(_as_json(structured))
        return content or [Text("(The server sent no content.)")]

    def block(self, block: Any) -> list[Content]:
        match block:
            case str(text) | {"text": str(text)}:
                return [Text(text)]
            case {"resource": dict(resource)}:
                return self.resource(resource)
            case {"type": "resource_link", "uri": str()}:
                return [Text(f"Link to a resource: {describe_resource(block)}")]
            case {"type": "image" | "audio" | "video", "data": str(data)}:
                return [self._binary(data, str(block.get("mimeType") or block["type"]))]
        return [_as_json(block)]

    def resource(self, resource: Json) -> list[Content]:
        match resource:
            case {"text": str(text)}:
                part: Content = Text(text)
            case {"blob": str(data)}:
                part = self._binary(data, str(resource.get("mimeType") or "binary"))
            case _:
                return [_as_json(resource)]
        title = f"{resource.get('uri', 'A resource')}:"
        return [Text(f"{title}\n{part.text}")] if isinstance(part, Text) else [Text(title), part]

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _binary(self, encoded: str, media_type: str) -> Content:
        encoded = encoded.rpartition("base64,")[2]  # some send a data URL
        try:
            data = base64.b64decode(f"{encoded}==")
        except ValueError:
            return Text(f"[The server sent {media_type} content that is not valid base64.]")
        if is_image(data[:1024]) and isinstance(image := decode_image(f"{encoded}=="), Image):
            return image
        if b"\0" not in data and not re.match(r"audio|video|application/pdf", media_type):
            with contextlib.suppress(UnicodeDecodeError):
                return Text(data.decode())
        try:
            where = f"It is saved in {self._save(data, media_type)}"
        except OSError as error:
            where = f"It could not be saved: {error.strerror}."
        return Text(f"[The server sent {len(data):,} bytes of {media_type} content. {where}]")

    def _save(self, data: bytes, media_type: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(
            prefix="pi-mcp-", ignore_cleanup_errors=True
        )
        suffix = mimetypes.guess_extension(media_type) or ".bin"
        with tempfile.NamedTemporaryFile(dir=self._folder.name, suffix=suffix, delete=False) as file:
            file.write(data)
        return Path(file.name)


def describe_resource(resource: Json) -> str:
    """One line for a resource, a template or a link."""
    details = (resource.get(key) for key in ("name", "mimeType", "description"))
    said = "; ".join(" ".join(str(detail).split()) for detail in details if detail)
    return f"{resource.get('uri') or resource.get('uriTemplate')}{said and f' ({said})'}"


def _as_json(value: object) -> Text:
    return Text(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _words(value: object) -> set[str]:
    """Most servers send their structured result as text too, in any layout. Then it is not sent twice."""
    return {word for leaf in _leaves(value) for word in re.findall(r"\w+", leaf.lower())}


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)

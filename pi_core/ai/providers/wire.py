"""What the module for each API provides, and the pieces that those modules share."""

from __future__ import annotations

import json
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Struct

from pi_core.ai.errors import NO_FINISH_REASON, ProviderError, SentRequest
from pi_core.ai.history import Prompt
from pi_core.ai.messages import (
    Block,
    Content,
    Image,
    Json,
    Text,
    Thinking,
    ToolResultMessage,
    ToolSpec,
    text_of,
)
from pi_core.ai.model import Model, Request
from pi_core.ai.reply import Reply

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")
IMAGES_FOLLOW = "(the image follows)"
FOREIGN_CALL = "skip_thought_signature_validator"  # Gemini takes this for a call that it did not sign
MAX_COPIED_BYTES = 1 << 20


class Body(Struct):
    """A request's JSON in pieces, so that a long history is never copied whole."""

    pieces: list[bytes]
    summary: SentRequest | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_small = self.size <= MAX_COPIED_BYTES  # then a copy costs less than a write for each piece
        for piece in [b"".join(self.pieces)] if is_small else self.pieces:
            yield piece

    async def post(self, client: Any, path: str, stream_type: type[T]) -> T:
        """Send these very bytes through the anthropic or openai SDK, for events that are plain JSON."""
        options = {"headers": {"Content-Length": str(self.size)}}
        stream: T = await client.post(
            path, content=self, options=options, cast_to=object, stream=True, stream_cls=stream_type
        )
        return stream


class StreamError(Exception):
    """An error object that arrived after HTTP 200."""

    def __init__(self, body: object) -> None:
        self.body = body


class Wire(Protocol):
    """A module that speaks one API. An item is one element of the body's `HISTORY` list."""

    HISTORY: str
    MAX_BODY_BYTES: int

    def connect(self, base_url: str, http: httpx2.AsyncClient) -> Any:
        """The SDK's client."""

    def tool(self, model: Model, spec: ToolSpec) -> Json: ...

    def prompt_items(self, model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]: ...

    def reply_items(self, model: Model, blocks: list[Block]) -> Iterator[Json]: ...

    def frame(self, request: Request, system: str, tools: list[Json], limit: int) -> Json:
        """The body without the turns. Items already in its `HISTORY` list go before them."""

    async def send(self, client: Any, model: Model, body: Body) -> AsyncIterator[Any]:
        """Make the request, and return the SDK's events."""

    async def read(self, events: AsyncIterator[Any], reply: Reply, model: Model) -> None: ...


def data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{image.data}"


def images_of(content: list[Content]) -> list[Image]:
    return [block for block in content if isinstance(block, Image)]


def result_text(result: ToolResultMessage) -> str:
    return text_of(result.content) or IMAGES_FOLLOW


def moved_images(results: Sequence[ToolResultMessage]) -> list[Content]:
    """Images that cannot stay in their results, as content for the user's turn."""
    moved: list[Content] = []
    for result in results:
        if images := images_of(result.content):
            moved += [Text(f"From the result of {result.tool_name}:"), *images]
    return moved


def without_last_thinking(blocks: list[Block]) -> list[Block]:
    """Thinking that led to nothing, as at the output limit, is refused."""
    last = max(n for n, block in enumerate(blocks) if not isinstance(block, Thinking))
    return blocks[: last + 1]


def stored_json(signature: str | None, shape: type[T]) -> T:
    """The list or object kept in a signature; an empty one if it holds something else."""
    try:
        value = json.loads(signature or "")
    except ValueError:
        value = None
    return value if isinstance(value, shape) else shape()


def token_count(value: Any) -> int:
    """Gateways also write counts as `null`, `12.0`, `"12"` and `-1`."""
    try:
        return max(int(value), 0)
    except (TypeError, ValueError, OverflowError):
        return 0


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def may_leave_markup(model: Model) -> bool:
    """The closed models' own APIs parse their output, so markup in their text is there on purpose."""
    return not re.search(r"(?i)claude|gemini|gpt-\d", model.id)


def system_role(model: Model) -> str:
    return "developer" if model.compat.supports_developer_role and model.thinking_levels else "system"


def cache_control(model: Model) -> Json:
    if not model.compat.supports_cache_control:
        return {}
    return {"cache_control": {"type": "ephemeral", **({"ttl": "1h"} if model.long_cache else {})}}


def openai_cache_fields(request: Request, by_default: bool) -> Json:
    model, fields = request.model, Json()
    mode = model.compat.prompt_cache_key_mode
    if request.options.session_id and (mode == "enabled" or (mode == "auto" and by_default)):
        fields["prompt_cache_key"] = request.options.session_id[:64]
    if model.long_cache and model.compat.supports_explicit_prompt_cache_mode:
        fields["prompt_cache_options"] = {"ttl": "12h"}
    elif model.long_cache and not model.compat.cache_control_format:
        fields["prompt_cache_retention"] = "24h"
    return fields


def end_without_reason(model: Model, has_end_marker: bool) -> bool:
    """Whether a reply that gave no finish reason is whole. Gateways also mark the end of one that was cut."""
    if not model.compat.supports_finish_reason:
        return True
    if has_end_marker and not model.compat.end_marker_finishes_reply:
        raise ProviderError(NO_FINISH_REASON, "transient")
    return has_end_marker


def stopped_early(reason: str, *, passing: bool, detail: str | None = None) -> ProviderError:
    """The error for a stop reason that is no success. A `passing` one is worth another try."""
    text = f"The provider stopped the reply: {reason}" + (f" ({detail})" if detail else "")
    return ProviderError(text, "transient" if passing else "invalid")

"""The events of one streamed reply. `partial` is the live message, not a copy."""

from typing import Literal

from msgspec import Struct

from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage


class Start(Struct):
    partial: AssistantMessage
    type: Literal["start"] = "start"


class BlockStart(Struct):
    type: Literal["text_start", "thinking_start", "toolcall_start"]
    content_index: int
    partial: AssistantMessage


class BlockDelta(Struct):
    type: Literal["text_delta", "thinking_delta", "toolcall_delta"]
    content_index: int
    partial: AssistantMessage
    delta: str


class BlockEnd(Struct):
    """The block in `partial` is now final, and may differ from the sum of its deltas."""

    type: Literal["text_end", "thinking_end", "toolcall_end"]
    content_index: int
    partial: AssistantMessage


class Done(Struct):
    reason: Literal["stop", "length", "toolUse"]
    message: AssistantMessage
    type: Literal["done"] = "done"


class Failed(Struct):
    reason: Literal["aborted", "error"]
    message: AssistantMessage
    error: ProviderError | None  # None when aborted
    type: Literal["error"] = "error"


BlockEvent = BlockStart | BlockDelta | BlockEnd
StreamEvent = Start | BlockEvent | Done | Failed

"""How a window is shared out, and where a compaction cuts. Pure functions."""

from collections.abc import Sequence

from pi_core.ai.messages import (
    AssistantMessage,
    ContextNote,
    Message,
    SystemMessage,
    ToolResultMessage,
    UserMessage,
)
from pi_core.ai.model import Model
from pi_core.ai.tokens import estimate_tokens
from pi_core.config.settings import CompactionSettings


def compaction_threshold(window: int, settings: CompactionSettings) -> int:
    return window - min(settings.reserve_tokens, window // 4)


def tokens_to_keep(window: int, size: int, settings: CompactionSettings) -> int:
    """`size` is the context's; at most half stays, so that a compaction after an overflow makes room."""
    return min(settings.keep_recent_tokens, window // 4, size // 2)


def unread_tokens(messages: Sequence[Message]) -> int:
    """The size of the last reply and all after it, if that holds results which the model has yet to see."""
    size = 0
    for message in reversed(messages):
        size += 0 if isinstance(message, SystemMessage) else estimate_tokens(message)
        if isinstance(message, AssistantMessage):
            return size if message.calls else 0
    return 0


def ran_out_of_window(reply: AssistantMessage, model: Model) -> bool:
    """Whether a `length` stop came from a full window, and not from the output limit."""
    if reply.stop_reason != "length":
        return False
    near_window = (reply.usage.prompt_tokens + reply.usage.output) * 4 >= model.context_window * 3
    said_so = reply.raw_stop_reason == "model_context_window_exceeded"
    return said_so or (near_window and reply.usage.output < model.max_tokens)


def cut_point(messages: Sequence[Message], keep: int) -> int:
    """The index of the first message to keep: at most `keep` tokens, and no result without its call.

    A prompt that still awaits its answer is kept whatever its size.
    """
    cut, size, is_last = len(messages), 0, True
    for index in reversed(range(len(messages))):
        message = messages[index]
        if isinstance(message, SystemMessage):
            continue
        awaits_answer = is_last and isinstance(message, UserMessage)
        is_last = is_last and isinstance(message, ContextNote)
        size += estimate_tokens(message)
        if size > keep and not awaits_answer:
            break
        if not isinstance(message, ToolResultMessage):
            cut = index
    return cut

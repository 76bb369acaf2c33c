"""Finds the thinking and the calls that a server left in the text of a finished reply."""

import json
import re

from pi_core.ai.messages import Message, Text, Thinking, ToolCall, ToolResultMessage, UserMessage, text_of
from pi_core.ai.model import Request
from pi_core.ai.providers.wire import new_call_id
from pi_core.ai.reply import Reply
from pi_core.ai.thinking_tags import split_thinking
from pi_core.system.imports import importing

RECENT_MESSAGES = 20
# Their own APIs parse their output, so markup in their text is there on purpose.
_CLOSED_MODELS = r"claude|gemini|gpt-\d"


def read_markup(reply: Reply, request: Request) -> None:
    """A printed call runs only if it is all that the reply says, so that an example never does."""
    message = reply.message
    texts = [block for block in message.content if isinstance(block, Text) and block.text]
    if len(texts) != 1 or re.search(_CLOSED_MODELS, request.model.id):
        return
    block = texts[0]
    if not any(isinstance(other, Thinking) for other in message.content):
        thought, answer = split_thinking(block.text)
        block.text = answer
        if thought:
            reply.close(reply.open(Thinking("")), thought)
    if reply.reason != "stop" or not block.text.lstrip().startswith(("<", "{", "[")):
        return
    with importing("pi_core.ai.printed_calls"):
        from pi_core.ai.printed_calls import read_calls

    calls = read_calls(block.text, reply.tools)
    if calls and not _is_quoted(block.text.strip(), request.context.messages[-RECENT_MESSAGES:]):
        block.text = ""
        for call in calls:
            reply.close(reply.open(ToolCall(new_call_id(), call.name, {})), json.dumps(call.arguments))
        reply.finish("stop")


def _is_quoted(text: str, messages: list[Message]) -> bool:
    """A model that repeats a prompt or a file word for word is showing it, and has not chosen to call it."""
    return any(text in text_of(m.content) for m in messages if isinstance(m, UserMessage | ToolResultMessage))

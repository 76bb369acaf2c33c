"""Finds the thinking and the calls that a server left in the text of a finished reply."""

import json

from pi_core.ai.messages import AssistantMessage, Message, Text, Thinking, ToolCall
from pi_core.ai.model import Request
from pi_core.ai.providers.wire import may_leave_markup, new_call_id
from pi_core.ai.reply import Reply
from pi_core.ai.thinking_tags import LONE_END, TAGS, split_thinking
from pi_core.system.imports import importing


def read_markup(reply: Reply, request: Request) -> None:
    """A printed call runs only if it is all that the reply says, so that an example never does."""
    message, earlier = reply.message, request.context.messages
    texts = [block for block in message.content if isinstance(block, Text) and block.text]
    if len(texts) != 1 or not may_leave_markup(request.model):
        return
    block = texts[0]
    thoughts = [other for other in message.content if isinstance(other, Thinking)]
    unopened = "".join(each.thinking for each in thoughts if each.thinking_signature == LONE_END)
    if not thoughts:
        has_opening_tag = block.text.lstrip().startswith(tuple(TAGS))
        thought, block.text = split_thinking(block.text)
        unopened = "" if has_opening_tag else thought
        if thought:
            reply.close(reply.open(Thinking("")), thought)
    if reply.reason != "stop" or not block.text.lstrip().startswith(("<", "{", "[")):
        return
    if unopened and not _is_habit(unopened, message, earlier):
        return
    with importing("pi_core.ai.printed_calls"):
        from pi_core.ai.printed_calls import read_calls
    with importing("pi_core.ai.quoted_calls"):
        from pi_core.ai.quoted_calls import is_quoted

    calls = read_calls(block.text, reply.tools)
    if calls and not is_quoted(calls, earlier, reply.tools):
        block.text = ""
        for call in calls:
            reply.close(reply.open(ToolCall(new_call_id(), call.name, {})), json.dumps(call.arguments))
        reply.finish("stop")


def _is_habit(thought: str, reply: AssistantMessage, earlier: list[Message]) -> bool:
    """Text before a lone closing tag may be an explanation. A template opens the tag in every reply."""
    last = next((each for each in reversed(earlier) if isinstance(each, AssistantMessage)), None)
    if last is None or (last.provider, last.model) != (reply.provider, reply.model):
        return False
    thoughts = [block for block in last.content if isinstance(block, Thinking)]
    # Only Chat Completions notes the tag, since the other APIs would take it for a signature.
    return any(each.thinking_signature in (LONE_END, None) and each.thinking != thought for each in thoughts)

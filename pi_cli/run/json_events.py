"""Events as lines of upstream's JSON stream."""

import msgspec

from pi_core.ai.events import BlockDelta, BlockEnd, BlockStart
from pi_core.ai.messages import Json, Text, Thinking, ToolCall
from pi_core.ai.unicode import encode_json
from pi_core.events import MessageUpdate


def json_line(record: msgspec.Struct) -> bytes:
    return encode_json(json_form(record)) + b"\n"


def json_form(record: msgspec.Struct) -> object:
    return _delta_only(record) if isinstance(record, MessageUpdate) else record


def _delta_only(update: MessageUpdate) -> Json:
    """Without the partial message, which would make the output quadratic."""
    event = update.event
    fields: Json = {"type": event.type, "contentIndex": event.content_index}
    match event, event.partial.content[event.content_index]:
        case BlockDelta(delta=delta), _:
            fields["delta"] = delta
        case BlockStart(), ToolCall() as call:
            fields |= {"id": call.id, "toolName": call.name}
        case BlockEnd(), ToolCall() as call:
            fields["toolCall"] = call
        case BlockEnd(), Text(text=content) | Thinking(thinking=content):
            fields["content"] = content
    return {"type": "message_update", "usage": event.partial.usage, "assistantMessageEvent": fields}

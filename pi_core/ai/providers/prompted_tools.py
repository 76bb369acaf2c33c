"""Tools for a server that takes none: the prompt describes them, and calls and results are plain text."""

from pi_core.ai.messages import Block, Content, Json, Text, ToolCall, ToolResultMessage, text_of
from pi_core.ai.providers.wire import images_of, result_text
from pi_core.ai.unicode import encode_json

_GUIDE = """You can call these tools:
<tools>
{tools}
</tools>

To call one, reply with nothing but this, once for each call:
<tool_call>
{{"name": "the tool's name", "arguments": {{"an argument": "its value"}}}}
</tool_call>"""


def guide(functions: list[Json]) -> str:
    return _GUIDE.format(tools="\n".join(encode_json(function).decode() for function in functions))


def reply_text(blocks: list[Block]) -> str:
    calls = [
        f"<tool_call>\n{encode_json({'name': b.name, 'arguments': b.arguments}).decode()}\n</tool_call>"
        for b in blocks
        if isinstance(b, ToolCall)
    ]
    return "\n".join(filter(None, (text_of(blocks), *calls)))


def result_content(result: ToolResultMessage) -> list[Content]:
    return [Text(f"<tool_response>\n{result_text(result)}\n</tool_response>"), *images_of(result.content)]

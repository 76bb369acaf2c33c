"""What a conversation is made of. The JSON form is upstream's, so sessions travel both ways."""

import time
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct, ValidationError, convert, field

Json = dict[str, Any]
StopReason = Literal["pending", "stop", "length", "toolUse", "error", "aborted", "deferred"]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Record(Struct, rename="camel", omit_defaults=True):
    """Snake case in Python, camel case in JSON; optional fields are left out."""


R = TypeVar("R", bound=Record)


class Text(Record, tag="text"):
    text: str
    text_signature: str | None = None


class Image(Record, tag="image"):
    data: str  # base64
    mime_type: str


class Thinking(Record, tag="thinking"):
    thinking: str
    thinking_signature: str | None = None
    redacted: bool = False


class ToolCall(Record, tag="toolCall"):
    id: str
    name: str
    arguments: Json
    thought_signature: str | None = None
    namespace: str | None = None


Content = Text | Image
Block = Text | Thinking | ToolCall


class Cost(Record, omit_defaults=False):
    """US dollars."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    total: float = 0


class Usage(Record, omit_defaults=False):
    """Tokens. `input` excludes the cached ones; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = field(default=0, name="cacheWrite1h")
    reasoning: int = 0
    total_tokens: int = 0
    cost: Cost = field(default_factory=Cost)

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write


class ToolSpec(Record):
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: Json


class ToolName(Record):
    name: str


class SystemMessage(Record, tag_field="role", tag="system"):
    """The first declares the prompt and tools; later ones patch them. A `None` section is removed."""

    content: str | list[Text]
    sections: dict[str, str | None] = field(default_factory=dict)
    tools_added: list[ToolSpec] = field(default_factory=list)
    tools_removed: list[ToolName] = field(default_factory=list)
    timestamp: int = field(default_factory=now_ms)


class UserMessage(Record, tag_field="role", tag="user"):
    content: str | list[Content]
    timestamp: int = field(default_factory=now_ms)


class ContextNote(UserMessage):
    """It goes in the user's turn, but pi wrote it, and it asks for no answer."""

    sets_scene: bool = False  # it is about the surroundings, and so may go before the user's words


class AssistantMessage(Record, tag_field="role", tag="assistant"):
    content: list[Block]
    stop_reason: StopReason
    api: str = ""
    provider: str = ""
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    response_id: str | None = None
    raw_stop_reason: str | None = None
    error_message: str | None = None
    timestamp: int = field(default_factory=now_ms)
    provider_thinking_level: str | None = None  # its effort, where the history has to say so

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.content if isinstance(block, ToolCall)]


class ToolResultMessage(Record, tag_field="role", tag="toolResult"):
    tool_call_id: str
    tool_name: str
    content: list[Content]
    is_error: bool
    details: Any = None
    usage: Usage | None = None
    timestamp: int = field(default_factory=now_ms)


Message = SystemMessage | UserMessage | AssistantMessage | ToolResultMessage


def read_as(data: Any, shape: type[R]) -> R | None:
    """Stored JSON data as a record, or `None` if it has another shape."""
    try:
        return convert(data, shape)
    except ValidationError:
        return None


def text_of(content: str | Sequence[Content | Block]) -> str:
    if isinstance(content, str):
        return content
    return "\n\n".join(block.text for block in content if isinstance(block, Text) and block.text)


def blocks_of(content: str | list[Content]) -> list[Content]:
    return [Text(content)] if isinstance(content, str) else content


def merge_system(base: SystemMessage, patch: SystemMessage) -> SystemMessage:
    """The one message that declares what `base` and then `patch` do."""
    sections = {name: text for name, text in (base.sections | patch.sections).items() if text is not None}
    removed = {tool.name for tool in patch.tools_removed}
    tools = {tool.name: tool for tool in base.tools_added if tool.name not in removed}
    tools |= {tool.name: tool for tool in patch.tools_added}
    content = "\n\n".join(filter(None, (text_of(base.content), text_of(patch.content))))
    return SystemMessage(content, dict(sections), list(tools.values()), timestamp=base.timestamp)


def prompt_of(message: SystemMessage) -> str:
    return "\n\n".join(filter(None, (text_of(message.content), *message.sections.values())))

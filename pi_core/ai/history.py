"""Repairs a logged conversation into turns that every API accepts. The log itself is left alone.

The repair of a message depends only on those before it, so a request extends the one before,
whether the session is live or resumed.
"""

import re

from msgspec import Struct, field, structs

from pi_core.ai.messages import (
    AssistantMessage,
    Block,
    Content,
    ContextNote,
    Image,
    Message,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
    blocks_of,
    merge_system,
)
from pi_core.ai.model import Model
from pi_core.ai.offered_tools import OfferedTools
from pi_core.ai.patches import describe_patch, must_merge, takes_tool_changes
from pi_core.ai.schemas import plain_schema, portable_schema
from pi_core.ai.tool_names import checksum, portable_name

INTERRUPTED_RESULT = "This call was interrupted and has no result. It may have run in part, or not at all."
INTERRUPTED_REPLY = "[Your reply above was interrupted before its end.]"
EMPTY_RESULT = "(no output)"
EMPTY_PROMPT = "Continue."
NO_IMAGES = "[An image is left out here: this model cannot read images.]"
SURPLUS_IMAGE = "[An older image is left out here: this model takes only a few at once.]"
PATCH_NOTE = "<system-update>\n{}\n</system-update>"


class Prompt(Struct):
    """All that comes between two replies. Never empty."""

    results: list[ToolResultMessage] = field(default_factory=list)  # one for each call, in their order
    said: list[UserMessage] = field(default_factory=list)
    instructions: str = ""  # what has changed in the system prompt
    tools_added: list[ToolSpec] = field(default_factory=list)
    tools_removed: list[str] = field(default_factory=list)
    effort: str | None = None  # for the reply to this, where it differs from the request's own

    @property
    def content(self) -> list[Content]:
        return [block for message in self.said for block in blocks_of(message.content)]

    @property
    def messages(self) -> list[Message]:
        """For a program's own adapter, which finds the user's words after pi's notes."""
        said = sorted(self.said, key=lambda message: not isinstance(message, ContextNote))
        return [*self.results, *said, *([SystemMessage(self.instructions)] if self.instructions else [])]


class Turn(Struct):
    prompt: Prompt
    reply: AssistantMessage  # holds text or a call; thinking and signatures only if the model can read them


class History:
    """Takes messages in order. `system` is the leading prompt; `trusted_from` disowns older reasoning."""

    def __init__(self, model: Model, messages: list[Message], trusted_from: int = 0) -> None:
        self._model = model
        declared = {n: message for n, message in enumerate(messages) if isinstance(message, SystemMessage)}
        replies = (n for n, message in enumerate(messages) if isinstance(message, AssistantMessage))
        first_reply = next(replies, len(messages))
        self._system_end = -1
        self._leading = self._declared = folded = SystemMessage("")
        for n, patch in declared.items():
            folded = merge_system(folded, patch)
            if self._system_end < 0 or n < first_reply or must_merge(patch, self._leading, model):
                self._system_end, self._leading, self._declared = n, folded, folded
        specs = self._leading.tools_added
        self.tools = OfferedTools(specs)
        sent = [_portable(spec, model) for spec in tools_sent(specs, model)]
        self.system = structs.replace(self._leading, tools_added=sent)
        self._announced = {spec.name for spec in sent}
        self._images_to_skip = _surplus_images(messages, model)
        # Claude's thinking is bound to the prompt and tools that it was made under.
        binds = model.api == "anthropic-messages" or "claude" in model.id
        self._trusted_from = max(trusted_from, self._system_end if binds else 0)
        self._first_patch = next((n for n in declared if n > first_reply), None)
        self._is_settled = bool(declared) and first_reply < len(messages)
        self._first_effort: str | None = None
        self.count = 0
        self._images_seen = 0
        self._last_message: Message | None = None
        self._used_ids: set[str] = set()
        self._waiting: dict[str, list[ToolResultMessage]] = {}  # by the call's logged id
        self._open = Prompt()

    def leads_to(self, messages: list[Message]) -> bool:
        """Whether `messages` only add to the end of what has been repaired."""
        is_prefix = 0 < self.count <= len(messages) and messages[self.count - 1] is self._last_message
        if not (is_prefix and all(map(self._can_take, messages[self.count :]))):
            return False
        is_capped = self._model.compat.max_images is not None
        has_new_images = is_capped and any(map(count_images, messages[self.count :]))
        return not has_new_images or _surplus_images(messages, self._model) == self._images_to_skip

    def _can_take(self, message: Message) -> bool:
        """False if the message changes the leading prompt, so that the repair must start again."""
        if not isinstance(message, SystemMessage):
            return True
        return self._is_settled and not must_merge(message, self._leading, self._model)

    @property
    def prompt(self) -> Prompt:
        """What follows the last reply. A request never ends on a reply."""
        if self._open.results or self._open.said:
            return self._open
        return structs.replace(self._open, said=[UserMessage([Text(EMPTY_PROMPT)])])

    def add(self, message: Message) -> Turn | None:
        """Take the next message, and return the turn that it completes."""
        position, self.count = self.count, self.count + 1
        self._last_message = message
        match message:
            case SystemMessage() if position > self._system_end:
                self._first_patch = self._first_patch or position
                self._add_patch(message)
            case UserMessage(content) if readable := self._readable(blocks_of(content)):
                is_unchanged = readable == blocks_of(content)
                self._open.said.append(message if is_unchanged else UserMessage(readable, message.timestamp))
            case ToolResultMessage() if self._waiting.get(message.tool_call_id):
                result = self._waiting[message.tool_call_id].pop(0)
                result.content = self._readable(message.content) or [Text(EMPTY_RESULT)]
                result.is_error, result.details = message.is_error, message.details
            case ToolResultMessage():
                self._images_seen += count_images(message)
            case AssistantMessage():
                return self._add_reply(message, position)
        return None

    def _add_patch(self, patch: SystemMessage) -> None:
        prompt, text = self._open, describe_patch(patch)
        if self._model.compat.supports_mid_convo_system_messages:
            prompt.instructions = f"{prompt.instructions}\n\n{text}".strip()
        elif text:
            prompt.said.append(UserMessage([Text(PATCH_NOTE.format(text))], patch.timestamp))
        if patch.tools_added or patch.tools_removed:
            self._declared = merge_system(self._declared, patch)
            self.tools = OfferedTools(self._declared.tools_added)
            added = {spec.name: spec for spec in (_portable(s, self._model) for s in patch.tools_added)}
            removed = [portable_name(tool.name) for tool in patch.tools_removed]
            earlier = {spec.name: spec for spec in prompt.tools_added}
            prompt.tools_added = [s for name, s in earlier.items() if name not in (*removed, *added)]
            prompt.tools_added += added.values()
            # One that came and went between two replies was never announced.
            gone = [*prompt.tools_removed, *(n for n in removed if n not in earlier or n in self._announced)]
            prompt.tools_removed = [name for name in dict.fromkeys(gone) if name not in added]

    def _add_reply(self, message: AssistantMessage, position: int) -> Turn | None:
        self._waiting = {}
        self._first_effort = self._first_effort or message.provider_thinking_level
        if message.provider_thinking_level not in (None, self._first_effort):  # said like a patch
            self._first_patch = min(self._first_patch or position, position)
        if message.stop_reason == "aborted":
            blocks = _unsigned([block for block in message.content if isinstance(block, Text)])
        elif message.stop_reason not in ("stop", "length", "toolUse"):
            return None
        else:
            blocks = message.content if self._is_own(message, position) else _unsigned(message.content)
        if not any(isinstance(b, ToolCall) or (isinstance(b, Text) and b.text.strip()) for b in blocks):
            return None
        turn = Turn(self.prompt, structs.replace(message, content=[]))
        self._announced.update(spec.name for spec in turn.prompt.tools_added)
        self._open = Prompt()
        if message.stop_reason == "aborted":
            self._open.said.append(UserMessage([Text(INTERRUPTED_REPLY)]))
        for block in blocks:
            if isinstance(block, ToolCall):
                turn.reply.content.append(self._add_call(block))
            elif isinstance(block, Thinking) or block.text.strip() or block.text_signature:
                turn.reply.content.append(block)
        return turn

    def _add_call(self, call: ToolCall) -> ToolCall:
        call_id, bar, item_id = call.id.partition("|")
        pattern = r"[A-Za-z0-9]{9}" if self._model.compat.requires_short_call_ids else r"[A-Za-z0-9_-]{1,40}"
        attempt = self.count << 16
        while call_id in self._used_ids or not re.fullmatch(pattern, call_id):
            attempt += 1
            call_id = f"c{checksum(f'{call.id}{attempt}')}"
        self._used_ids.add(call_id)
        result = ToolResultMessage(call_id, portable_name(call.name), [Text(INTERRUPTED_RESULT)], True)
        self._open.results.append(result)
        self._waiting.setdefault(call.id, []).append(result)
        if self._model.api == "openai-responses":
            call_id += bar + item_id
        return structs.replace(call, id=call_id, name=result.tool_name)

    def _is_own(self, message: AssistantMessage, position: int) -> bool:
        model = self._model
        if position < self._trusted_from or (message.provider, message.api) != (model.provider, model.api):
            return False
        # Claude models share thinking, until a patch, which they may lay out differently.
        is_shared = model.api == "anthropic-messages" and position < (self._first_patch or self.count)
        # Those that take changes midway also list their tools differently, and only they log an effort.
        is_shared &= takes_tool_changes(model) == (message.provider_thinking_level is not None)
        return message.model == model.id or (is_shared and "claude" in message.model and "claude" in model.id)

    def _readable(self, content: list[Content]) -> list[Content]:
        kept = [b for b in content if not isinstance(b, Text) or (b.text and not b.text.isspace())]
        return [block if isinstance(block, Text) else self._image_or_note(block) for block in kept]

    def _image_or_note(self, image: Image) -> Content:
        self._images_seen += 1
        if not self._model.takes_images:
            return Text(NO_IMAGES)
        return image if self._images_seen > self._images_to_skip else Text(SURPLUS_IMAGE)


def tools_sent(specs: list[ToolSpec], model: Model) -> list[ToolSpec]:
    """The first are kept, since the built-in tools come before those of extensions and servers."""
    return [spec for spec in specs if spec.name not in model.compat.omitted_tools][: model.compat.max_tools]


def count_images(message: Message) -> int:
    if isinstance(message, UserMessage | ToolResultMessage):
        return sum(isinstance(block, Image) for block in blocks_of(message.content))
    return 0


def _surplus_images(messages: list[Message], model: Model) -> int:
    """How many of the oldest to leave out. They go in batches, since each change costs the prompt cache."""
    if (most := model.compat.max_images) is None:
        return 0
    surplus, batch = max(sum(map(count_images, messages)) - most, 0), max(most // 4, 1)
    return -(-surplus // batch) * batch


def _portable(spec: ToolSpec, model: Model) -> ToolSpec:
    schema = portable_schema(spec.parameters)
    is_plain = model.compat.requires_plain_tool_schemas
    return ToolSpec(portable_name(spec.name), spec.description, plain_schema(schema) if is_plain else schema)


def _unsigned(blocks: list[Block]) -> list[Block]:
    """The blocks as another model may see them. Foreign thinking would read as part of the reply."""
    return [
        Text(block.text) if isinstance(block, Text) else ToolCall(block.id, block.name, block.arguments)
        for block in blocks
        if not isinstance(block, Thinking)
    ]

"""The texts of a compaction: what the summariser reads, and the facts that we add to its summary."""

from collections.abc import Iterable, Iterator

import msgspec

from pi_core.agent.description import CallDescription, Describe
from pi_core.ai.messages import (
    AssistantMessage,
    ContextNote,
    Message,
    ToolResultMessage,
    UserMessage,
    text_of,
)
from pi_core.log.entries import Entry, MessageEntry

TOOL_TEXT_CHARS = 2000
MAX_FILES = 60
FACTS_MARK = "\n\n<session-facts>\n"
_HEADINGS = {"read": "Files read", "edit": "Files changed"}  # by the kind of call


def clip(text: str, limit: int) -> str:
    """Both ends of a long text, which is where commands and their outcomes are."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[len(text) - limit // 2 :]}"


def transcript(messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        match message:
            case ContextNote():
                yield f"[Note] {text_of(message.content)}"
            case UserMessage():
                # An earlier summary's facts are worked out afresh, so they are not summarised.
                yield f"[User] {text_of(message.content).partition(FACTS_MARK)[0]}"
            case AssistantMessage():
                if message.text:
                    yield f"[Agent] {message.text}"
                for call in message.calls:
                    arguments = msgspec.json.encode(call.arguments).decode()
                    yield f"[Call] {call.name} {clip(arguments, TOOL_TEXT_CHARS)}"
            case ToolResultMessage():
                label = "Error" if message.is_error else "Result"
                yield f"[{label}] {clip(text_of(message.content), TOOL_TEXT_CHARS)}"


def facts(dropped: Iterable[Entry], describe: Describe, limit: int) -> str:
    """What must survive whatever the summariser writes: the request in hand, and the files touched."""
    requests: list[str] = []
    answered = False
    calls: dict[str, CallDescription] = {}
    files: dict[str, dict[str, None]] = {heading: {} for heading in _HEADINGS.values()}
    for message in (entry.message for entry in dropped if isinstance(entry, MessageEntry)):
        if isinstance(message, UserMessage):
            requests = [*([] if answered else requests), text_of(message.content)]
            answered = False
        elif isinstance(message, AssistantMessage):
            answered = message.stop_reason == "stop"
            calls = {call.id: describe(call.name, call.arguments) for call in message.calls}
        elif isinstance(message, ToolResultMessage) and not message.is_error:
            call = calls.get(message.tool_call_id)
            if call and call.path and call.kind in _HEADINGS:
                files[_HEADINGS[call.kind]][call.path] = None
    lines = [
        f"{heading}: {clip(', '.join(list(names)[-MAX_FILES:]), limit // 4)}"
        for heading, names in files.items()
        if names
    ]
    if requests:
        request = clip("\n\n".join(requests), limit // 2)
        lines.append(f"The user's last request in the summarised part:\n{request}")
    return FACTS_MARK + "\n".join(lines) + "\n</session-facts>"

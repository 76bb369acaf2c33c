"""Session events and messages, as the updates that an editor shows."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from acp import schema

from pi_cli.render.patch import parse_patch
from pi_cli.render.plain import fenced, one_line
from pi_core.agent.description import CallKind, Describe
from pi_core.agent.messages import AgentMessage
from pi_core.agent.result import ChangeDetails, ToolResult
from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import (
    AssistantMessage,
    Json,
    Text,
    Thinking,
    ToolResultMessage,
    UserMessage,
    text_of,
)
from pi_core.ai.unicode import scrub
from pi_core.events import Event, MessageUpdate, Notice, RetryStart, StreamCut, ToolEnd, ToolStart, ToolUpdate

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
)
_KINDS: dict[CallKind, Literal["read", "edit", "search", "execute", "fetch", "think", "other"]] = {
    "read": "read",
    "list": "read",
    "search": "search",
    "edit": "edit",
    "execute": "execute",
    "fetch": "fetch",
    "think": "think",
}


def remark(text: str) -> Update:
    return schema.AgentMessageChunk(content=_text(f"\n\n[{text}]\n\n"))


def updates_for_event(event: Event, cwd: Path, describe: Describe) -> Iterator[Update]:
    match event:
        case MessageUpdate(event=BlockDelta(type="text_delta", delta=delta)):
            yield schema.AgentMessageChunk(content=_text(delta))
        case MessageUpdate(event=BlockDelta(type="thinking_delta", delta=delta)):
            yield schema.AgentThoughtChunk(content=_text(delta))
        case ToolStart():
            yield _call(event.tool_call_id, event.tool_name, event.args, cwd, describe)
        case ToolUpdate():
            yield schema.ToolCallProgress(
                tool_call_id=event.tool_call_id, content=output(event.partial_result.text)
            )
        case ToolEnd():
            yield _result(event.tool_call_id, event.result, cwd)
        case RetryStart():
            yield remark(f"The request failed. Retry {event.attempt} of {event.max_attempts}.")
        case StreamCut():
            yield remark(f"Stopped by the {event.cause} check ({', '.join(event.names)}). Asking again.")
        case Notice():
            yield remark(event.text)


def updates_for_message(message: AgentMessage, cwd: Path, describe: Describe) -> Iterator[Update]:
    """For replaying a session that is loaded."""
    match message:
        case UserMessage():
            yield schema.UserMessageChunk(content=_text(text_of(message.content)))
        case AssistantMessage() if message.stop_reason != "error":
            for block in message.content:
                if isinstance(block, Text):
                    yield schema.AgentMessageChunk(content=_text(block.text))
                elif isinstance(block, Thinking):
                    yield schema.AgentThoughtChunk(content=_text(block.thinking))
                elif message.stop_reason != "aborted":
                    yield _call(block.id, block.name, block.arguments, cwd, describe)
        case ToolResultMessage():
            yield _result(
                message.tool_call_id, ToolResult(message.content, message.details, message.is_error), cwd
            )


def output(text: str) -> list[Any]:
    """Editors render text as Markdown, so output goes in a fence that it cannot close."""
    return [schema.ContentToolCallContent(content=_text(fenced(text)))]


def diffs(patch: str, path: Path) -> list[Any]:
    """One old and new text for each hunk of a unified diff."""
    contents = []
    lines = [line for file in parse_patch(patch) for line in file.lines if line.sign != "note"]
    for hunk in (list(run) for is_gap, run in groupby(lines, lambda line: line.sign == "gap") if not is_gap):
        old = "".join(f"{line.text}\n" for line in hunk if line.sign != "+")
        new = "".join(f"{line.text}\n" for line in hunk if line.sign != "-")
        contents.append(schema.FileEditToolCallContent(path=str(path), old_text=old or None, new_text=new))
    return contents


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=scrub(text))


def _call(call_id: str, name: str, args: Json, cwd: Path, describe: Describe) -> Update:
    described = describe(name, args)
    path = described.path
    return schema.ToolCallStart(
        tool_call_id=call_id,
        title=one_line(f"{name} {described.subject}"[:200]),
        kind=_KINDS.get(described.kind, "other"),
        status="in_progress",
        locations=[schema.ToolCallLocation(path=scrub(str(cwd / path)))] if path is not None else None,
        raw_input=args,
    )


def _result(call_id: str, result: ToolResult, cwd: Path) -> Update:
    change = result.details_as(ChangeDetails)
    content = (
        diffs(change.patch, cwd / change.path)
        if change and change.patch and change.path
        else output(result.text)
    )
    return schema.ToolCallProgress(
        tool_call_id=call_id, status="failed" if result.is_error else "completed", content=content
    )

"""Session events and saved messages, as the updates that an editor shows."""

import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from acp import schema

import pi_core.events as events
from pi_cli.acp.calls import ShownCalls
from pi_cli.acp.content import from_prompt, text_block
from pi_cli.remedies import with_flag
from pi_cli.render.receipt import receipt_markdown
from pi_core.agent.description import CallDescription, Describe
from pi_core.agent.messages import AgentMessage, BranchSummary, CompactionSummary, CustomMessage, ShellMessage
from pi_core.agent.receipt import FailedCheck, Receipt
from pi_core.agent.result import ToolResult
from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import AssistantMessage, Text, Thinking, ToolResultMessage, UserMessage

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.ConfigOptionUpdate
    | schema.CurrentModeUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
    | schema.SessionUpdateNotice
    | schema.SessionUpdateCompactionUpdate
)


def said(text: str) -> Update:
    return schema.AgentMessageChunk(content=text_block(text))


def _remark(text: str) -> Update:
    return said(f"\n\n[{text}]\n\n")


def _new_id() -> str:
    return str(uuid.uuid4())


class Narrator:
    """It uses the newer kinds of update only with an editor that has said that it knows them."""

    def __init__(self, cwd: Path, describe: Describe, editor: schema.ClientCapabilities) -> None:
        self.calls = ShownCalls(cwd)
        self._describe = describe
        self._knows = editor.session or schema.ClientSessionCapabilities()
        self._compaction_id = ""

    def notice(self, text: str) -> Update:
        if self._knows.notices is None:
            return _remark(text)
        return schema.SessionUpdateNotice(severity="warning", title=text_block(text).text)

    def live(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.MessageUpdate(event=BlockDelta(type="text_delta", delta=delta)):
                yield said(delta)
            case events.MessageUpdate(event=BlockDelta(type="thinking_delta", delta=delta)):
                yield schema.AgentThoughtChunk(content=text_block(delta))
            case events.MessageEnd(message=CustomMessage() as note):
                yield from self._saved(note)
            case events.ToolStart(is_check=True):
                yield self._start_check(event.tool_call_id, event.args["command"])
            case events.AgentSettled(receipt=receipt) if receipt:
                yield said(receipt_markdown(receipt))
            case events.ToolStart(tool_call_id=call_id, tool_name=name, args=args):
                yield self.calls.start(call_id, name, args, self._describe(name, args))
            case events.ToolUpdate():
                yield from self.calls.progress(event.tool_call_id, event.partial_result)
            case events.ToolEnd():
                yield from self.calls.finish(event.tool_call_id, event.result)
            case events.CompactionStart():
                self._compaction_id = _new_id()
                if self._knows.compaction is not None:
                    yield self._compaction("in_progress")
            case events.CompactionEnd():
                yield from self._compaction_end(event)
            # These two part a broken reply from the next, so they belong in the text.
            case events.RetryStart():
                yield _remark(f"The request failed. Retry {event.attempt} of {event.max_attempts}.")
            case events.StreamCut():
                yield _remark(f"Stopped by the {event.cause} check ({', '.join(event.names)}). Asking again.")
            case events.Notice():
                yield self.notice(with_flag(event.text, event.remedy))

    def replay(self, messages: Iterable[AgentMessage | Receipt]) -> Iterator[Update]:
        for message in messages:
            if isinstance(message, Receipt):
                yield said(receipt_markdown(message))
                continue
            if check := FailedCheck.reported_by(message):
                yield self._start_check(call_id := _new_id(), check.command)
                yield from self.calls.finish(call_id, ToolResult.of(check.output, is_error=True))
            if isinstance(message, UserMessage | AssistantMessage):
                yield from self.calls.abandon()
            yield from self._saved(message)
        yield from self.calls.abandon()

    def _start_check(self, call_id: str, command: str) -> Update:
        described = CallDescription("Check", f"Check: {command}", "execute")
        return self.calls.start(call_id, "check", {"command": command}, described)

    def _saved(self, message: AgentMessage) -> Iterator[Update]:
        match message:
            case UserMessage():
                message_id = _new_id()  # or else two prompts in a row would be shown as one
                for block in from_prompt(message.content):
                    yield schema.UserMessageChunk(content=block, message_id=message_id)
            case AssistantMessage():
                yield from self._saved_reply(message)
            case ToolResultMessage():
                result = ToolResult(message.content, message.details, message.is_error)
                yield from self.calls.finish(message.tool_call_id, result)
            case ShellMessage():
                call_id, described = _new_id(), CallDescription("!", f"! {message.command}", "execute")
                yield self.calls.start(call_id, "shell", {"command": message.command}, described)
                yield from self.calls.finish(
                    call_id, ToolResult.of(message.output, is_error=message.exit_code != 0)
                )
            case CustomMessage(display=True):
                yield said("\n\n")
                yield from (schema.AgentMessageChunk(content=block) for block in from_prompt(message.content))
                yield said("\n\n")
            case CompactionSummary():
                self._compaction_id = _new_id()
                yield self._compacted(message.summary)
            case BranchSummary():
                yield _remark(f"Another branch was tried: {message.summary}")

    def _saved_reply(self, reply: AssistantMessage) -> Iterator[Update]:
        for block in reply.content:
            if isinstance(block, Text):
                yield said(block.text)
            elif isinstance(block, Thinking):
                yield schema.AgentThoughtChunk(content=text_block(block.thinking))
            elif reply.stop_reason not in ("aborted", "error"):
                described = self._describe(block.name, block.arguments)
                yield self.calls.start(block.id, block.name, block.arguments, described)
        if reply.stop_reason == "error":
            yield _remark("The request failed.")
        elif reply.stop_reason == "aborted" and reply.text:
            yield _remark("Stopped.")

    def _compaction_end(self, event: events.CompactionEnd) -> Iterator[Update]:
        if event.result:
            yield self._compacted(event.result.summary)
        elif self._knows.compaction is not None:
            update = self._compaction("cancelled" if event.aborted else "failed")
            update.error = None if event.aborted else event.error_message
            yield update

    def _compacted(self, summary: str) -> Update:
        if self._knows.compaction is None:
            return _remark("The older part of the conversation was summarised.")
        update = self._compaction("completed")
        update.summary = [text_block(summary)]
        return update

    def _compaction(self, status: str) -> schema.SessionUpdateCompactionUpdate:
        return schema.SessionUpdateCompactionUpdate(compaction_id=self._compaction_id, status=status)

"""Turns a session's messages and events into entries."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pi_core.events as events
from pi_cli.render.calls import CallView
from pi_cli.render.entries import Aside, CallGroup, Note, Prose, Thought, TranscriptEntry, UserPrompt
from pi_cli.render.job_rows import JobRows
from pi_cli.render.plain import one_line
from pi_cli.render.receipt_entry import ReceiptEntry
from pi_core.agent.description import Describe
from pi_core.agent.job_end import JobEnd, JobEnded
from pi_core.agent.messages import AgentMessage, BranchSummary, CompactionSummary, CustomMessage, ShellMessage
from pi_core.agent.receipt import FailedCheck, Receipt
from pi_core.agent.result import ToolResult
from pi_core.ai.events import BlockEnd
from pi_core.ai.messages import (
    AssistantMessage,
    Block,
    Image,
    Text,
    ToolCall,
    ToolResultMessage,
    UserMessage,
    blocks_of,
    text_of,
)


class Timeline:
    """`entries` only grows, so an index into it stays good. What is taken back is hidden."""

    def __init__(
        self,
        describe: Describe,
        messages: Iterable[AgentMessage | Receipt] = (),
        running_jobs: Collection[int] = (),
    ) -> None:
        self.entries: list[TranscriptEntry] = []
        self._describe = describe
        self._open: dict[CallView, CallGroup] = {}  # calls without a result
        self._blocks: dict[int, Prose | CallView] = {}  # of the latest reply, by content index
        self._reply: list[TranscriptEntry] = []  # what that reply added
        self._is_reply_broken = False
        self._shells_shown = 0  # commands of the user's whose message is still to come
        self._jobs = JobRows()
        for message in messages:
            self._load(message)
        self._jobs.end_all_but(running_jobs)
        self._stop(list(self._open))

    def add(self, entry: TranscriptEntry) -> None:
        self.entries.append(entry)

    def tick(self) -> bool:
        """Move spinners and timers on; false if there are none."""
        moving: list[TranscriptEntry] = [
            entry for call, entry in self._open.items() if call.state == "running"
        ]
        moving += [block for block in self._blocks.values() if isinstance(block, Thought) and block.live]
        for entry in moving:
            entry.changed()
        return bool(moving)

    @contextmanager
    def holding(self, call_id: str, hides: bool = False) -> Iterator[None]:
        """A call does not run while the user is asked about it."""
        if not (call := self._find(call_id)):
            yield
            return
        row = self._open[call]
        call.hold()
        row.hidden = hides
        row.changed()
        try:
            yield
        finally:
            if call in self._open:
                call.start()
            row.hidden = not row.calls
            row.changed()

    def call_asking(self, question: str) -> str:
        """The id of the running call whose row says no more than `question` does, if there is one."""
        asked = one_line(question)
        running = (call for call in self._open if call.state == "running" and call.kind == "other")
        return next((call.id for call in running if call.subject and asked.startswith(call.subject)), "")

    def handle(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate(update):
                index = update.content_index
                self._show_block(index, update.partial.content[index], not isinstance(update, BlockEnd))
            case events.MessageStart(AssistantMessage()):
                self._begin_reply()
            case events.MessageEnd(ShellMessage()) if self._shells_shown:
                self._shells_shown -= 1
            case events.MessageEnd(message):
                self._show(message)
            case events.ToolStart() | events.ToolUpdate() | events.ToolEnd():
                self._follow_call(event)
            case events.RetryStart() | events.StreamCut():
                self._take_back_reply()
            case events.CompactionEnd(result=events.CompactionResult() as result):
                if event.will_retry:
                    self._take_back_reply()
                sizes = f"{result.tokens_before:,} → {result.estimated_tokens_after:,} tokens"
                self.add(Aside(f"Compacted {sizes}", result.summary))
            case JobEnded(job=end):
                self._show_job_end(end)
            case events.Notice(text, level="info"):
                self.add(Note(text, "·"))
            case events.Notice(text):
                self.add(Note(text, "!", "warning"))
            case events.AgentSettled(receipt=receipt):
                self._stop_models_calls()
                if receipt:
                    self.add(ReceiptEntry(receipt))

    def _load(self, message: AgentMessage | Receipt) -> None:
        if isinstance(message, Receipt):
            self.add(ReceiptEntry(message))
            return
        if isinstance(message, CustomMessage) and (end := JobEnd.recorded_in(message.details)):
            self._show_job_end(end)  # live, its notice has
        if check := FailedCheck.reported_by(message):  # live, its events have shown it
            self.add(CallGroup(CallView.of_check(check)))
        if isinstance(message, AssistantMessage):
            self._begin_reply()
        self._show(message)
        if isinstance(message, AssistantMessage) and message.stop_reason == "error":
            self._add_to_reply(Note(one_line(f"The reply failed. {message.error_message or ''}"), "✗"))

    def _show(self, message: AgentMessage) -> None:
        match message:
            case AssistantMessage():
                self._end_reply(message)
            case ToolResultMessage():
                if call := self._find(message.tool_call_id):
                    call.finish(ToolResult(message.content, message.details), message.is_error)
                    self._jobs.note_result(call, self._open[call])
                    self._open.pop(call).changed()
            case UserMessage(content):
                self._reply, self._is_reply_broken = [], False
                images = ["[image]" for block in blocks_of(content) if isinstance(block, Image)]
                self.add(UserPrompt(" ".join([text_of(content), *images])))
            case ShellMessage():
                self.add(row := CallGroup(CallView.of_shell(message)))
                self._jobs.note_result(row.calls[0], row)
            case CompactionSummary(summary):
                self.add(Aside("Compacted the conversation so far", summary))
            case BranchSummary(summary):
                self.add(Aside("Summarised another branch", summary))
            case CustomMessage(display=False) if message.injection.cut:
                self._take_back_reply()  # all that the log keeps of a `StreamCut`
            case CustomMessage(display=False) if files := message.injection.files:
                self.add(
                    Note(
                        one_line(f"Loaded {', '.join('/'.join(Path(file).parts[-2:]) for file in files)}"),
                        "·",
                    )
                )
            case CustomMessage(display=True):
                self._show_note(message.custom_type, text_of(message.content))

    def _show_note(self, kind: str, text: str) -> None:
        """Its kind heads it, unless it begins with a line that says what follows."""
        lead = re.match(r"(\w[^\n`*]{0,200}):\n\n", text)
        self.add(Note(one_line(lead[1] if lead else kind), "·"))
        self.add(Prose(text[lead.end() :] if lead else text))

    def _show_job_end(self, end: JobEnd) -> None:
        self._jobs.end(end.id, end)
        self.add(Note(end.summary, "✗", "error") if end.state == "failed" else Note(end.summary, "·"))

    def _begin_reply(self) -> None:
        if self._is_reply_broken:  # asked again, with no word from the user in between
            self._take_back_reply()
        self._stop_models_calls()
        self._blocks, self._reply, self._is_reply_broken = {}, [], False

    def _end_reply(self, message: AssistantMessage) -> None:
        for index, block in enumerate(message.content):
            self._show_block(index, block, live=False)
        self._is_reply_broken = message.stop_reason in ("error", "aborted")
        if self._is_reply_broken:
            self._stop_models_calls()
        if message.stop_reason == "aborted":
            self._add_to_reply(Note("Stopped", "■"))

    def _take_back_reply(self) -> None:
        calls = [block for block in self._blocks.values() if isinstance(block, CallView)]
        self._stop([call for call in calls if call in self._open])
        for entry in self._reply:
            if isinstance(entry, CallGroup):
                entry.calls = [call for call in entry.calls if call not in calls]
                entry.changed()
            entry.hidden = not (isinstance(entry, CallGroup) and entry.calls)

    def _add_to_reply(self, entry: TranscriptEntry) -> None:
        self.add(entry)
        self._reply.append(entry)

    def _show_block(self, index: int, block: Block, live: bool) -> None:
        shown = self._blocks.get(index)
        if isinstance(block, ToolCall):
            if not isinstance(shown, CallView):
                shown = self._blocks[index] = CallView(block.id, block.name, block.arguments, self._describe)
                self._reply.append(self._open_call(shown))
            elif shown in self._open and (shown.args is not block.arguments or not live):
                shown.update(block.id, block.name, block.arguments)
                self._open[shown].changed()
            return
        text = block.text if isinstance(block, Text) else block.thinking
        if isinstance(shown, Prose):
            shown.update(text, live)
        elif (text and not text.isspace()) or (live and not isinstance(block, Text)):
            shown = self._blocks[index] = (Prose if isinstance(block, Text) else Thought)(text, live)
            self._add_to_reply(shown)

    def _open_call(self, call: CallView) -> CallGroup:
        entry = self.entries[-1] if self.entries else None
        if isinstance(entry, CallGroup) and entry.joins(call):
            entry.calls.append(call)
            entry.changed()
        else:
            self.add(entry := CallGroup(call))
        self._open[call] = entry
        return entry

    def _find(self, call_id: str) -> CallView | None:
        return next((call for call in self._open if call.id == call_id), None)

    def _follow_call(self, event: events.ToolStart | events.ToolUpdate | events.ToolEnd) -> None:
        call = self._find(event.tool_call_id)
        if call is None:
            if not isinstance(event, events.ToolStart):
                return
            call = CallView(event.tool_call_id, event.tool_name, event.args, self._describe, event.by_user)
            call.is_check = event.is_check
            self._open_call(call)
            if event.by_user:
                self._shells_shown += 1
        self._open[call].changed()
        match event:
            case events.ToolStart():
                call.update(call.id, call.name, event.args)
                call.start()
            case events.ToolUpdate():
                call.result = event.partial_result
            case events.ToolEnd():
                call.finish(event.result, event.is_error, event.duration_ms)
                self._jobs.note_result(call, self._open.pop(call))

    def _stop_models_calls(self) -> None:
        self._stop([call for call in self._open if not call.is_users])

    def _stop(self, calls: Iterable[CallView]) -> None:
        for call in calls:
            call.state = "stopped"
            self._open.pop(call).changed()

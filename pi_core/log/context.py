"""What the model sees, derived from a branch of the log, and kept up to date entry by entry."""

from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate

from msgspec import structs

from pi_core.agent.messages import AgentMessage, CustomMessage, for_model
from pi_core.ai.messages import (
    AssistantMessage,
    ContextNote,
    Image,
    SystemMessage,
    Text,
    Thinking,
    ToolResultMessage,
    UserMessage,
    blocks_of,
    merge_system,
)
from pi_core.ai.options import Context
from pi_core.ai.tokens import estimate_tokens
from pi_core.log.backlog import Backlog
from pi_core.log.branch import Branch
from pi_core.log.entries import (
    ENVIRONMENT_NOTE,
    CompactionEntry,
    ContextEdit,
    Entry,
    Replacement,
    is_pruning,
    message_of,
)


class ModelContext:
    def __init__(self, branch: Branch) -> None:
        self.context = Context()
        self.entry_ids: list[str] = []  # one for each of `context.messages`
        self.declared = SystemMessage("")  # the prompt and tools now in force
        self.estimate = 0  # tokens, by our own count
        self.tokens = 0  # the server's last count, plus our estimate of what came after
        self.turns = 0
        self.injections: list[tuple[int, CustomMessage]] = []  # each with the turns before it
        self.environment: CustomMessage | None = None  # the latest note of that kind
        self.last_reply: AssistantMessage | None = None
        self.backlog = Backlog()
        self.edits = branch.edits
        self.is_pruned = bool(branch.pruned)
        self._replay(branch)

    def add(self, entry: Entry) -> None:
        """Take in a new leaf. A compaction or a context edit needs a new `ModelContext` instead."""
        if is_pruning(entry):
            self.backlog.clear()
        elif message := message_of(entry):
            self._push(entry.id, message, as_sent=True)

    def shown(self, entry: Entry) -> AgentMessage | None:
        """The entry's message as the latest edit leaves it."""
        message, edit = message_of(entry), self.edits.get(entry.id)
        return edited(message, edit.replacement) if message and edit else message

    def _replay(self, branch: Branch) -> None:
        position, end = branch.position, 0
        if compaction := branch.compaction:
            end = position[compaction.id]
            declared = compaction.system_message or _declared_by(branch.entries[:end])
            self._push(compaction.id, declared, as_sent=True)
            if summary := self.shown(compaction):
                self._push(compaction.id, summary, as_sent=True)
        notes: list[ContextEdit] = []  # of pruned turns in a row; they share one message
        batch = 0
        for entry, is_stale in zip(branch.kept(), _staleness(branch), strict=True):
            message = None if isinstance(entry, CompactionEntry) else self.shown(entry)
            if message and not (isinstance(message, SystemMessage) and position[entry.id] < end):
                self._push_notes(notes)
                self._push(entry.id, message, as_sent=not is_stale)
            elif is_pruning(entry):
                self.backlog.clear()
            if (edit := self.edits.get(entry.id)) and edit.note:
                if batch != (batch := bisect(branch.prunings, position[edit.id])):
                    self._push_notes(notes)  # so that a later pruning leaves these bytes as they are
                    self.context.cache_points = self.context.cache_points[-1:] * 2
                notes.append(edit)
                self.turns += message is None
        self._push_notes(notes)

    def _push_notes(self, notes: list[ContextEdit]) -> None:
        """Empties the list."""
        if notes:
            lines = "\n".join(edit.note or "" for edit in notes)
            context, note = self.context, ContextNote([Text(f"<pruned>\n{lines}\n</pruned>")], 0)
            context.cache_points = (*context.cache_points[:-1], len(context.messages))
            self._push(notes[0].target_id, note, as_sent=True)
            notes.clear()

    def _push(self, entry_id: str, source: AgentMessage, *, as_sent: bool) -> None:
        """Without `as_sent`, a reply's usage is out of date and its signed thinking would be refused."""
        message = for_model(source)
        if message is None or (isinstance(message, AssistantMessage) and message.stop_reason == "error"):
            return
        counted = 0
        if isinstance(message, SystemMessage):
            self.declared = merge_system(self.declared, message)
        elif isinstance(source, CustomMessage) and source.custom_type == ENVIRONMENT_NOTE:
            self.environment, message = source, ContextNote(blocks_of(source.content), source.timestamp, True)
        elif isinstance(source, CustomMessage):
            self.injections.append((self.turns, source))
        elif isinstance(message, AssistantMessage):
            if not as_sent:
                kept = [block for block in message.content if not isinstance(block, Thinking)]
                message = structs.replace(message, content=list(kept))
            elif message.stop_reason != "aborted":
                counted = message.usage.prompt_tokens + message.usage.output
        size = estimate_tokens(message)
        if isinstance(message, AssistantMessage):
            self._count_reply(entry_id, message, size, as_sent)
        elif isinstance(message, ToolResultMessage):
            self.backlog.add_result(size)
        self.estimate += size
        # A count far below our own is missing, or is of a prompt that the server cut.
        self.tokens = counted if counted * 3 > self.estimate else self.tokens + size
        self.context.messages.append(message)
        self.entry_ids.append(entry_id)

    def _count_reply(self, entry_id: str, reply: AssistantMessage, size: int, as_sent: bool) -> None:
        self.turns += 1
        self.last_reply = reply
        is_prunable = reply.stop_reason != "aborted" and bool(reply.calls) and entry_id not in self.edits
        prose = len(reply.text) // 4
        self.backlog.add_reply(self.estimate, max(size - prose, 1) if is_prunable else 0)
        if as_sent:  # only the first request after a pruning has to find the end of the one before
            self.context.cache_points = self.context.cache_points[-1:]


def _staleness(branch: Branch) -> Iterator[int]:
    """For each kept entry, the changes that came after it and altered what came before it.

    Such a reply saw another conversation. They are counted in one pass, since a pruning makes thousands.
    """
    kept, start = branch.kept(), branch.start
    steps = [0] * len(kept)
    for index, entry in enumerate(kept):
        if entry is branch.compaction:
            first = 0
        elif isinstance(entry, ContextEdit) and branch.edits[entry.target_id] is entry:
            first = max(branch.position.get(entry.target_id, start + index) - start, 0)
        else:
            continue
        if first < index:
            steps[first] += 1
            steps[index] -= 1
    return accumulate(steps)


def _declared_by(entries: list[Entry]) -> SystemMessage:
    declared = SystemMessage("")
    for message in map(message_of, entries):
        if isinstance(message, SystemMessage):
            declared = merge_system(declared, message)
    return declared


def edited(message: AgentMessage, replacement: Replacement | None) -> AgentMessage | None:
    if replacement is None:
        return None
    blocks = [Text(replacement.content)] if isinstance(replacement.content, str) else replacement.content
    if isinstance(message, AssistantMessage):
        return structs.replace(message, content=[b for b in blocks if not isinstance(b, Image)])
    if isinstance(message, UserMessage | ToolResultMessage | CustomMessage):
        return structs.replace(message, content=[b for b in blocks if isinstance(b, Text | Image)])
    return message

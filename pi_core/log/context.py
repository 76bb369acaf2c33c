"""What the model sees, derived from a branch of the log, and kept up to date entry by entry."""

from msgspec import structs

from pi_core.agent.messages import AgentMessage, CustomMessage, for_model
from pi_core.ai.messages import (
    AssistantMessage,
    Image,
    SystemMessage,
    Text,
    Thinking,
    ToolResultMessage,
    UserMessage,
    merge_system,
)
from pi_core.ai.options import Context
from pi_core.ai.tokens import estimate_tokens
from pi_core.log.entries import CompactionEntry, ContextEdit, Entry, Replacement, message_of


class ModelContext:
    def __init__(self, branch: list[Entry]) -> None:
        self.context = Context()
        self.entry_ids: list[str] = []  # one for each of `context.messages`
        self.declared = SystemMessage("")  # the prompt and tools now in force
        self.estimate = 0  # tokens, by our own count
        self.tokens = 0  # the server's last count, plus our estimate of what came after
        self.turns = 0
        self.injections: list[tuple[int, CustomMessage]] = []  # each with the turns before it
        self._replay(branch)

    def add(self, entry: Entry) -> None:
        """Take in a new leaf. A compaction or a context edit needs a new `ModelContext` instead."""
        if message := message_of(entry):
            self._push(entry.id, message, as_sent=True)

    def _replay(self, branch: list[Entry]) -> None:
        position = {entry.id: index for index, entry in enumerate(branch)}
        edits = {entry.target_id: entry for entry in branch if isinstance(entry, ContextEdit)}
        # A reply that came after a change's target, but before the change, saw another conversation.
        stale = [
            range(position.get(target, len(branch)), position[edit.id]) for target, edit in edits.items()
        ]
        start = end = 0
        if compaction := next((e for e in reversed(branch) if isinstance(e, CompactionEntry)), None):
            end = position[compaction.id]
            start = min(position.get(compaction.first_kept_entry_id or "", end), end)
            stale.append(range(start, end))
            self._push(compaction.id, compaction.system_message or _declared_by(branch[:end]), as_sent=True)
            self.add(compaction)
        stale_indexes = set().union(*stale)
        for index, entry in enumerate(branch[start:], start):
            message = None if isinstance(entry, CompactionEntry) else message_of(entry)
            if message and (edit := edits.get(entry.id)):
                message = _edited(message, edit.replacement)
            if message and not (index < end and isinstance(message, SystemMessage)):
                self._push(entry.id, message, as_sent=index not in stale_indexes)

    def _push(self, entry_id: str, source: AgentMessage, *, as_sent: bool) -> None:
        """Without `as_sent`, a reply's usage is out of date and its signed thinking would be refused."""
        message = for_model(source)
        if message is None or (isinstance(message, AssistantMessage) and message.stop_reason == "error"):
            return
        counted = 0
        if isinstance(message, SystemMessage):
            self.declared = merge_system(self.declared, message)
        elif isinstance(source, CustomMessage):
            self.injections.append((self.turns, source))
        elif isinstance(message, AssistantMessage):
            self.turns += 1
            if not as_sent:
                kept = [block for block in message.content if not isinstance(block, Thinking)]
                message = structs.replace(message, content=list(kept))
            elif message.stop_reason != "aborted":
                counted = message.usage.prompt_tokens + message.usage.output
        size = estimate_tokens(message)
        self.estimate += size
        # A count far below our own is missing, or is of a prompt that the server cut.
        self.tokens = counted if counted * 3 > self.estimate else self.tokens + size
        self.context.messages.append(message)
        self.entry_ids.append(entry_id)


def _declared_by(entries: list[Entry]) -> SystemMessage:
    declared = SystemMessage("")
    for message in map(message_of, entries):
        if isinstance(message, SystemMessage):
            declared = merge_system(declared, message)
    return declared


def _edited(message: AgentMessage, replacement: Replacement | None) -> AgentMessage | None:
    if replacement is None:
        return None
    blocks = [Text(replacement.content)] if isinstance(replacement.content, str) else replacement.content
    if isinstance(message, AssistantMessage):
        return structs.replace(message, content=[b for b in blocks if not isinstance(b, Image)])
    if isinstance(message, UserMessage | ToolResultMessage | CustomMessage):
        return structs.replace(message, content=[b for b in blocks if isinstance(b, Text | Image)])
    return message

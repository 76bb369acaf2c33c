"""The log, together with everything that is derived from it. All writing goes through here."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from pi_core.agent.messages import AgentMessage, CustomMessage, ShellMessage
from pi_core.ai.messages import AssistantMessage, ContextNote, SystemMessage, ToolName, ToolSpec, UserMessage
from pi_core.ai.model import Model
from pi_core.ai.tokens import estimate_tokens, text_tokens
from pi_core.log.context import ModelContext
from pi_core.log.entries import (
    BRANCH_MARK,
    CompactionEntry,
    ContextEdit,
    CustomEntry,
    CustomMessageEntry,
    Entry,
    LabelEntry,
    MessageEntry,
    ModelChange,
    Replacement,
    SessionName,
    ThinkingChange,
    is_scene_setting,
    message_of,
)
from pi_core.log.file import SessionLog
from pi_core.log.totals import Totals

_PART_NAMES = {UserMessage: "your messages", AssistantMessage: "replies", ContextNote: "pi's notes"}


def prompt_ids(entries: Iterable[Entry]) -> set[str]:
    return {e.id for e in entries if isinstance(e, MessageEntry) and isinstance(e.message, UserMessage)}


class PlannedEdit(msgspec.Struct):
    """A `ContextEdit` that has no place in the log yet."""

    target_id: str
    replacement: Replacement | None
    note: str | None = None


class Conversation:
    def __init__(self, log: SessionLog) -> None:
        self.log = log
        self.totals = Totals()
        self.name: str | None = None
        self.model_used: tuple[str, str] | None = None  # provider and id
        self.thinking_used: str | None = None
        self.last_prompt: MessageEntry | None = None
        self._last_reply_id: str | None = None
        self._begun = log.saved  # a session in which nothing was said leaves no file
        for entry in log.entries.values():
            self._count(entry)
        self._enter_branch()

    def append(self, entry: Entry) -> None:
        """Add an entry and save it. If the disk refuses, the next `save` says so."""
        entry = self.log.append(entry)
        self._count(entry)
        if isinstance(entry, CompactionEntry | ContextEdit):
            self._derive()
        else:
            self._note(entry)
            self.view.add(entry)
        self.save()

    def edit(self, edits: list[PlannedEdit]) -> None:
        """Append them all, and derive the context only once."""
        for edit in edits:
            self.log.append(ContextEdit(edit.target_id, edit.replacement, edit.note, **self.log.next_link()))
        if edits:
            self._derive()
            self.save()

    def save(self, *, sync: bool = False) -> str | None:
        return self.log.save(sync=sync) if self._begun else None

    def keep(self) -> str | None:
        """Give it a file now, though nothing has been said in it yet."""
        self._begun = True
        return self.save()

    def record(self, message: AgentMessage) -> None:
        self._begun |= isinstance(message, UserMessage | ShellMessage)
        if isinstance(message, CustomMessage):
            kind, content = message.custom_type, message.content
            self.append(
                CustomMessageEntry(kind, content, message.display, message.details, **self.log.next_link())
            )
        else:
            self.append(MessageEntry(message, **self.log.next_link()))

    def store(self, kind: str, data: object) -> CustomEntry:
        self.append(entry := CustomEntry(kind, data, **self.log.next_link()))
        return entry

    def stored(self, kind: str) -> list[Any]:
        return [e.data for e in self.log.branch() if isinstance(e, CustomEntry) and e.custom_type == kind]

    def set_name(self, name: str) -> None:
        self._begun |= self.last_prompt is not None
        self.append(SessionName(name, **self.log.next_link()))

    def set_label(self, entry_id: str, label: str) -> None:
        target = self.log.entry(entry_id)
        self.append(LabelEntry(target.id, label or None, **self.log.next_link()))

    def omit_last_reply(self) -> None:
        """Take it out of the model's context. It stays in the log."""
        assert self._last_reply_id
        self.edit([PlannedEdit(self._last_reply_id, None)])

    def move_to(self, entry_id: str | None) -> None:
        self.log.leaf_id = self.log.branch(entry_id)[-1].id if entry_id else None
        self._enter_branch()
        self.store(BRANCH_MARK, None)  # a file's last entry is its leaf, so this makes the move last

    def declare_model(self, model: Model, thinking: str) -> None:
        if model.price is not None:
            self.totals.free_models.add(model.name)
        if self.model_used != (model.provider, model.id):
            self.append(ModelChange(model.provider, model.id, **self.log.next_link()))
        if self.thinking_used != thinking:
            self.append(ThinkingChange(thinking, **self.log.next_link()))

    def declare_prompt(self, sections: dict[str, str], tools: Iterable[ToolSpec]) -> None:
        """Log how the prompt and tools differ from what the log declares, if they do."""
        declared = self.view.declared
        old_tools = {tool.name: tool for tool in declared.tools_added}
        added = [tool for tool in tools if old_tools.pop(tool.name, None) != tool]
        changed: dict[str, str | None] = {name: None for name in declared.sections if name not in sections}
        changed |= {name: text for name, text in sections.items() if declared.sections.get(name) != text}
        if changed or added or old_tools:
            self.record(SystemMessage("", changed, added, [ToolName(name) for name in old_tools]))

    def messages(self) -> list[AgentMessage]:
        """The current branch, for display."""
        messages = filter(None, map(message_of, self.log.branch()))
        return [message for message in messages if not is_scene_setting(message)]

    def context_parts(self) -> dict[str, int]:
        """What fills the window: estimates, scaled to the size that the server counted."""
        parts: Counter[str] = Counter()
        for name, text in self.view.declared.sections.items():
            parts[name if name in ("instructions", "skills") else "system prompt"] += text_tokens(text or "")
        parts["tool definitions"] = text_tokens(msgspec.json.encode(self.view.declared.tools_added).decode())
        for message in self.view.context.messages:
            if not isinstance(message, SystemMessage):
                parts[_PART_NAMES.get(type(message), "tool results")] += estimate_tokens(message)
        scale = self.view.tokens / max(parts.total(), 1)
        return {name: round(tokens * scale) for name, tokens in parts.items()}

    def _derive(self) -> None:
        self.view = ModelContext(self.log.indexed_branch())

    def _enter_branch(self) -> None:
        self._derive()
        self.model_used = self.thinking_used = self.last_prompt = self._last_reply_id = None
        for entry in self.log.indexed_branch().entries:
            self._note(entry)

    def _count(self, entry: Entry) -> None:
        self.totals.add(entry)
        if isinstance(entry, SessionName):
            self.name = entry.name

    def _note(self, entry: Entry) -> None:
        match entry:
            case MessageEntry(message=UserMessage()):
                self.last_prompt = entry
            case MessageEntry(message=AssistantMessage() as reply):
                self.model_used, self._last_reply_id = (reply.provider, reply.model), entry.id
            case ModelChange():
                self.model_used = entry.provider, entry.model_id
            case ThinkingChange():
                self.thinking_used = entry.thinking_level

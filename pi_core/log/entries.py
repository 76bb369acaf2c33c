"""The lines of a session file: upstream's version 3."""

import os
import time
from typing import Any, TypedDict

from msgspec import field

from pi_core.agent.messages import AgentMessage, BranchSummary, CompactionSummary, CustomMessage
from pi_core.ai.messages import Block, Content, Record, SystemMessage, Usage

VERSION = 3
BRANCH_MARK = "pi.branch"  # the kind of entry that a move in the tree leaves
PRUNING_MARK = "pi.pruning"  # the kind of entry that follows the edits of one pruning
ENVIRONMENT_NOTE = "environment"


def new_entry_id() -> str:
    return os.urandom(4).hex()


def timestamp() -> str:
    seconds, fraction = divmod(time.time(), 1)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{int(fraction * 1000):03}Z"


class Header(Record, tag="session", kw_only=True):
    version: int = 1
    id: str
    timestamp: str = field(default_factory=timestamp)
    cwd: str = ""
    parent_session: str | None = None


class Entry(Record, kw_only=True):
    """A node of the tree. An entry of a type that we do not know is read as just this."""

    id: str
    parent_id: str | None
    timestamp: str = field(default_factory=timestamp)


class Link(TypedDict):
    """An entry's place in the tree."""

    id: str
    parent_id: str | None


class MessageEntry(Entry, tag="message"):
    message: AgentMessage


class ModelChange(Entry, tag="model_change"):
    provider: str
    model_id: str


class ThinkingChange(Entry, tag="thinking_level_change"):
    thinking_level: str


class UsageEntry(Entry, tag="usage"):
    """Model work that left no message."""

    kind: str
    provider: str
    model: str
    usage: Usage


class CompactionEntry(Entry, tag="compaction"):
    summary: str
    first_kept_entry_id: str | None = None  # its own id when nothing is kept
    tokens_before: int = 0
    system_message: SystemMessage | None = None
    usage: Usage | None = None


class Replacement(Record):
    content: str | list[Content | Block]


class ContextEdit(Entry, tag="context_edit"):
    """Changes what the model sees of an earlier entry; `None` leaves it out."""

    target_id: str
    replacement: Replacement | None
    note: str | None = None  # ours: the lines that stand for the calls pruned from a reply


class BranchSummaryEntry(Entry, tag="branch_summary"):
    summary: str
    usage: Usage | None = None


class CustomEntry(Entry, tag="custom"):
    custom_type: str
    data: Any = None


class CustomMessageEntry(Entry, tag="custom_message"):
    custom_type: str
    content: str | list[Content]
    display: bool
    details: Any = None


class SessionName(Entry, tag="session_info"):
    name: str | None = None


class LabelEntry(Entry, tag="label"):
    """Marks another entry in the tree. The latest counts, and one without text clears the mark."""

    target_id: str
    label: str | None = None


KnownEntry = (
    MessageEntry
    | ModelChange
    | ThinkingChange
    | UsageEntry
    | CompactionEntry
    | ContextEdit
    | BranchSummaryEntry
    | CustomEntry
    | CustomMessageEntry
    | SessionName
    | LabelEntry
)


def is_scene_setting(message: AgentMessage) -> bool:
    """Whether it only sets the scene for the model, and is no part of what was said."""
    is_environment = isinstance(message, CustomMessage) and message.custom_type == ENVIRONMENT_NOTE
    return is_environment or isinstance(message, SystemMessage)


def is_pruning(entry: Entry) -> bool:
    return isinstance(entry, CustomEntry) and entry.custom_type == PRUNING_MARK


def message_of(entry: Entry) -> AgentMessage | None:
    match entry:
        case MessageEntry():
            return entry.message
        case CustomMessageEntry():
            return CustomMessage(entry.custom_type, entry.content, entry.display, entry.details, 0)
        case CompactionEntry():
            return CompactionSummary(entry.summary, entry.tokens_before, 0)
        case BranchSummaryEntry():
            return BranchSummary(entry.summary, 0)
    return None

"""What the tree says of an entry, and in which of its views the entry shows."""

from contextlib import suppress
from datetime import datetime

from pi_cli.render.calls import CallView
from pi_core.agent.description import Describe
from pi_core.agent.messages import BranchSummary, CompactionSummary, CustomMessage, ShellMessage
from pi_core.agent.result import ToolResult
from pi_core.ai.messages import AssistantMessage, SystemMessage, ToolResultMessage, UserMessage, text_of
from pi_core.config.settings import TreeFilter
from pi_core.config.skills import as_typed
from pi_core.log.entries import (
    CustomEntry,
    Entry,
    LabelEntry,
    ModelChange,
    SessionName,
    ThinkingChange,
    message_of,
)
from pi_core.log.tree import EntryTree

_ENDINGS = {"error": "(failed)", "aborted": "(stopped)"}


def is_in_view(entry: Entry, view: TreeFilter) -> bool:
    """Apart from entries with a label, which show in every view."""
    if view in ("all", "labeled-only"):
        return view == "all"
    message = message_of(entry)
    if isinstance(message, UserMessage) or view == "user-only":
        return isinstance(message, UserMessage)
    if isinstance(message, ToolResultMessage):
        return view == "default"
    if isinstance(message, AssistantMessage):  # the rows of its results stand for one that only calls
        return not message.calls or bool(message.text.strip())
    if isinstance(message, CustomMessage):
        return message.display
    return message is not None and not isinstance(message, SystemMessage)


def is_markdown(entry: Entry) -> bool:
    return isinstance(message_of(entry), AssistantMessage | CompactionSummary | BranchSummary | CustomMessage)


def label_times(tree: EntryTree) -> dict[str, str]:
    """When each label was last written, as words to follow it, by the id of the entry that it marks."""
    times = {}
    for entry in tree.entries.values():
        if isinstance(entry, LabelEntry):
            times[entry.target_id] = ""
            with suppress(ValueError, OverflowError):  # a damaged file
                times[entry.target_id] = (
                    f" · {datetime.fromisoformat(entry.timestamp).astimezone():%b %d %H:%M}"
                )
    return times


def caption(entry: Entry, tree: EntryTree, describe: Describe) -> tuple[str, str]:
    """Who or what speaks, and the words. Neither is cleaned or cut."""
    match message := message_of(entry):
        case UserMessage():
            return "you", as_typed(text_of(message.content)) or "[image]"
        case AssistantMessage():
            words = message.text.strip() or ", ".join(call.name for call in message.calls)
            return "pi", f"{_ENDINGS.get(message.stop_reason, '')} {words}".strip() or "(no text)"
        case ToolResultMessage():
            call = _call_of(entry, message, tree, describe)
            return call.label, " · ".join(filter(None, (call.subject, call.status)))
        case ShellMessage():
            return "!", message.command
        case CompactionSummary() | BranchSummary():
            return "summary", message.summary
        case CustomMessage():
            return message.custom_type, text_of(message.content)
        case SystemMessage():
            return "system", "the prompt and tools"
    return _bookkeeping(entry)


def _bookkeeping(entry: Entry) -> tuple[str, str]:
    match entry:
        case ModelChange():
            return "model", f"{entry.provider}/{entry.model_id}"
        case ThinkingChange():
            return "thinking", entry.thinking_level
        case SessionName():
            return "name", entry.name or "(cleared)"
        case LabelEntry():
            return "label", entry.label or "(cleared)"
        case CustomEntry():
            return "custom", entry.custom_type
    return "entry", str(entry.__struct_config__.tag or "of another program")


def _call_of(entry: Entry, result: ToolResultMessage, tree: EntryTree, describe: Describe) -> CallView:
    """The arguments are in the nearest reply above."""
    reply, above = None, tree.entries.get(entry.parent_id or "")
    while above and not isinstance(reply := message_of(above), AssistantMessage):
        above = tree.entries.get(above.parent_id or "")
    calls = reply.calls if isinstance(reply, AssistantMessage) else []
    arguments = next((call.arguments for call in calls if call.id == result.tool_call_id), {})
    view = CallView(result.tool_call_id, result.tool_name, arguments, describe)
    view.finish(ToolResult(result.content, result.details), result.is_error)
    return view

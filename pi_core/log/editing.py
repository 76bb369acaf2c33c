"""Dropping and restoring parts of the context by hand."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from pi_core.agent.messages import AgentMessage, for_model
from pi_core.ai.messages import (
    AssistantMessage,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    text_of,
)
from pi_core.ai.tokens import estimate_tokens
from pi_core.errors import UsageError
from pi_core.log.context import ModelContext
from pi_core.log.conversation import Conversation, PlannedEdit
from pi_core.log.entries import Entry, Replacement, is_scene_setting, message_of
from pi_core.log.turns import logged_turns

DROPPED_RESULT = "[The user removed this result from the conversation.]"
ItemState = Literal["kept", "pruned", "dropped"]


class ContextItem(Struct, frozen=True):
    """A message of this branch that the model is sent, or could be."""

    id: str
    message: AgentMessage  # as it was written
    tokens: int  # an estimate, of the whole message
    state: ItemState
    call: ToolCall | None = None  # the one that a result answers
    reply_id: str | None = None  # the reply that made that call


def context_items(conversation: Conversation) -> list[ContextItem]:
    """In order. What a summary has replaced is not among them."""
    branch, view = conversation.log.indexed_branch(), conversation.view
    turns = logged_turns(branch.entries)
    origins = {each.result_id: (turn.id, each.call) for turn in turns for each in turn.calls}
    items = []
    for entry in branch.current():
        message = message_of(entry)
        if message is None or (sent := for_model(message)) is None or is_scene_setting(message):
            continue
        if not (isinstance(sent, AssistantMessage) and sent.stop_reason == "error"):
            reply_id, call = origins.get(entry.id, (None, None))
            state = _state(view, entry, reply_id)
            items.append(ContextItem(entry.id, message, estimate_tokens(sent), state, call, reply_id))
    return items


def _state(view: ModelContext, entry: Entry, reply_id: str | None) -> ItemState:
    if (edit := view.edits.get(entry.id)) is None:
        return "kept"
    if edit.note:
        return "pruned"
    if edit.replacement is None:
        reply_edit = view.edits.get(reply_id or "")
        return "pruned" if reply_edit and reply_edit.note else "dropped"
    return "dropped" if text_of(edit.replacement.content) == DROPPED_RESULT else "kept"


def intact_calls(view: ModelContext) -> set[str]:
    """The ids of the calls whose results the model can still read."""
    results = (message for message in view.context.messages if isinstance(message, ToolResultMessage))
    return {result.tool_call_id for result in results if result.content != [Text(DROPPED_RESULT)]}


def edit_context(conversation: Conversation, drop: Iterable[str], restore: Iterable[str]) -> None:
    """A reply takes its results with it. A result whose call is gone brings back its whole turn."""
    items = {item.id: item for item in context_items(conversation)}
    drop, restore = set(drop), set(restore)
    if unknown := (drop | restore) - items.keys():
        raise UsageError(f"The context has no message {min(unknown)!r}. Give the id of one of its items.")
    # A result cannot be sent, even as a placeholder, without its call.
    replies = (items[each].reply_id for each in restore | drop if _lacks_call(items[each], items, drop))
    restore |= {reply_id for reply_id in replies if reply_id}
    conversation.edit(list(_edits(items.values(), drop, restore)))


def _lacks_call(item: ContextItem, items: dict[str, ContextItem], drop: set[str]) -> bool:
    reply = items.get(item.reply_id or "")
    is_moot = item.id in drop and item.state == "dropped"
    return reply is not None and reply.state != "kept" and item.state != "kept" and not is_moot


def _edits(items: Iterable[ContextItem], drop: set[str], restore: set[str]) -> Iterator[PlannedEdit]:
    for item in items:
        if item.reply_id in drop or (item.id in drop and item.reply_id is None):
            yield PlannedEdit(item.id, None)
        elif item.id in drop:
            if item.state != "dropped" or item.reply_id in restore:
                yield PlannedEdit(item.id, Replacement([Text(DROPPED_RESULT)]))
        elif item.state != "kept" and (item.id in restore or item.reply_id in restore):
            yield PlannedEdit(item.id, _original(item.message))


def _original(message: AgentMessage) -> Replacement:
    """Without thinking, which was signed for a conversation that has since changed."""
    sent = for_model(message)
    assert sent is not None
    if isinstance(sent.content, str):
        return Replacement(sent.content)
    return Replacement([block for block in sent.content if not isinstance(block, Thinking)])

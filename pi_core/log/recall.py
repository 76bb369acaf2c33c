"""Finds a pruned call again."""

from pi_core.ai.messages import ToolCall, ToolResultMessage
from pi_core.log.context import edited
from pi_core.log.conversation import Conversation
from pi_core.log.entries import ContextEdit
from pi_core.log.turns import logged_turns


def pruned_call(conversation: Conversation, number: int) -> tuple[ToolCall, ToolResultMessage | None] | None:
    """As the model last saw it, so what the user has dropped stays out."""
    branch = conversation.log.branch()
    for turn in logged_turns(branch):
        for each in turn.calls:
            if each.number == number and (edit := conversation.view.edits.get(turn.id)) and edit.note:
                edits = (e for e in reversed(branch) if isinstance(e, ContextEdit) and e.replacement)
                earlier = next((e.replacement for e in edits if e.target_id == each.result_id), None)
                result = edited(each.result, earlier) if each.result and earlier else each.result
                return each.call, result if isinstance(result, ToolResultMessage) else None
    return None

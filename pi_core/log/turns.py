"""The replies of a branch, each with the results of its calls."""

from collections.abc import Iterable

from msgspec import Struct, field

from pi_core.ai.messages import AssistantMessage, ToolCall, ToolResultMessage
from pi_core.log.entries import Entry, MessageEntry


class LoggedCall(Struct):
    number: int  # counted from the start of the branch, so it never changes
    call: ToolCall
    result_id: str | None = None  # its entry's
    result: ToolResultMessage | None = None


class LoggedTurn(Struct):
    id: str  # of the reply's entry
    reply: AssistantMessage
    calls: list[LoggedCall] = field(default_factory=list)


def logged_turns(entries: Iterable[Entry], earlier_calls: int = 0) -> list[LoggedTurn]:
    """As they were written, whatever edits followed."""
    turns: list[LoggedTurn] = []
    count = earlier_calls
    for entry in entries:
        message = entry.message if isinstance(entry, MessageEntry) else None
        if isinstance(message, AssistantMessage):
            calls = [LoggedCall(number, call) for number, call in enumerate(message.calls, count + 1)]
            turns.append(LoggedTurn(entry.id, message, calls))
            count += len(calls)
        elif isinstance(message, ToolResultMessage) and turns:
            for each in turns[-1].calls:
                if each.call.id == message.tool_call_id and each.result is None:
                    each.result_id, each.result = entry.id, message
                    break
    return turns

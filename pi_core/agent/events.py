"""What the loop tells subscribers. `pi_core.events` has these and all the others."""

from collections.abc import Callable
from typing import Literal

from pi_core.agent.messages import AgentMessage
from pi_core.agent.receipt import Receipt
from pi_core.agent.result import ToolResult
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, Json, Record, ToolResultMessage
from pi_core.errors import Remedy


class Event(Record):
    """Match on the subclass."""


Emit = Callable[[Event], None]


class AgentStart(Event, tag="agent_start"):
    pass


class AgentEnd(Event, tag="agent_end"):
    messages: list[AgentMessage]
    will_retry: bool  # always false: recovery happens inside the run


class RefusedCall(Record):
    """A call that did not run, or part of whose work the sandbox blocked."""

    tool_call_id: str
    tool_name: str
    subject: str
    reason: str


class AgentSettled(Event, tag="agent_settled"):
    """The session is idle again."""

    aborted: bool
    reason: str  # "done", "aborted", or the `cause` of a failed `Outcome`
    refused: list[RefusedCall]
    error: str | None = None
    receipt: Receipt | None = None  # if files changed, or the check ran


class TurnStart(Event, tag="turn_start"):
    pass


class TurnEnd(Event, tag="turn_end"):
    message: AssistantMessage
    tool_results: list[ToolResultMessage]


class MessageStart(Event, tag="message_start"):
    message: AgentMessage


class MessageUpdate(Event, tag="message_update"):
    event: BlockEvent


class MessageEnd(Event, tag="message_end"):
    """The message is final, and on disk."""

    message: AgentMessage


class ToolStart(Event, tag="tool_execution_start"):
    tool_call_id: str
    tool_name: str
    args: Json
    by_user: bool = False  # the user's own command, not a call of the model's
    is_check: bool = False  # the user's check, which pi runs; no reply holds this call either


class ToolUpdate(Event, tag="tool_execution_update"):
    tool_call_id: str
    tool_name: str
    args: Json
    partial_result: ToolResult


class ToolEnd(Event, tag="tool_execution_end"):
    tool_call_id: str
    tool_name: str
    result: ToolResult
    is_error: bool
    duration_ms: int | None = None  # None if the call never started


class QueueUpdate(Event, tag="queue_update"):
    steering: list[str]
    follow_up: list[str]


class Notice(Event, tag="notice"):
    """A line for the user; the run goes on."""

    text: str
    remedy: Remedy | None = None
    level: Literal["info", "warning", "error"] = "warning"

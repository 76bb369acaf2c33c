"""What subscribers are told. Names and JSON form are upstream's; `notice` and `stream_cut` are ours."""

from collections.abc import Callable
from typing import Literal

from pi_core.agent.messages import AgentMessage
from pi_core.agent.tool import ToolResult
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, Json, Record, ToolResultMessage

CompactionReason = Literal["manual", "threshold", "overflow"]


class Event(Record):
    """Match on the subclass."""


Emit = Callable[[Event], None]


class AgentStart(Event, tag="agent_start"):
    pass


class AgentEnd(Event, tag="agent_end"):
    messages: list[AgentMessage]
    will_retry: bool  # always false: recovery happens inside the run


class AgentSettled(Event, tag="agent_settled"):
    """The session is idle again."""

    aborted: bool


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


class RetryStart(Event, tag="auto_retry_start"):
    """The failed reply just before this will be asked for again."""

    attempt: int
    max_attempts: int
    delay_ms: int
    error_message: str
    status: int | None = None


class RetryEnd(Event, tag="auto_retry_end"):
    success: bool
    attempt: int
    final_error: str | None = None


class CompactionResult(Record):
    summary: str
    first_kept_entry_id: str
    tokens_before: int
    estimated_tokens_after: int


class CompactionStart(Event, tag="compaction_start"):
    reason: CompactionReason


class CompactionEnd(Event, tag="compaction_end"):
    reason: CompactionReason
    aborted: bool
    will_retry: bool
    result: CompactionResult | None = None
    error_message: str | None = None


class StreamCut(Event, tag="stream_cut"):
    """pi itself cut the reply just before this, and asks again."""

    cause: Literal["rule", "edit"]
    names: list[str]  # of the rules, or the file


class Notice(Event, tag="notice"):
    """A warning for the user; the run goes on."""

    text: str

"""Everything that a session tells its subscribers. Where upstream has an event, we use its JSON form."""

from typing import Any, Literal

from pi_core.agent.events import AgentEnd as AgentEnd
from pi_core.agent.events import AgentSettled as AgentSettled
from pi_core.agent.events import AgentStart as AgentStart
from pi_core.agent.events import Event as Event
from pi_core.agent.events import MessageEnd as MessageEnd
from pi_core.agent.events import MessageStart as MessageStart
from pi_core.agent.events import MessageUpdate as MessageUpdate
from pi_core.agent.events import Notice as Notice
from pi_core.agent.events import QueueUpdate as QueueUpdate
from pi_core.agent.events import RefusedCall as RefusedCall
from pi_core.agent.events import ToolEnd as ToolEnd
from pi_core.agent.events import ToolStart as ToolStart
from pi_core.agent.events import ToolUpdate as ToolUpdate
from pi_core.agent.events import TurnEnd as TurnEnd
from pi_core.agent.events import TurnStart as TurnStart
from pi_core.ai.messages import Json, Record, Usage
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import Mode

CompactionReason = Literal["manual", "threshold", "overflow"]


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
    usage: Usage
    details: Json


class CompactionStart(Event, tag="compaction_start"):
    reason: CompactionReason


class CompactionEnd(Event, tag="compaction_end"):
    reason: CompactionReason
    aborted: bool
    will_retry: bool
    result: CompactionResult | None = None
    error_message: str | None = None


class SummaryRetryScheduled(Event, tag="summarization_retry_scheduled"):
    attempt: int
    max_attempts: int
    delay_ms: int
    error_message: str


class SummaryRetryStart(Event, tag="summarization_retry_attempt_start"):
    source: str
    reason: CompactionReason


class SummaryRetryEnd(Event, tag="summarization_retry_finished"):
    pass


class ExtensionFailed(Notice, tag="notice", kw_only=True):
    extension_path: str
    event: str  # the name of the function that failed


class EntryAppended(Event, tag="entry_appended"):
    """An extension has stored something."""

    entry: Any


class DraftProposed(Event, tag="draft_proposed"):
    """An extension has text for the user's editor."""

    text: str


class StreamCut(Event, tag="stream_cut"):
    """pi itself cut the reply just before this, and asks again."""

    cause: Literal["rule", "edit"]
    names: list[str]  # of the rules, or the file


class StateChanged(Event):
    """The base of the events that say that `Session.state`, or another view of the session, is different."""


class ModelChanged(StateChanged, tag="model_changed"):
    provider: str
    model_id: str


class ThinkingChanged(StateChanged, tag="thinking_level_changed"):
    level: ThinkingLevel


class ModeChanged(StateChanged, tag="mode_changed"):
    mode: Mode


class NameChanged(StateChanged, tag="session_info_changed"):
    name: str | None = None


class BranchChanged(StateChanged, tag="branch_changed"):
    """The conversation goes on from another point of its tree, so `messages()` is different."""


class ContextEdited(StateChanged, tag="context_edited"):
    """The user has dropped or restored messages, so `context_tokens` is different."""


class SessionChanged(StateChanged, tag="session_changed"):
    """A new, resumed or forked conversation has taken the place of the one before."""

    id: str


class FilesRestored(StateChanged, tag="files_restored"):
    """An undo or a redo changed these files."""

    paths: list[str]


class Reloaded(StateChanged, tag="reloaded"):
    """The configuration was read again, as it also is when a project is trusted."""


class ProvidersChanged(StateChanged, tag="providers_changed"):
    """A key was saved or removed, a server was added, or a model's limits were learnt."""


class JobsChanged(StateChanged, tag="jobs_changed"):
    """A background job began or ended."""


class StatusChanged(StateChanged, tag="status_changed"):
    """An extension has set its status, or with no text cleared it."""

    key: str
    text: str


class McpChanged(StateChanged, tag="mcp_changed"):
    """A server connected, failed or changed its tools."""

    server: str

"""What a front end can know about a session, as plain values."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import Mode
from pi_core.config.settings import Settings
from pi_core.events import ModeChanged, ModelChanged, NameChanged, StateChanged, ThinkingChanged
from pi_core.mcp.servers import McpServerStatus
from pi_core.tools.jobs import Job


class JobStatus(Struct, frozen=True):
    id: int
    command: str
    started: float  # in seconds since the epoch
    running: bool
    stopped: bool
    exit_code: int | None
    tail: Callable[[], str]  # the end of its output so far

    @classmethod
    def of(cls, job: Job) -> "JobStatus":
        return cls(
            job.id, job.command, job.started, job.running, job.stopped, job.exit_code, job.output.preview
        )


class SlashCommand(Struct, frozen=True):
    """A template, a skill or an extension's command. `Session.prompt` runs it."""

    name: str
    description: str
    needs_idle: bool = False  # it is code, so it cannot be queued as a message can


class SessionState(Struct, frozen=True, kw_only=True):
    """A snapshot. A `StateChanged` event says when to take another."""

    name: str | None
    model: Model | None
    model_problem: str  # why there is no model
    thinking: ThinkingLevel
    mode: Mode
    protection: str  # what the mode amounts to here, such as "sandbox"
    added_folders: list[Path]  # they count as part of the project
    settings: Settings
    config_folders: list[Path]  # the user's, then a trusted project's
    untrusted_files: list[str]  # the project's, which are not loaded until `Session.trust`
    jobs: list[JobStatus]
    mcp_servers: list[McpServerStatus]

    def changes_since(self, before: "SessionState") -> Iterator[StateChanged]:
        if self.model and self.model.name != (before.model and before.model.name):
            yield ModelChanged(self.model.provider, self.model.id)
        if self.thinking != before.thinking:
            yield ThinkingChanged(self.thinking)
        if self.mode != before.mode:
            yield ModeChanged(self.mode)
        if self.name != before.name:
            yield NameChanged(self.name)

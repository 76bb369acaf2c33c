"""What a front end can know about a session, as plain values."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pi_core.ai.messages import Json
from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.config.modes import Mode
from pi_core.config.resource_files import ResourceFile
from pi_core.config.settings import Settings
from pi_core.events import Event, ModeChanged, ModelChanged, NameChanged, StateChanged, ThinkingChanged
from pi_core.mcp.servers import McpServerStatus
from pi_core.tools.jobs import Job

RECENT_OUTPUT_BYTES = 64 * 1024


class JobStatus(Struct, frozen=True):
    id: int
    command: str
    started: float  # in seconds since the epoch
    running: bool
    stopped: bool
    exit_code: int | None
    verdict: str  # once it has ended, such as "exit 3" or "timed out"
    was_cut_off: bool  # by the end of its session
    output_bytes: int
    tail: Callable[[], str]  # the end of its output so far
    recent_output: Callable[[], str]  # much more of that

    @classmethod
    def of(cls, job: Job) -> "JobStatus":
        return cls(
            id=job.id,
            command=job.command,
            started=job.started,
            running=job.running,
            stopped=job.stopped,
            exit_code=job.exit_code,
            verdict="" if job.running else job.verdict,
            was_cut_off=job.was_cut_off,
            output_bytes=job.output.size,
            tail=job.output.preview,
            recent_output=lambda: job.output.recent(RECENT_OUTPUT_BYTES, final=True),
        )


class SubagentStatus(Struct, eq=False):
    """Its `state` keeps up with the sub-agent."""

    prompt: str
    state: Literal["running", "done", "failed", "stopped"]
    # Gives a listener the events so far and then those to come. Returns the function that ends this.
    follow: Callable[[Callable[[Event], None]], Callable[[], object]]

    @property
    def running(self) -> bool:
        return self.state == "running"


class SlashCommand(Struct, frozen=True):
    """A template, a skill or an extension's command. `Session.prompt` runs it."""

    name: str
    description: str
    source: Literal["extension", "prompt", "skill"]
    file: ResourceFile | None  # `None` if it has no file of its own


class Loaded(Struct, frozen=True, kw_only=True):
    """What the session found at its start, or at the last reload."""

    instructions: list[Path]
    skills: list[str]
    templates: list[str]
    rules: list[str]
    extensions: list[str]
    themes: list[Path]


class SessionState(Struct, frozen=True, kw_only=True):
    """A snapshot. A `StateChanged` event says when to take another."""

    name: str | None
    model: Model | None
    model_problem: str  # why there is no model
    thinking: ThinkingLevel
    mode: Mode
    working_mode: Mode  # `mode`, or in plan mode the one that leaving it leads to
    protection: str  # what the mode amounts to here, such as "sandbox"
    added_folders: list[Path]  # they count as part of the project
    settings: Settings
    settings_sources: dict[str, Json]  # the user's data, then what lies over it, each under a name
    config_folders: list[Path]  # the user's, then a trusted project's
    loaded: Loaded
    tools: list[str]  # those that the model is offered
    statuses: dict[str, str]  # what extensions keep in view
    untrusted_files: list[str]  # the project's, which are not loaded until `Session.trust`
    asks_for_trust: bool  # false if there are none, or the user has declined them
    jobs: list[JobStatus]
    runs_command: bool  # in the foreground, so that `Session.detach_commands` would make a job of it
    running_subagents: int
    subagents: Callable[[], list[SubagentStatus]]  # it goes through the whole conversation
    mcp_servers: list[McpServerStatus]

    @property
    def thinking_levels(self) -> list[ThinkingLevel]:
        """Those that the model offers, the lowest first."""
        return [level for level in THINKING_LEVELS if self.model and level in self.model.thinking_levels]

    def changes_since(self, before: "SessionState") -> Iterator[StateChanged]:
        if self.model and self.model.name != (before.model and before.model.name):
            yield ModelChanged(self.model.provider, self.model.id)
        if self.thinking != before.thinking:
            yield ThinkingChanged(self.thinking)
        if self.mode != before.mode:
            yield ModeChanged(self.mode)
        if self.name != before.name:
            yield NameChanged(self.name)

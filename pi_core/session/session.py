"""The facade: every verb that a front end or a program needs, and an event for every change."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

import pi_core.events as events
from pi_core.agent.description import CallDescription
from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import Content, Json, UserMessage
from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import MODES, Mode
from pi_core.errors import UsageError
from pi_core.log.conversation import Conversation, prompt_ids
from pi_core.log.store import find_session
from pi_core.log.totals import Totals
from pi_core.log.tree import EntryTree
from pi_core.models.key_file import SavedKey
from pi_core.models.registry import ProviderStatus
from pi_core.safety.approval import Approver, Grant
from pi_core.safety.trust import trust
from pi_core.session.options import SessionOptions
from pi_core.session.runner import Runner
from pi_core.session.state import JobStatus, SessionState, SlashCommand
from pi_core.session.tool_set import close_tools
from pi_core.session.wiring import open_parts, reload_parts, successor_options
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.plan import Direction, RestorePlan


def open_session(options: SessionOptions | None = None) -> "Session":
    """Raises `ConfigError` for bad options or files. With no usable model, `state.model` is `None`."""
    return Session(options or SessionOptions())


class Session:
    """A conversation with a model, its tools and its log. Subscribers and `guard` outlast `reopen`."""

    def __init__(self, options: SessionOptions) -> None:
        self.guard = Approver()
        self._bus = EventBus()
        self._given = options
        self._left: list[Conversation] = []  # no longer in use, but not yet released
        self._closing: set[asyncio.Task[None]] = set()
        self._parts, self.warnings = open_parts(options, self.guard, self._bus)  # later ones are `Notice`s
        self._runner = Runner(self._parts)
        self.subscribe(lambda event: self._parts.setup.extensions.hooks.deliver(event))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.close()

    # Looking

    def subscribe(self, callback: Callable[[events.Event], None]) -> Callable[[], object]:
        """Call `callback` with each event. Returns the function that ends this."""
        return self._bus.subscribe(callback)

    @property
    def id(self) -> str:
        return self.log.header.id

    @property
    def cwd(self) -> Path:
        return self._parts.options.cwd

    @property
    def busy(self) -> bool:
        return self._runner.busy

    @property
    def log(self) -> EntryTree:
        return self._parts.conversation.log

    @property
    def totals(self) -> Totals:
        return self._parts.conversation.totals

    @property
    def context_tokens(self) -> int:
        return self._parts.conversation.view.tokens

    @property
    def state(self) -> SessionState:
        parts = self._parts
        return SessionState(
            name=parts.conversation.name,
            model=parts.choice.model,
            model_problem=parts.choice.problem,
            thinking=parts.choice.thinking,
            mode=parts.guard.mode,
            protection=parts.guard.label,
            added_folders=list(parts.options.add_dirs),
            settings=parts.setup.settings,
            config_folders=parts.setup.folders,
            untrusted_files=parts.setup.untrusted,
            jobs=list(map(JobStatus.of, parts.tools.built_in.jobs.all())),
            mcp_servers=parts.setup.mcp.statuses(),
        )

    def messages(self) -> list[AgentMessage]:
        return self._parts.conversation.messages()

    def context_parts(self) -> dict[str, int]:
        return self._parts.conversation.context_parts()

    def commands(self) -> list[SlashCommand]:
        return self._parts.setup.commands()

    def describe_call(self, tool: str, arguments: Json) -> CallDescription:
        return self._parts.tools.describe(tool, arguments)

    def mask(self, text: str) -> str:
        """`text` without the secrets that pi knows of."""
        return self._parts.guard.mask(text)

    # Working

    async def prompt(self, text: str, attachments: Sequence[Content] = ()) -> Outcome:
        """Answer `text`, and whatever is queued meanwhile. Cancelling this call aborts cleanly."""
        self._release_files()
        return await self._runner.prompt(text, attachments)

    async def retry(self) -> Outcome:
        """Ask again after a run that failed or was aborted."""
        return await self._runner.retry()

    async def compact(self, instructions: str = "") -> Outcome:
        """Summarise the older part of the conversation now."""
        return await self._runner.compact(instructions)

    async def shell(self, command: str, hidden: bool = False) -> None:
        """Run the user's own command, at any time. The model sees its output unless `hidden`."""
        await self._runner.shell(command, hidden)

    def add_note(self, kind: str, text: str) -> None:
        """Tell the model of something that happened, unseen by the user and without asking for an answer."""
        self._runner.add_note(kind, text)

    def steer(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Interrupt the tools, and send `text` with the next request. Raises `PromptTooLongError`."""
        self._runner.enqueue(text, attachments, steering=True)

    def follow_up(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Send `text` when the run has ended. Raises `PromptTooLongError`."""
        self._runner.enqueue(text, attachments, steering=False)

    def take_queue(self) -> list[UserMessage]:
        return self._runner.take_queue()

    def abort(self) -> list[UserMessage]:
        """Stop the stream, the tools and any wait, and hand back the queued messages."""
        return self._runner.abort()

    def detach_commands(self) -> bool:
        """Turn the commands that are running into background jobs. False if there are none."""
        return self._parts.tools.built_in.jobs.detach()

    async def stop_job(self, job_id: int) -> None:
        if all(job.id != job_id for job in self.state.jobs):
            raise UsageError(f"There is no job {job_id}. The session's state lists them.")
        await self._parts.tools.built_in.jobs.stop(job_id)

    # Choosing, from the next request on

    def set_model(self, model: Model) -> None:
        with self._announcing():
            self._parts.choice.set_model(model)

    def set_thinking(self, level: ThinkingLevel) -> None:
        """`state.thinking` becomes the nearest level that the model offers."""
        with self._announcing():
            self._parts.choice.set_thinking(level)

    def set_mode(self, mode: Mode) -> None:
        if mode not in MODES:
            raise UsageError(f"There is no permission mode {mode!r}. Choose one of: {', '.join(MODES)}.")
        with self._announcing():
            self._parts.guard.state.mode = self._parts.options.permissions = mode

    def grants(self) -> list[Grant]:
        """What earlier approvals still allow here."""
        return self._parts.guard.state.grants.all()

    def revoke(self, grant: Grant) -> None:
        self._parts.guard.state.grants.revoke(grant)

    def add_folder(self, folder: str | Path) -> Path:
        """Make a folder part of the project, for the sandbox and for undo. Returns its real path."""
        state = self._parts.guard.state
        real = Path(state.add_folder(Path(folder)))
        self._parts.options.add_dirs = list(map(Path, state.layout.places.added))
        return real

    def remove_folder(self, folder: Path) -> None:
        places = self._parts.guard.state.layout.places
        places.added = [each for each in places.added if each != str(folder)]
        self._parts.options.add_dirs = list(map(Path, places.added))

    def set_name(self, name: str) -> None:
        with self._announcing():
            self._parts.conversation.set_name(name)

    # Models and keys

    async def models(self) -> list[Model]:
        """Every model that can be used now."""
        return await asyncio.to_thread(self._parts.setup.registry.available)

    async def find_model(self, name: str) -> tuple[Model, ThinkingLevel | None]:
        """By `[provider/]id[:thinking]`. `provider/` alone is that provider's default."""
        return await asyncio.to_thread(self._parts.setup.registry.resolve, name)

    def providers(self) -> list[ProviderStatus]:
        return self._parts.setup.registry.statuses()

    async def login(self, provider: str, key: str) -> SavedKey:
        """Check the key and save it. Raises `UsageError` if the provider refuses it."""
        saved = await self._parts.setup.registry.login(provider, key)
        self._bus.emit(events.ProvidersChanged())
        return saved

    async def logout(self, provider: str) -> bool:
        """False if no key was saved."""
        if removed := await asyncio.to_thread(self._parts.setup.registry.logout, provider):
            self._bus.emit(events.ProvidersChanged())
        return removed

    async def add_server(self, url: str) -> list[Model]:
        """Save a server that speaks Chat Completions, and return its models."""
        models = await asyncio.to_thread(self._parts.setup.registry.add_server, url)
        self._bus.emit(events.ProvidersChanged())
        return models

    # Files

    async def plan_undo(self, paths: Sequence[str] = ()) -> RestorePlan | None:
        """What taking back the last prompt that changed anything, or any of `paths`, would do."""
        return await self._planning(lambda: self._checkpoints.plan_undo(paths, session_id=self.id))

    async def plan_redo(self, paths: Sequence[str] = ()) -> RestorePlan | None:
        return await self._planning(lambda: self._checkpoints.plan_redo(paths))

    async def plan_branch(self, entry_id: str | None) -> RestorePlan | None:
        """What bringing the files to where they were at `entry_id` would do. `undo` does it."""
        log = self.log
        kept, current = prompt_ids(log.branch(entry_id) if entry_id else ()), prompt_ids(log.branch())
        every = prompt_ids(log.entries.values())
        return await self._planning(lambda: self._checkpoints.plan_branch(kept, current, every))

    async def narrow_plan(self, plan: RestorePlan, paths: Sequence[str], git: bool = False) -> RestorePlan:
        """With only these of its `files` and `conflicts`. Undo can bring back what a conflict overwrites."""
        return await asyncio.to_thread(self._checkpoints.choose, plan, paths, git)

    async def undo(self, plan: RestorePlan | None = None) -> RestorePlan | None:
        """Carry out `plan`, by default that of `plan_undo`, and return it. Raises `UndoError`."""
        return await self._restore(plan or await self.plan_undo(), "undo")

    async def redo(self, plan: RestorePlan | None = None) -> RestorePlan | None:
        return await self._restore(plan or await self.plan_redo(), "redo")

    async def diff(self, paths: Sequence[str] = ()) -> str:
        """All that this session has changed, or changed in `paths`, as a unified diff."""
        return await asyncio.to_thread(self._checkpoints.diff, prompt_ids(self.log.entries.values()), paths)

    # Moving to another conversation, or another point of this one

    def branch(self, entry_id: str | None) -> None:
        """Go on from after an earlier entry, or from the start. The other branch stays in the log."""
        self._runner.require_idle()
        self._parts.conversation.move_to(entry_id)
        self._bus.emit(events.BranchChanged())

    async def reopen(self, reference: str | Path | None = None) -> None:
        """Go on in the saved session with that path, id or name, or else in a new one. Jobs end."""
        self._runner.require_idle()
        path = None if reference is None else find_session(str(reference), self.cwd)
        if not (path and self.log.path and self.log.saved and path.resolve() == self.log.path.resolve()):
            await self._switch(path, fork=False)

    async def fork(self) -> None:
        """Go on in a copy of this session. Jobs end."""
        self._runner.require_idle()
        if problem := self._parts.conversation.save():
            raise UsageError(problem)
        if not self.log.saved:
            raise UsageError("Only a saved session can be forked. Send a prompt first, with saving on.")
        await self._switch(self.log.path, fork=True)
        if problem := self._parts.conversation.keep():
            self._bus.notify(problem)

    # Life cycle

    async def warm_up(self) -> None:
        """Do ahead of time what the first request would wait for."""
        await self._runner.warm_up()

    async def trust(self) -> None:
        """Trust the project's own pi files as they are now, and load them."""
        self._runner.require_idle()
        trust(self.cwd)
        await self.reload()

    async def reload(self) -> None:
        """Read every configuration file again. On `ConfigError`, nothing has changed."""
        self._runner.require_idle()
        with self._announcing():
            old = reload_parts(self._parts, keep_model=self._parts.choice.model is self._given.model)
        self._bus.emit(events.Reloaded())
        await self._retire(lambda: old.close(self._bus))
        self._parts.setup.mcp.start()

    async def close(self) -> None:
        """Stop all work and every process, close the tools and release the file."""
        await self._runner.close()
        self._left.append(self._parts.conversation)
        self._release_files(is_last_try=True)
        tools, self._parts.options.extra_tools = self._parts.options.extra_tools, ()
        await close_tools(tools, self._bus)
        await asyncio.gather(self._parts.close(), *self._closing)

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self.cwd)

    @contextmanager
    def _announcing(self) -> Iterator[None]:
        before = self.state
        yield
        for event in self.state.changes_since(before):
            self._bus.emit(event)

    async def _planning(self, plan: Callable[[], RestorePlan | None]) -> RestorePlan | None:
        await asyncio.to_thread(self._parts.guard.flush_changes)
        return await asyncio.to_thread(plan)

    async def _restore(self, plan: RestorePlan | None, direction: Direction) -> RestorePlan | None:
        if plan and plan.direction != direction:
            raise UsageError(f"That plan is for {plan.direction}(), not {direction}().")
        if plan:
            await self._runner.do_alone(lambda: self._apply(plan))
        return plan

    async def _apply(self, plan: RestorePlan) -> None:
        await asyncio.to_thread(self._checkpoints.apply, plan)
        if plan.files or plan.git:
            self.add_note("undo", plan.note_for_model())
        self._bus.emit(events.FilesRestored([change.path for change in plan.files]))

    async def _switch(self, path: Path | None, fork: bool) -> None:
        """If the other conversation cannot be opened, this one goes on."""
        options = successor_options(self._parts, self._given, path, fork)
        runner, parts = self._runner, self._parts
        with self._announcing():
            self._parts, self.warnings = open_parts(options, self.guard, self._bus)
            self._runner = Runner(self._parts)
            self._bus.emit(events.SessionChanged(self.id))
        self._left.append(parts.conversation)
        await self._retire(runner.close, parts.close)
        self._release_files()

    def _release_files(self, is_last_try: bool = False) -> None:
        """One that the disk refuses stays open, for another try."""
        left, self._left = self._left, []
        for conversation in left:
            if conversation.save() and not is_last_try:
                self._left.append(conversation)
            else:
                conversation.log.close()

    async def _retire(self, *closers: Callable[[], Awaitable[None]]) -> None:
        """Closing goes on if the caller is cancelled, or a file would stay locked and servers running."""

        async def close_all() -> None:
            for close in closers:
                await close()

        task = asyncio.create_task(close_all())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        await asyncio.shield(task)

"""The facade: every verb that a front end or a program needs, and an event for every change."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec import structs

import pi_core.events as events
from pi_core.agent.description import CallDescription
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.messages import AgentMessage, ShellMessage
from pi_core.agent.receipt import Receipt
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import Content, Json, UserMessage
from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.config.modes import MODES, Mode
from pi_core.errors import PiError, UsageError
from pi_core.extensions.hooks import Reason
from pi_core.log.conversation import prompt_ids
from pi_core.log.editing import ContextItem, context_items, edit_context
from pi_core.log.file import SessionLog
from pi_core.log.store import SessionInfo, find_session, list_sessions
from pi_core.log.totals import Totals
from pi_core.log.tree import EntryTree
from pi_core.mcp.servers import McpServers
from pi_core.models.key_file import SavedKey
from pi_core.models.registry import ProviderStatus
from pi_core.oauth.prompt import SignInPrompt
from pi_core.safety.approval import Grant
from pi_core.safety.trust import decline, trust
from pi_core.session import restoring
from pi_core.session.interception import Interception
from pi_core.session.model_choice import enabled_models
from pi_core.session.options import SessionOptions
from pi_core.session.receipts import messages_and_receipts
from pi_core.session.retired import Retired
from pi_core.session.runner import Runner
from pi_core.session.snapshot import state_of
from pi_core.session.state import SessionState, SlashCommand
from pi_core.session.surroundings import Surroundings
from pi_core.session.tool_set import close_tools
from pi_core.session.wiring import open_parts, reload_parts, successor_options
from pi_core.system.imports import importing
from pi_core.tools.jobs import Tee
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.plan import Direction, RestorePlan

if TYPE_CHECKING:
    from pi_core.session.review import SessionReview


def open_session(options: SessionOptions | None = None) -> "Session":
    """Raises `ConfigError` for bad options or files. With no usable model, `state.model` is `None`."""
    return Session(options or SessionOptions())


class Session:
    """A conversation and all that it runs on. Subscribers, `guard` and `dialogs` outlast `reopen`."""

    def __init__(self, options: SessionOptions) -> None:
        self._around = Surroundings(self)
        self.guard, self.dialogs, self._bus = self._around.approver, self._around.dialogs, self._around.bus
        self._given = options
        self._retired = Retired()
        self._interception = Interception()
        self._parts, self.warnings = open_parts(options, self._around)  # later ones are `Notice`s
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
        return state_of(self._parts)

    @property
    def mcp(self) -> McpServers:
        """For reconnecting and signing in. A reload replaces it."""
        return self._parts.setup.mcp

    def messages(self) -> list[AgentMessage]:
        return self._parts.conversation.messages()

    def history(self) -> list[AgentMessage | Receipt]:
        """`messages`, with each receipt in its place."""
        return list(messages_and_receipts(self.log))

    def context_parts(self) -> dict[str, int]:
        return self._parts.conversation.context_parts()

    def context_items(self) -> list[ContextItem]:
        return context_items(self._parts.conversation)

    def edit_context(self, drop: Sequence[str] = (), restore: Sequence[str] = ()) -> None:
        """Take some of `context_items()`, by id, out of what the model is sent on this branch, or back in."""
        self._runner.require_idle()
        edit_context(self._parts.conversation, drop, restore)
        self._bus.emit(events.ContextEdited())

    def commands(self) -> list[SlashCommand]:
        return self._parts.setup.commands()

    def shortcuts(self) -> dict[str, str]:
        """The keys that extensions have bound, each with its description."""
        return {key: hook.summary for key, hook in self._parts.setup.extensions.keys.items()}

    def describe_call(self, tool: str, arguments: Json) -> CallDescription:
        return self._parts.tools.describe(tool, arguments)

    def mask(self, text: str) -> str:
        """`text` without the secrets that pi knows of."""
        return self._parts.guard.mask(text)

    # Working

    async def prompt(
        self, text: str, attachments: Sequence[Content] = (), *, intercept: bool = True
    ) -> Outcome:
        """Answer `text`, and whatever is queued meanwhile. Cancelling this call aborts cleanly."""
        self._retired.release_files()
        was_busy = self.busy
        try:
            async with asyncio.timeout(self._parts.time_budget.seconds_left):
                said = await self.intercept(text) if intercept else text
        except TimeoutError:
            return await self._runner.settle(self._parts.time_budget.failure())
        except PiError as error:
            return await self._runner.settle(Outcome("failed", error=str(error)))
        except Interrupted:
            return await self._runner.settle(Outcome("aborted"))
        if said is not None and (was_busy or not self.busy):
            return await self._runner.prompt(said, attachments)
        if said is not None:  # an extension has started other work meanwhile
            self.follow_up(said, attachments)
        return await self._runner.settle(Outcome("done"))

    async def intercept(self, text: str) -> str | None:
        """Let extensions have what the user typed, as `prompt` does. Returns what is left to send, if any."""
        extensions = self._parts.setup.extensions
        return await self._interception.run(extensions, partial(extensions.intercept, text))

    async def press(self, key: str) -> str | None:
        """Run what is bound to one of `shortcuts()`. Returns the prompt that it leaves, if any."""
        extensions = self._parts.setup.extensions
        return await self._interception.run(extensions, partial(extensions.run, extensions.keys[key]))

    def send(self, text: str, attachments: Sequence[Content] = (), *, steer: bool = False) -> None:
        """Start on a message, or queue it if the session is busy. `wait` gives the outcome."""
        self._runner.send(text, attachments, steering=steer)

    async def wait(self) -> Outcome:
        """The outcome of the latest work, once the session is idle."""
        return await self._runner.wait()

    async def retry(self) -> Outcome:
        """Ask again after a run that failed or was aborted."""
        return await self._runner.retry()

    async def compact(self, instructions: str = "") -> Outcome:
        """Summarise the older part of the conversation now."""
        return await self._runner.compact(instructions)

    async def shell(self, command: str, hidden: bool = False, tee: Tee | None = None) -> ShellMessage:
        """Run the user's own command, at any time. The model sees its output unless `hidden`."""
        return await self._runner.shell(command, hidden, tee)

    async def shell_apart(self, command: str, hidden: bool = False, tee: Tee | None = None) -> ShellMessage:
        """As `shell`, but the session does not count as busy with it, and `abort` leaves it running."""
        return await self._runner.shell_apart(command, hidden, tee)

    def stop_shell(self) -> None:
        """Stop the user's own commands, and nothing else."""
        self._runner.stop_shell()

    def add_note(self, kind: str, text: str, display: bool = False) -> None:
        """Tell the model of something, without asking for an answer. The user sees it only with `display`."""
        self._runner.add_note(kind, text, display)

    def steer(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Interrupt the tools, and send `text` with the next request. Raises `PromptTooLongError`."""
        self._runner.enqueue(text, attachments, steering=True)

    def follow_up(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Send `text` when the run has ended. Raises `PromptTooLongError`."""
        self._runner.enqueue(text, attachments, steering=False)

    def take_queue(self) -> list[UserMessage]:
        return self._runner.take_queue()

    def abort(self, keep_queue: bool = False) -> list[UserMessage]:
        """Stop the stream, the tools and any wait, and hand back the queued messages."""
        self._interception.abort()
        self._runner.abort()
        return [] if keep_queue else self.take_queue()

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

    async def cycle_model(self) -> Model | None:
        """Go on to the next of `enabled_models`. `None` if there is no other."""
        enabled, current = await self.enabled_models(), self.state.model
        names = [model.name for model, _ in enabled]
        place = names.index(current.name) if current and current.name in names else -1
        if len(enabled) < (1 if place < 0 else 2):
            return None
        model, level = enabled[(place + 1) % len(enabled)]
        self.set_model(model)
        if level:
            self.set_thinking(level)
        return model

    def cycle_thinking(self) -> ThinkingLevel | None:
        """Go on to the model's next level. `None` if it has none."""
        state = self.state
        if not (levels := state.thinking_levels):
            return None
        self.set_thinking(levels[(levels.index(state.thinking) + 1) % len(levels)])
        return self.state.thinking

    def set_mode(self, mode: Mode) -> None:
        if mode not in MODES:
            raise UsageError(f"There is no permission mode {mode!r}. Choose one of: {', '.join(MODES)}.")
        with self._announcing():
            self._parts.set_mode(mode)

    def set_tools(self, names: Sequence[str] | None) -> None:
        """Offer only these, by names or patterns, as far as the options allow. `None` is the usual choice."""
        self._parts.tools.choice.active = names
        self._parts.refresh_tools()

    def configure(self, settings: Json) -> None:
        """Lay settings in their JSON form over those of the files, unsaved. Raises `ConfigError`."""
        parts = self._parts
        parts.setup.configuration.override(settings)
        parts.apply_setup()
        self._runner.apply_settings()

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

    def set_label(self, entry_id: str, label: str) -> None:
        """Mark an entry of the tree, or with an empty label clear the mark. `log.labels()` has them all."""
        self._parts.conversation.set_label(entry_id, label)

    # Models and keys

    async def models(self) -> list[Model]:
        """Every model that can be used now."""
        return await asyncio.to_thread(self._parts.setup.registry.available)

    async def enabled_models(self) -> list[tuple[Model, ThinkingLevel | None]]:
        """Those that `enabledModels` names, each with the level that it gives; without it, all."""
        return enabled_models(await self.models(), self.state.settings.enabled_models)

    async def find_model(self, name: str) -> tuple[Model, ThinkingLevel | None]:
        """By `[provider/]id[:thinking]`. `provider/` alone is that provider's default."""
        return await asyncio.to_thread(self._parts.setup.registry.resolve, name)

    def providers(self) -> list[ProviderStatus]:
        return self._parts.setup.registry.statuses()

    async def login(self, provider: str, key: str) -> SavedKey:
        """Check the key and save it. Raises `UsageError` if the provider refuses it."""
        saved = await self._parts.setup.registry.login(provider, key)
        self._parts.choice.adapt()  # a plan and a key have their own adaptations
        self._bus.emit(events.ProvidersChanged())
        return saved

    async def sign_in(self, provider: str, prompt: SignInPrompt, new_account: bool = False) -> None:
        """Through the browser. Raises `UsageError`."""
        await self._parts.setup.registry.keyring.sign_in(provider, prompt, new_account)
        self._parts.choice.adapt()
        self._bus.emit(events.ProvidersChanged())

    async def logout(self, provider: str) -> bool:
        """False if no key was saved."""
        if removed := await self._parts.setup.registry.keyring.sign_out(provider):
            self._parts.choice.adapt()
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
        return await restoring.plan(
            self._parts, lambda: self._checkpoints.plan_undo(paths, session_id=self.id)
        )

    async def plan_redo(self, paths: Sequence[str] = ()) -> RestorePlan | None:
        return await restoring.plan(self._parts, lambda: self._checkpoints.plan_redo(paths))

    async def plan_branch(self, entry_id: str | None) -> RestorePlan | None:
        """What bringing the files to where they were at `entry_id` would do. `undo` does it."""
        log = self.log
        kept, current = prompt_ids(log.branch(entry_id) if entry_id else ()), prompt_ids(log.branch())
        every = prompt_ids(log.entries.values())
        return await restoring.plan(self._parts, lambda: self._checkpoints.plan_branch(kept, current, every))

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

    @property
    def review(self) -> "SessionReview":
        """For comparing, reverting single files or hunks, and a sub-agent's review."""
        with importing("pi_core.session.review"):
            from pi_core.session.review import SessionReview

        return SessionReview(self._parts, self._runner)

    # Moving to another conversation, or another point of this one

    def branch(self, entry_id: str | None) -> None:
        """Go on from after an earlier entry, or from the start. The other branch stays in the log."""
        self._runner.require_idle()
        self._parts.conversation.move_to(entry_id)
        self._bus.emit(events.BranchChanged())

    def saved_sessions(self) -> list[SessionInfo]:
        """Those of this working folder, the last used first. It blocks."""
        return list_sessions(self.cwd, self._parts.setup.configuration.sessions_folder)

    async def reopen(self, reference: str | Path | None = None, parent: Path | None = None) -> None:
        """Go on in the saved session with that path, id or name, or else in a new one. Jobs end."""
        self._runner.require_idle()
        folder = self._parts.setup.configuration.sessions_folder
        path = None if reference is None else find_session(str(reference), self.cwd, folder)
        if not (path and self.log.path and self.log.saved and path.resolve() == self.log.path.resolve()):
            options = successor_options(self._parts, self._given, path, fork=False)
            await self._switch(structs.replace(options, parent_session=parent), "resume" if path else "new")

    async def fork(self, before: str | None = None) -> None:
        """Go on in a copy of this session, or of only what leads up to the entry `before`. Jobs end."""
        self._runner.require_idle()
        if problem := self._parts.conversation.save():
            raise UsageError(problem)
        if not (self.log.saved or self._parts.conversation.last_prompt):
            raise UsageError("There is nothing to fork yet. Send a prompt first.")
        if before:
            folder = self._parts.setup.configuration.sessions_folder
            copy: SessionLog | None = SessionLog.fork_before(self.log, before, self.cwd, folder)
        else:
            copy = None if self.log.saved else SessionLog.copy_of(self.log, self.cwd)
        await self._switch(
            successor_options(self._parts, self._given, self.log.path, fork=True), "fork", copy
        )
        if problem := self._parts.conversation.keep():
            self._bus.notify(problem)

    # Life cycle

    async def warm_up(self) -> None:
        """Start the extensions, and do ahead of time what the first request would wait for."""
        self._parts.setup.extensions.start(self._interception.reason)
        await self._runner.warm_up()

    async def trust(self) -> None:
        """Trust the project's own pi files as they are now, and load them."""
        self._runner.require_idle()
        trust(self.cwd)
        await self._reload(repeats_warnings=False)

    def decline_trust(self) -> None:
        """Do not ask again about the files that now await trust."""
        decline(self.cwd, self.state.untrusted_files)

    async def reload(self) -> None:
        """Read every configuration file again. On `ConfigError`, nothing has changed."""
        await self._reload(repeats_warnings=True)

    async def _reload(self, repeats_warnings: bool) -> None:
        self._runner.require_idle()
        with self._announcing():
            keeps_model = self._parts.choice.chosen is self._given.model
            old = reload_parts(self._parts, self._around, keeps_model, repeats_warnings)
        self._runner.apply_settings()
        self._bus.emit(events.Reloaded())
        await self._retired.close(lambda: old.extensions.end("reload"), lambda: old.close(self._bus))
        self._parts.setup.mcp.start()
        self._start_extensions("reload")

    async def close(self) -> None:
        """Stop all work and every process, close the tools and release the file."""
        self._interception.abort()
        await self._runner.close()
        await self._parts.setup.extensions.end("quit")
        self._retired.add(self._parts.conversation)
        self._retired.release_files(is_last_try=True)
        tools, self._parts.options.extra_tools = self._parts.options.extra_tools, ()
        await close_tools(tools, self._bus)
        await asyncio.gather(self._parts.close(), *self._retired.closing)

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self.cwd)

    @contextmanager
    def _announcing(self) -> Iterator[None]:
        before = self.state
        yield
        for event in self.state.changes_since(before):
            self._bus.emit(event)

    async def _restore(self, plan: RestorePlan | None, direction: Direction) -> RestorePlan | None:
        return await restoring.carry_out(self._parts, self._runner, self._checkpoints, plan, direction)

    async def _switch(self, options: SessionOptions, reason: Reason, log: SessionLog | None = None) -> None:
        """If the other conversation cannot be opened, this one goes on."""
        runner, parts = self._runner, self._parts
        with self._announcing():
            self._parts, self.warnings = open_parts(options, self._around, log, is_successor=True)
            self._runner = Runner(self._parts)
            self._bus.emit(events.SessionChanged(self.id))
        self._retired.add(parts.conversation)
        await self._retired.close(runner.close, lambda: parts.setup.extensions.end(reason), parts.close)
        self._retired.release_files()
        self._start_extensions(reason)

    def _start_extensions(self, reason: Reason) -> None:
        self._interception.reason = reason
        self._parts.setup.extensions.start(reason)

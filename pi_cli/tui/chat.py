"""Joins a session to the screen: its events go to the widgets, and the user's words go to it."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from msgspec.structs import replace
from rich.color_triplet import ColorTriplet

import pi_core.events as events
from pi_cli.remedies import with_command
from pi_cli.render.activity import TICK_SECONDS, WAITING, Activity
from pi_cli.render.changes import Changes
from pi_cli.render.key_names import KeyNames
from pi_cli.render.plain import bug_report, without_json
from pi_cli.render.theme import Theme, theme_or_default
from pi_cli.run.prompt_input import Prompts
from pi_cli.startup import without_collecting
from pi_cli.tui.actions.bindings import with_users_keys
from pi_cli.tui.actions.help import completions
from pi_cli.tui.actions.planning import offer_plan
from pi_cli.tui.actions.table import ACTIONS
from pi_cli.tui.actions.ui import Terminal
from pi_cli.tui.approvals import ask_approval, show_inquiry
from pi_cli.tui.attachments import image_paths, load_images
from pi_cli.tui.dispatch import Dispatcher
from pi_cli.tui.dock import IDLE_HINT, Dock
from pi_cli.tui.editor import Editor, is_shell_command
from pi_cli.tui.hints import busy_hints
from pi_cli.tui.history import InputHistory
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_cli.tui.shell_aliases import with_alias_expanded
from pi_cli.tui.start_line import loaded_line
from pi_cli.tui.tasks import Tasks
from pi_cli.tui.transcript import Transcript
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.job_end import JobEnded
from pi_core.agent.tool import ToolError
from pi_core.agent.verdicts import Outcome
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Image, UserMessage
from pi_core.config.paths import data_dir
from pi_core.dialogs import Inquiry
from pi_core.errors import PiError, UndoError, UsageError
from pi_core.safety.approval import Answer, Approval
from pi_core.session.session import Session

LONG_RUN_SECONDS = 10


class Chat:
    """The `Ui` that actions work through."""

    def __init__(self, terminal: Terminal, session: Session) -> None:
        self.terminal, self.session = terminal, session
        self.background: ColorTriplet | None = None
        self._launch_problems: list[str] = []
        self._key_names = KeyNames()
        self._bind_keys(self._launch_problems.append)
        theme = replace(self._usual_theme(self._launch_problems.append), keys=self._key_names)
        self.tasks = Tasks(self._report, self.refresh)
        history = InputHistory(data_dir() / "history.jsonl" if session.log.path else None)
        self.editor = Editor(
            history, session.cwd, self._completions, self.tasks.spawn, lambda: self.dock.update()
        )
        self.dock = Dock(theme, self.editor)
        self.transcript = Transcript(theme, session.describe_call)
        self._command_line: tuple[str, list[Image]] = ("", [])  # the last one's typed text and images
        self.changes = Changes()
        self.opening = Prompts()  # the command line's files and further messages, for the first prompt
        self._can_retry = False
        self._stop_listening: Callable[[], object] = lambda: None
        self._runs = 0
        self._asking = asyncio.Lock()
        self._tick: asyncio.TimerHandle | None = None

    @property
    def busy(self) -> bool:
        return self._runs > 0

    def attach(self) -> None:
        """Show the session, and listen to it."""
        self._stop_listening = self.session.subscribe(self._on_event)
        self.session.guard.ask, self.session.dialogs.show = self._approve, self._inquire
        self._show_branch(*self.session.warnings, *self._launch_problems)

    async def close(self) -> None:
        """Stop all work. Words that were never sent stay in the history."""
        self.editor.take_back(self.session.abort())
        await self.tasks.cancel()
        self.editor.take()
        self._stop_listening()
        await self.session.close()
        if self.changes.paths:  # one line may have changed in several runs, or have been undone
            with suppress(UndoError):
                self.changes = Changes.of(await self.session.diff())

    async def submit(self, later: bool = False) -> None:
        draft = self.editor.draft
        text, typed = draft.full_text.rstrip(), draft.typed_text  # a folded paste is never a command
        images = draft.images
        self.transcript.follow()
        if is_shell_command(typed):
            if command := text.removeprefix("!").removeprefix("!").strip():
                self.editor.take()
                command = await with_alias_expanded(command, self.session.cwd)
                self.run(self.session.shell(command, hidden=text.startswith("!!")), "Running")
        elif typed.startswith("/") and (prefix := re.match(r"(?i)/later\s+", text)):
            self.editor.take()
            await self._send(text[prefix.end() :], typed, True, images)
        elif work := typed.startswith("/") and self.dispatcher.command_for(text):
            self.editor.take()
            self._command_line = typed, images
            self.tasks.spawn(work)
        elif text or images or self.opening.attachments:
            self.editor.take()
            await self._send(text, typed, later, images)
        elif self._can_retry and not self.session.busy:
            self.run(self.session.retry())

    async def send_argument(self, text: str) -> None:
        typed, images = self._command_line
        await self._send(text, typed, False, images)

    async def _send(self, text: str, typed: str, later: bool, kept: list[Image]) -> None:
        """Prompt, steer or queue. More images are looked for in the `typed` part, not in pasted logs."""
        session, model = self.session, self.session.state.model
        try:
            if model is None:
                raise UsageError("There is no model yet. /login connects one, and /model chooses one.")
            paths = image_paths(typed, session.cwd)
            named = await asyncio.to_thread(load_images, paths) if paths else []
            images = [*kept, *(image for image in named if image not in kept)]
            if images and not model.takes_images:
                self.transcript.note(f"{model.id} cannot see images; /model changes it.", "warning")
            if self.busy and not session.busy:
                await asyncio.sleep(0)  # for the run that was spawned a moment ago to begin
            if session.busy:
                self.tasks.spawn(self._queue(text, images, later))
            else:
                self.run(self._prompt(text, images))
        except Exception:
            self.editor.restore(text, images=kept)
            raise

    async def _queue(self, text: str, images: list[Image], later: bool) -> None:
        """Extensions see it first. They may ask something, and the run may end meanwhile."""
        try:
            if (said := await self.session.intercept(text)) is not None:
                self.session.send(said, images, steer=not later)
        except Exception as error:
            self.editor.restore(text, images=images)
            if not isinstance(error, Interrupted):
                raise

    async def _prompt(self, text: str, images: list[Image]) -> Outcome:
        """Words that never reached the session come back to the editor."""
        outcome, was_taken = None, False

        def notice(event: events.Event) -> None:
            nonlocal was_taken
            if isinstance(event, events.MessageEnd) and isinstance(event.message, UserMessage):
                was_taken = True

        stop_noticing = self.session.subscribe(notice)
        try:
            opening, self.opening = self.opening, Prompts()
            for more in opening.later:
                self.session.follow_up(more)
            outcome = await self.session.prompt(text, [*images, *opening.attachments])
            return outcome
        finally:
            stop_noticing()
            if not (was_taken or (outcome and outcome.status == "done")):
                self.editor.restore(text, images=images)

    def run(self, work: Coroutine[Any, Any, object], phase: str = WAITING) -> None:
        if not self._runs:
            self.dock.status.activity, self.dock.status.message = Activity(phase), ""
        self._runs += 1
        self._can_retry = False
        self._keep_ticking()
        self.tasks.spawn(self._run(work))

    async def _run(self, work: Coroutine[Any, Any, object]) -> None:
        started = time.monotonic()
        try:
            outcome = result if isinstance(result := await work, Outcome) else None
        finally:
            self._runs -= 1
            if not self._runs:
                self.dock.status.activity = None
        if not self.session.busy:
            self.editor.take_back(self.session.take_queue())
        self._follow_extensions_work()
        if outcome and outcome.status == "failed":
            self._can_retry = outcome.message is not None
            text = without_json(outcome.error or "The run failed.")
            self.transcript.note(with_command(text, outcome.remedy), "error")
        elif outcome and outcome.status == "done":
            self.tasks.spawn(offer_plan(self, outcome.text))
        if time.monotonic() - started >= LONG_RUN_SECONDS and not (outcome and outcome.status == "aborted"):
            self.terminal.alert("pi has finished")

    def _follow_extensions_work(self) -> None:
        if self.session.busy and not self.busy:
            self.run(self.session.wait())

    def stop(self) -> None:
        if activity := self.dock.status.activity:
            activity.enter("Stopping")
        self.editor.take_back(self.session.abort())

    def _bind_keys(self, warn: Callable[[str], None]) -> None:
        self.actions = with_users_keys(ACTIONS, warn)
        self.dispatcher = Dispatcher(self.actions, self)
        self._key_names = KeyNames({action.name: action.keys for action in self.actions})

    def set_background(self, color: ColorTriplet) -> None:
        self.background = color
        self.set_theme(self._usual_theme(lambda problem: None))  # the launch has reported it

    def _usual_theme(self, warn: Callable[[str], None]) -> Theme:
        state = self.session.state
        return theme_or_default(state.settings.theme, state.loaded.themes, warn, self.background)

    def set_theme(self, theme: Theme) -> None:
        theme = replace(theme, keys=self._key_names)
        self.transcript.set_theme(theme)
        self.dock.theme = theme
        self.dock.update()
        self.dock.refresh()

    def refresh(self) -> None:
        """Bring the dock and the window's title up to date with the session."""
        session, state, dock = self.session, self.session.state, self.dock
        dock.footer.update(session)
        dock.status.extensions = list(state.statuses.values())
        dock.status.jobs = sum(job.running for job in state.jobs)
        self._choose_hints()
        dock.update()
        activity = "waiting · " if self._asking.locked() else "busy · " if self.busy else ""
        self.terminal.set_window_title(f"{activity}pi · {state.name or session.cwd.name}")

    def _choose_hints(self) -> None:
        hints = ("{send} retries" if self._can_retry else IDLE_HINT, "")
        if self.session.busy:
            hints = busy_hints(self.session.state, self.dock.keys, self.editor.draft.text)
        self.dock.hint, self.dock.status.offer = hints

    def _on_event(self, event: events.Event) -> None:
        self.transcript.handle(event)
        self.changes.handle(event)
        self.dock.status.handle(event)
        match event:
            case events.SessionChanged():
                self.changes = Changes()
                self._show_branch(*self.session.warnings)
                self.tasks.spawn(without_collecting(self.session.warm_up()))
            case events.AgentStart() | events.CompactionStart():
                self._follow_extensions_work()
            case events.DraftProposed(text):
                self.editor.restore(text)
                self.dock.update()
            case JobEnded(job=end) if end.state != "stopped" and not self.busy:
                self.terminal.alert(f"pi: job {end.id} has ended")
            case events.BranchChanged():
                self._show_branch()
            case events.Reloaded():
                warn = partial(self.transcript.note, kind="warning")
                self._bind_keys(warn)
                self.set_theme(self._usual_theme(warn))
            case events.CompactionEnd(error_message=str(problem)) if event.reason != "manual":
                self.transcript.note(problem, "warning")
        if isinstance(
            event, events.MessageEnd | events.CompactionEnd | events.QueueUpdate | events.StateChanged
        ):
            self.refresh()

    def _show_branch(self, *warnings: str) -> None:
        messages = self.session.history()
        state, cwd = self.session.state, self.session.cwd
        self.transcript.load(messages, [job.id for job in state.jobs if job.running])
        quiet = state.settings.quiet_startup
        if not messages and quiet is not True:
            self.transcript.note(
                " · ".join(filter(None, ("pi", short_path(cwd), "" if quiet else loaded_line(state, cwd))))
            )
        for warning in warnings:
            self.transcript.note(warning, "warning")
        self._can_retry = False
        self.refresh()

    def _keep_ticking(self) -> None:
        """Clocks and spinners move only while there is work, so a chat that waits uses no CPU."""
        if self.busy and not self._asking.locked() and self._tick is None:
            self._tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self._on_tick)

    def _on_tick(self) -> None:
        self._tick = None
        self._keep_ticking()
        self.transcript.tick()
        self._choose_hints()
        self.dock.update()

    async def _approve(self, approval: Approval) -> Answer:
        async with self._waiting_for_user():
            with self.transcript.holding(approval.call_id):
                return await ask_approval(self.dock, approval)

    async def _inquire(self, inquiry: Inquiry) -> str | None:
        async with self._waiting_for_user():
            with self.transcript.asking(inquiry.text or inquiry.title):
                return await show_inquiry(self.dock, inquiry)

    @asynccontextmanager
    async def _waiting_for_user(self) -> AsyncIterator[None]:
        try:
            async with self._asking:
                self.refresh()
                self.terminal.alert("pi needs an answer")
                yield
        finally:
            self.refresh()
            self._keep_ticking()

    def _report(self, error: Exception) -> None:
        if isinstance(error, PiError):
            text = with_command(str(error), error.remedy)
        elif isinstance(error, ToolError | ProviderError | OSError):
            text = str(error)
        else:
            text = self.session.mask(bug_report(error))
        self.transcript.note(text, "error")

    def _completions(self) -> list[Item[str]]:
        return completions(ACTIONS, self.session.commands())

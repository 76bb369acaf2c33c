"""Joins a session to the screen: its events go to the widgets, and the user's words go to it."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.color_triplet import ColorTriplet

from pi_cli.render.activity import TICK_SECONDS, WAITING, Activity
from pi_cli.render.changes import Changes
from pi_cli.render.plain import bug_report, one_line, without_json
from pi_cli.render.theme import Theme, theme_or_default
from pi_cli.tui.approvals import ask_approval
from pi_cli.tui.attachments import image_paths, load_images
from pi_cli.tui.dock import BUSY_HINT, IDLE_HINT, Dock
from pi_cli.tui.editor import Editor, is_shell_command
from pi_cli.tui.history import InputHistory
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_cli.tui.transcript import Transcript
from pi_core.agent import events
from pi_core.agent.loop import Outcome
from pi_core.agent.tool import ToolError
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Image, UserMessage, blocks_of, text_of
from pi_core.config.paths import data_dir
from pi_core.config.skills import as_typed
from pi_core.errors import ConfigError
from pi_core.session.session import Session
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_cli.tui.app import ChatApp
    from pi_core.safety.approval import Answer, Approval

FLASH_SECONDS = 2
LONG_RUN_SECONDS = 10
EXPECTED_ERRORS = (ConfigError, ToolError, ProviderError, OSError)


class Chat:
    def __init__(self, app: ChatApp, session: Session) -> None:
        self.app, self.session = app, session
        self.background: ColorTriplet | None = None  # the terminal's, once it has said
        theme = theme_or_default(session.settings.theme, session.resources.folders, session.warnings.append)
        history = InputHistory(data_dir() / "history.jsonl" if session.options.save else None)
        self.editor = Editor(history, session.cwd, self._commands, self.spawn, lambda: self.dock.update())
        self.dock = Dock(theme, self.editor)
        self.transcript = Transcript(theme, session.cwd)
        self.changes = Changes()
        self.can_retry = False
        self.listening = asyncio.Event()
        self.listening.set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._runs = 0
        self._asking = asyncio.Lock()
        self._tick: asyncio.TimerHandle | None = None
        self._flash: asyncio.TimerHandle | None = None

    @property
    def busy(self) -> bool:
        """Whether the agent, or a command of the user's, is at work."""
        return self._runs > 0

    def attach(self) -> None:
        """Show `self.session`, and listen to it."""
        self.session.subscribe(self._on_event)
        self.session.guard.ask = self._approve
        self.session.jobs.on_change = self.refresh
        self.changes = Changes()
        self.show_branch()
        for warning in self.session.warnings:
            self.transcript.note(warning, "warning")

    def show_branch(self) -> None:
        messages = self.session.messages()
        self.transcript.load(messages)
        if not messages:
            self.transcript.note(f"pi · {short_path(self.session.cwd)}")
        self.can_retry = False
        self.refresh()

    async def switch(self, session: Session) -> None:
        previous, self.session = self.session, session
        self.attach()
        await previous.close()
        self.spawn(session.warm_up())

    async def close(self) -> None:
        """Stop all work. Words that were never sent stay in the history."""
        self.take_back(self.session.abort())
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.editor.take()
        await self.session.close()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        """Do `work` while keys keep coming."""

        async def watched() -> None:
            with self.reporting_errors():
                await work
            self.refresh()

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            work.close()  # it may have been cancelled before it began

        task = asyncio.create_task(watched())
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """The boundary around a key or a command: not even a bug in one ends the chat."""
        try:
            yield
        except EXPECTED_ERRORS as error:
            self.transcript.note(str(error), "error")
        except Exception as error:
            self.transcript.note(self.session.guard.mask(bug_report(error)), "error")

    @contextmanager
    def hold_keys(self) -> Iterator[None]:
        """Keys wait, so that what is typed ahead reaches the dialog that is about to open."""
        self.listening.clear()
        try:
            yield
        finally:
            self.listening.set()

    async def submit(self, later: bool = False) -> None:
        """Act on the draft. If that cannot be done now, the draft stays."""
        draft = self.editor.draft
        text, typed = draft.full_text.rstrip(), draft.typed_text  # a folded paste is never a command
        images = draft.images
        self.transcript.follow()
        if is_shell_command(typed):
            if command := text.removeprefix("!").removeprefix("!").strip():
                self.editor.take()
                self.run(self.session.shell(command, hidden=text.startswith("!!")), "Running")
        elif typed.startswith("/") and (prefix := re.match(r"(?i)/later\s+", text)):
            self.editor.take()
            await self.send(text[prefix.end() :], typed, True, images)
        elif work := typed.startswith("/") and self.command(text):
            self.editor.take()
            self.spawn(work)
        elif text:
            self.editor.take()
            await self.send(text, typed, later, images)
        elif self.can_retry and not self.session.busy:
            self.run(self.session.retry())

    def command(self, line: str) -> Coroutine[Any, Any, None] | None:
        with importing("pi_cli.tui.actions.table"):
            from pi_cli.tui.actions.table import invocation

        return invocation(self, line)

    async def send(self, text: str, typed: str, later: bool, kept: list[Image]) -> None:
        """Prompt, steer or queue. More images are looked for in the `typed` part, not in pasted logs."""
        session = self.session
        try:
            if session.model is None:
                raise ConfigError("There is no model yet. /login connects one, and /model chooses one.")
            paths = image_paths(typed, session.cwd)
            named = await asyncio.to_thread(load_images, paths) if paths else []
            images = [*kept, *(image for image in named if image not in kept)]
            if images and not session.model.takes_images:
                self.transcript.note(f"{session.model.id} cannot see images; /model changes it.", "warning")
            if self.busy and not session.busy:
                await asyncio.sleep(0)  # for the run that was spawned a moment ago to begin
            if session.busy:
                (session.follow_up if later else session.steer)(text, images)
            else:
                self.run(self._prompt(text, images))
        except Exception:
            self.editor.restore(text, images=kept)
            raise

    async def _prompt(self, text: str, images: list[Image]) -> Outcome:
        """Words that never reached the session come back to the editor."""
        before, outcome = self.session.conversation.last_prompt, None
        try:
            return (outcome := await self.session.prompt(text, images))
        finally:
            if not (outcome and outcome.status == "done") and self.session.conversation.last_prompt == before:
                self.editor.restore(text, images=images)

    def run(self, work: Coroutine[Any, Any, Outcome | None], phase: str = WAITING) -> None:
        """Start work that Esc can stop, with the clock running."""
        if not self._runs:
            self.dock.status.activity, self.dock.status.message = Activity(phase), ""
        self._runs += 1
        self.can_retry = False
        self._keep_ticking()
        self.spawn(self._run(work))

    async def _run(self, work: Coroutine[Any, Any, Outcome | None]) -> None:
        started = time.monotonic()
        try:
            outcome = await work
        finally:
            self._runs -= 1
            if not self._runs:
                self.dock.status.activity = None
        if not self.session.busy:
            self.take_back(self.session.take_queue())
        if outcome and outcome.status == "failed":
            self.can_retry = outcome.message is not None
            self.transcript.note(without_json(outcome.error or "The run failed."), "error")
        if time.monotonic() - started >= LONG_RUN_SECONDS and not (outcome and outcome.status == "aborted"):
            self.app.alert("pi has finished")

    def stop(self) -> None:
        if activity := self.dock.status.activity:
            activity.enter("Stopping")
        self.take_back(self.session.abort())

    def take_back(self, messages: list[UserMessage]) -> None:
        blocks = [block for message in messages for block in blocks_of(message.content)]
        images = [block for block in blocks if isinstance(block, Image)]
        self.editor.restore(*(as_typed(text_of(message.content)) for message in messages), images=images)

    def flash(self, message: str) -> None:
        """Say something in the status rule for a moment."""
        if self._flash:
            self._flash.cancel()
        if message:
            self._flash = asyncio.get_running_loop().call_later(FLASH_SECONDS, self.flash, "")
        self.dock.status.message = one_line(message)
        self.dock.update()

    def apply_theme(self, warn: Callable[[str], None] | None = None) -> None:
        """The one in the settings."""
        name, folders = self.session.settings.theme, self.session.resources.folders
        self.set_theme(theme_or_default(name, folders, warn or self.session.notify, self.background))

    def set_theme(self, theme: Theme) -> None:
        self.transcript.set_theme(theme)
        self.dock.theme = theme
        self.dock.update()
        self.dock.refresh()

    def refresh(self) -> None:
        """Bring the dock and the window's title up to date with the session."""
        session, dock = self.session, self.dock
        dock.footer.update(session)
        dock.status.jobs = sum(job.running for job in session.jobs.all())
        if session.busy:
            steers_at_once = session.settings.interrupt_mode == "immediate"
            dock.hint = BUSY_HINT if steers_at_once else BUSY_HINT.replace("interrupts and ", "")
        else:
            dock.hint = "enter retries" if self.can_retry else IDLE_HINT
        dock.update()
        state = "waiting · " if self._asking.locked() else "busy · " if self.busy else ""
        self.app.set_window_title(f"{state}pi · {session.name or session.cwd.name}")

    def _on_event(self, event: events.Event) -> None:
        self.transcript.handle(event)
        self.changes.handle(event)
        self.dock.status.handle(event)
        if isinstance(event, events.MessageEnd | events.CompactionEnd | events.QueueUpdate):
            self.refresh()
        if isinstance(event, events.CompactionEnd) and event.error_message and event.reason != "manual":
            self.transcript.note(event.error_message, "warning")

    def _keep_ticking(self) -> None:
        """Clocks and spinners move only while there is work, so a chat that waits uses no CPU."""
        if self.busy and not self._asking.locked() and self._tick is None:
            self._tick = asyncio.get_running_loop().call_later(TICK_SECONDS, self._on_tick)

    def _on_tick(self) -> None:
        self._tick = None
        self._keep_ticking()
        self.transcript.tick()
        self.dock.update()

    async def _approve(self, approval: Approval) -> Answer:
        try:
            async with self._asking:
                self.refresh()
                self.app.alert("pi needs an answer")
                with self.transcript.holding(approval.call_id):
                    return await ask_approval(self.dock, approval)
        finally:
            self.refresh()
            self._keep_ticking()

    def _commands(self) -> list[Item[str]]:
        with importing("pi_cli.tui.actions"):
            from pi_cli.tui.actions import table

        return table.completions(self.session)

"""The Textual app: two widgets, and what only the owner of the terminal can do."""

import asyncio
import os
from base64 import b64encode
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from pi_cli.render.plain import one_line
from pi_cli.tui.actions.ui import Sequel
from pi_cli.tui.chat import Chat
from pi_cli.tui.driver import TerminalDriver
from pi_cli.tui.external_editor import edit_elsewhere
from pi_cli.tui.key_codes import decode
from pi_cli.tui.keyboard import Background, Burst
from pi_cli.tui.transcript import Transcript
from pi_core.ai.messages import Image
from pi_core.config.programs import trusted_environment
from pi_core.errors import UsageError
from pi_core.session.session import Session
from pi_core.system.clipboard import copy_locally, read_clipboard
from pi_core.system.terminal import suspend
from pi_core.system.watching import is_watching
from pi_core.tools.images import decode_image, is_image

ASK_FOR_BACKGROUND = "\x1b]11;?\a"


class ChatScreen(Screen[None], inherit_css=False):
    DEFAULT_CSS = "ChatScreen { layout: vertical; background: ansi_default; color: ansi_default; }"

    def _extend_compose(self, widgets: list[Widget]) -> None:
        """Leave out the tooltip and toast widgets."""

    def on_idle(self) -> None:
        """Paint at once. Streams and commands pace their updates, so the frame timer only adds a wait."""
        if self._dirty_widgets and not self._layout_required:
            self._on_timer_update()


class ChatApp(App[None], inherit_css=False):
    """The chat's `Terminal`. `on_first_paint` runs once the first screen is painted."""

    # Textual's own styles are for widgets that we lack, and take a while to parse.
    DEFAULT_CSS = "ChatApp { background: ansi_default; color: ansi_default; }"
    theme = Reactive("ansi-dark")  # Textual then sends each colour as it is
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None

    def __init__(self, session: Session, on_first_paint: Callable[[Chat], Coroutine[Any, Any, None]]) -> None:
        super().__init__(TerminalDriver, ansi_color=True)
        self.chat = Chat(self, session)
        self.bug: BaseException | None = None
        self.sequel: Sequel | None = None
        self._in_editor = False
        self._first_work = on_first_paint
        self._window_title = ""

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen()

    def compose(self) -> ComposeResult:
        yield self.chat.transcript
        yield self.chat.dock

    def on_mount(self) -> None:
        self.chat.attach()

    def on_ready(self) -> None:
        self.call_after_refresh(self._open)

    def _open(self) -> None:
        # From Python 3.12 on, Textual has tasks start at once. The engine's count on starting later.
        asyncio.get_running_loop().set_task_factory(None)
        self._write(ASK_FOR_BACKGROUND)
        self.chat.tasks.spawn(self._first_work(self.chat))

    async def on_event(self, event: events.Event) -> None:
        """Keys skip Textual's focus and bindings: the table of actions decides what each one does."""
        if not isinstance(event, events.Key | events.Paste):
            return await super().on_event(event)
        await self.chat.tasks.listening.wait()
        if isinstance(event, Burst) and self.chat.dispatcher.was_typed_ahead(event.text):
            for name, character in (key for each in event.text for key in decode(each) or ()):
                await self.on_event(events.Key(name, character))
            return None
        with self.chat.tasks.reporting_errors():
            if isinstance(event, events.Paste):
                self.chat.dispatcher.paste(event.text)
            else:
                await self.chat.dispatcher.press(event.key, event.character, self.size.width)
        return await asyncio.sleep(0)  # what the key set off begins before the next key is looked at

    def on_idle(self) -> None:
        self.chat.dock.update()

    def _refresh_notifications(self) -> None:
        """There are no toasts."""

    def on_transcript_unseen(self, message: Transcript.Unseen) -> None:
        self.chat.dock.status.unseen = None if message.following else message.lines

    def on_text_selected(self) -> None:
        if self.screen.selections and not self.chat.busy:
            self.chat.dock.flash(self.chat.dock.keys.fill("{interrupt} copies"))

    def on_suspend_requested(self) -> None:
        self.suspend_process()

    def on_background(self, message: Background) -> None:
        self.chat.set_background(message.color)

    def _write(self, codes: str) -> None:
        if self._driver:
            self._driver.write(codes)

    def set_window_title(self, title: str) -> None:
        if title != self._window_title:
            self._window_title = title
            self._write(f"\x1b]2;{one_line(title)}\a")

    def alert(self, text: str) -> None:
        """A desktop notification where the terminal has them, and its bell."""
        self._write(f"\x1b]9;{text}\a\a")

    def take_selection(self) -> str:
        selected = self.screen.get_selected_text()
        self.screen.clear_selection()
        return selected or ""

    def leave(self, sequel: Sequel | None = None) -> None:
        self.sequel = sequel
        self.exit()

    async def copy(self, text: str) -> None:
        if await asyncio.to_thread(copy_locally, text, trusted_environment(Path.cwd())):
            self.chat.dock.flash("Copied")
            if os.environ.get("PI_CLIPBOARD_OSC52") == "1":
                self.copy_to_clipboard(text)
        else:
            self.copy_to_clipboard(text)
            self.chat.dock.flash("Asked the terminal to copy (OSC 52)")

    async def paste_clipboard(self) -> None:
        editor = self.chat.editor
        content = await asyncio.to_thread(read_clipboard, trusted_environment(Path.cwd()))
        if not content:
            self.chat.dock.flash("The clipboard is empty, or out of reach")
        elif not is_image(content):
            editor.paste(content.decode(errors="replace"))
        elif isinstance(image := await asyncio.to_thread(decode_image, b64encode(content).decode()), Image):
            editor.draft.attach(image)
        else:
            raise UsageError(image.text.strip("[]"))

    async def edit_draft(self) -> None:
        draft = self.chat.editor.draft
        before = draft.full_text
        if (edited := await self.edit_text(before)) is not None:
            returned = draft.full_text.removesuffix(before).strip()  # from the queue, in the meantime
            draft.set("\n\n".join(filter(None, (returned, edited))), draft.images)
            self.chat.dock.update()

    async def edit_text(self, text: str) -> str | None:
        """The agent works on while the user's editor has the terminal."""
        if self._in_editor:
            return None
        self._in_editor, edited = True, None
        with self.suspend():
            try:
                edited = await edit_elsewhere(text, self.chat.session.state.settings.external_editor)
            except (UsageError, OSError) as error:
                self.chat.transcript.note(str(error), "error")
        self._in_editor = False
        self._repaint()
        return edited

    def suspend_process(self) -> None:
        with self.suspend():
            suspend(keeps_threads_running=is_watching())
        self._repaint()

    def _repaint(self) -> None:
        if self.chat.dock.dialog:
            self.chat.dock.dialog.appears()
        self._window_title = ""
        self.chat.refresh()
        self.screen.refresh()

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report prints local variables, and those may hold keys."""
        self.bug = self.bug or error
        self._close_messages_no_wait()

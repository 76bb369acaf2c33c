"""Everything under the transcript, as one widget that repaints only the rows that differ."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from textual.geometry import Offset, Region
from textual.strip import Strip
from textual.widget import Widget

from pi_cli.render.key_names import KeyNames
from pi_cli.render.plain import one_line
from pi_cli.render.rows import Line, clip
from pi_cli.render.theme import Theme
from pi_cli.tui.dialogs import Dialog, Wait
from pi_cli.tui.editor import Editor, is_shell_command
from pi_cli.tui.field import field_rows, find_cursor
from pi_cli.tui.footer import Footer
from pi_cli.tui.lines import rule
from pi_cli.tui.status import Status

T = TypeVar("T")
IDLE_HINT = "ask anything · / commands · {new_line} new line · {keys} keys"
FLASH_SECONDS = 2
ROOMY_HEIGHT = 24  # from here on, the editor stands apart from the transcript and the footer
TRANSCRIPT_ROWS = 3  # that a dialog leaves in view


def _kind_of_draft(text: str) -> str:
    if text.startswith("!!"):
        return "Shell command · hidden from the model"
    return "Shell command" if is_shell_command(text) else ""


class Dock(Widget):
    ALLOW_SELECT = False

    def __init__(self, theme: Theme, editor: Editor) -> None:
        super().__init__()
        self.theme, self.editor = theme, editor
        self.status, self.footer = Status(), Footer()
        self.hint = IDLE_HINT
        self._dialogs: list[Dialog[Any]] = []
        self._rows: list[Line] = []
        self._flash: asyncio.TimerHandle | None = None

    @property
    def keys(self) -> KeyNames:
        return self.theme.keys

    @property
    def dialog(self) -> Dialog[Any] | None:
        """The one in view. Others wait beneath it."""
        return next((dialog for dialog in reversed(self._dialogs) if not dialog.answer.done()), None)

    async def ask(self, dialog: Dialog[T]) -> T | None:
        self._dialogs.append(dialog)
        dialog.appears()
        self.update()
        try:
            return await dialog.answer
        finally:
            was_on_top = dialog is self._dialogs[-1]
            self._dialogs.remove(dialog)
            if was_on_top and self.dialog:
                self.dialog.appears()
            self.update()

    async def wait_for(self, title: str, work: Awaitable[T]) -> tuple[T] | None:
        """The result of `work`, or `None` if the user gives up on it."""
        dialog: Wait[None] = Wait(title)
        task = asyncio.ensure_future(work)
        task.add_done_callback(lambda task: dialog.close())
        try:
            await self.ask(dialog)
            return (task.result(),) if task.done() else None
        finally:
            task.cancel()

    def flash(self, message: str) -> None:
        """Say something in the status rule for a moment."""
        if self._flash:
            self._flash.cancel()
        if message:
            self._flash = asyncio.get_running_loop().call_later(FLASH_SECONDS, self.flash, "")
        self.status.message = one_line(message)
        self.update()

    def _compose_rows(self, width: int, height: int) -> list[Line]:
        theme, editor = self.theme, self.editor
        if self.dialog:
            try:
                return self.dialog.rows(theme, width, max(height - TRANSCRIPT_ROWS, min(height, 8)))
            except Exception as error:  # what cannot be shown cannot be agreed to
                self.dialog.answer.set_exception(error)
        position = editor.picker.position if editor.picker else ""
        is_roomy = height >= ROOMY_HEIGHT
        return [
            *([[]] if is_roomy and not self.status.queued else []),
            *self.status.rows(theme, width, _kind_of_draft(editor.draft.text), position),
            *(editor.picker.rows(theme, width, height // 3) if editor.picker else []),
            *field_rows(editor.draft, theme, width, max(1, height // 3), self.keys.fill(self.hint)),
            *([rule(theme, width)] if is_roomy else []),
            self.footer.row(theme, width),
        ]

    def update(self) -> None:
        if not self.is_attached:
            return
        width, height = self.app.size
        before, self._rows = self._rows, self._compose_rows(width, height)[-height:]
        x, y = find_cursor(self._rows)
        self.app.cursor_position = Offset(x, height - len(self._rows) + y)
        if len(self._rows) != len(before):
            self.styles.height = len(self._rows)
            self.refresh()
        elif changed := [y for y, row in enumerate(self._rows) if row != before[y]]:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def on_mount(self) -> None:
        self.update()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        row = clip(self._rows[y], width) if y < len(self._rows) else []
        return Strip(row).adjust_cell_length(width).apply_style(self.theme.text)

"""What each key does."""

import time

from pi_cli.tui.chat import Chat
from pi_cli.tui.dialogs import TYPING_PAUSE, Dialog
from pi_core.errors import ConfigError

EXIT_HINT = "ctrl+c again to exit"
DOUBLE_ESCAPE_SECONDS = 0.6
SHORTCUTS = {"ctrl+l": "/model", "ctrl+f": "/search", "ctrl+r": "/history"}


class Keys:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._escaped_at = self._typed_at = float("-inf")

    def paste(self, text: str) -> None:
        dialog = self._chat.dock.dialog
        if not (dialog and dialog.paste(text)):
            self._chat.editor.paste(text)

    async def press(self, key: str, character: str | None) -> None:
        chat = self._chat
        if key != "ctrl+c" and chat.dock.status.message == EXIT_HINT:
            chat.flash("")
        if key == "ctrl+z":
            chat.app.suspend_process()
        elif key == "ctrl+o":
            chat.transcript.toggle_output()
        elif key == "ctrl+t":
            chat.transcript.toggle_thinking()
        elif chat.dock.dialog:
            self._in_dialog(chat.dock.dialog, key, character)
        elif key == "ctrl+c":
            self._interrupt()
        elif key == "escape":
            self._escape()
        elif key in ("enter", "alt+enter", "tab"):
            await self._complete_or_submit(key)
        elif not self._shortcut(key):
            chat.editor.press(key, character, chat.app.size.width)
            self._typed_at = time.monotonic()

    def _in_dialog(self, dialog: Dialog[object], key: str, character: str | None) -> None:
        chat = self._chat
        if key == "ctrl+c":
            dialog.close()
            if chat.busy:
                chat.stop()
            elif dialog.quits:
                chat.app.exit()
        elif not dialog.listens():
            if time.monotonic() - self._typed_at < TYPING_PAUSE:  # the rest of a sentence begun in the editor
                chat.editor.draft.press(key, character)
                self._typed_at = time.monotonic()
        elif key == "escape":
            dialog.close()
        else:
            dialog.press(key, character)

    def _interrupt(self) -> None:
        chat = self._chat
        if chat.busy:
            chat.stop()
        elif selected := chat.app.screen.get_selected_text():
            chat.app.screen.clear_selection()
            chat.spawn(chat.app.copy(selected))
        elif chat.editor.draft.text:
            chat.editor.take()
        elif chat.dock.status.message == EXIT_HINT:
            chat.app.exit()
        else:
            chat.flash(EXIT_HINT)

    def _escape(self) -> None:
        chat, now = self._chat, time.monotonic()
        if chat.editor.picker:
            chat.editor.close_list()
        elif chat.busy:
            chat.stop()
        elif now - self._escaped_at < DOUBLE_ESCAPE_SECONDS:
            self._escaped_at = float("-inf")
            self._command("/tree")
        else:
            self._escaped_at = now
            chat.app.screen.clear_selection()
            chat.transcript.follow()

    async def _complete_or_submit(self, key: str) -> None:
        chat, editor = self._chat, self._chat.editor
        await editor.catch_up()
        if key == "tab" and not editor.picker and not chat.session.busy:
            editor.offer(any_word=True)
            await editor.catch_up()
            if editor.picker and len(editor.picker.items) == 1:
                editor.accept()
        elif key == "tab" and editor.picker:
            editor.accept()
        else:
            chosen = editor.picker.current.value if editor.picker else ""
            is_whole_command = chosen.startswith("/") and not chosen.endswith(" ")
            if not editor.accept() or is_whole_command:
                await chat.submit(later=key != "enter")

    def _shortcut(self, key: str) -> bool:
        chat, empty = self._chat, not self._chat.editor.draft.text
        match key:
            case "pageup" | "pagedown" if not chat.editor.picker:
                chat.transcript.page(-1 if key == "pageup" else 1)
            case "ctrl+end":
                chat.transcript.follow()
            case "up" if empty and chat.dock.status.queued:
                chat.take_back(chat.session.take_queue())
            case "ctrl+d" if empty:
                if not chat.busy:
                    chat.app.exit()
            case "question_mark" if empty:
                self._command("/keys")
            case "ctrl+b":
                moved = chat.session.jobs.detach()
                chat.flash("Moved to the background" if moved else "No command is running")
            case "ctrl+g":
                chat.spawn(chat.app.edit_draft())
            case "shift+tab":
                self._command("/thinking next")
            case _ if key in SHORTCUTS:
                self._command(SHORTCUTS[key])
            case _:
                return False
        return True

    def _command(self, line: str) -> None:
        try:
            if work := self._chat.command(line):
                self._chat.spawn(work)
        except ConfigError as error:
            self._chat.flash(str(error))

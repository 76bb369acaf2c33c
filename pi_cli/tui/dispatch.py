"""Finds the action that a key or a typed line stands for, and runs it."""

import inspect
import os
import re
import time
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from pi_cli.tui.actions.action import AnyAction, CommandAction, FieldAction, KeyAction, ListAction
from pi_cli.tui.actions.keyboard import interrupt, is_about_to_exit
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import TYPING_PAUSE
from pi_cli.tui.field_keys import FieldKey
from pi_core.agent.interrupt import Interrupted
from pi_core.config.resources import split_command
from pi_core.errors import UsageError

DOUBLE_PRESS_SECONDS = 0.6


class Dispatcher:
    def __init__(self, actions: Sequence[AnyAction], ui: Ui) -> None:
        self._ui = ui
        self._commands = {action.name: action for action in actions if isinstance(action, CommandAction)}
        self._aliases = {alias: command for command in self._commands.values() for alias in command.aliases}
        self._by_key: defaultdict[str, list[AnyAction]] = defaultdict(list)
        for action in actions:
            for key in action.keys:
                self._by_key[key].append(action)
        self._pressed_at: dict[str, float] = {}  # by the name of an action that may be pressed twice
        self._typed_at = float("-inf")

    def command_for(self, line: str) -> Coroutine[Any, Any, None] | None:
        """The work of the built-in command that `line` calls, or `None` if the line is for the session."""
        name, argument = split_command(line)
        added = next((command for command in self._ui.session.commands() if command.name == name), None)
        if added and (name not in self._commands or self._commands[name].gives_way):
            return None
        if command := self._commands.get(name.lower()) or self._aliases.get(name.lower()):
            self._check_idle(name, command.idle_only)
            return command.run(self._ui, argument)
        if re.fullmatch(r"[\w:-]+", name) and not os.path.exists(f"/{name}"):
            fix = "/help lists them; a space before it sends it as text."
            raise UsageError(f"There is no command /{name}. {fix}")
        return None

    def was_typed_ahead(self, text: str) -> bool:
        """Whether lines that came at once are keys for a dialog or a command, and so are no paste."""
        if dialog := self._ui.dock.dialog:
            return dialog.takes_typed_ahead
        name = split_command(text.partition("\r")[0])[0].lower()
        return not self._ui.editor.draft.text and name in self._commands

    def paste(self, text: str) -> None:
        dialog = self._ui.dock.dialog
        if not (dialog and dialog.paste(text)):
            self._ui.editor.paste(text)

    async def press(self, key: str, character: str | None, width: int) -> None:
        ui = self._ui
        if not ui.dock.dialog and key in ui.session.shortcuts():
            ui.tasks.spawn(self._run_extensions_key(key))
            return
        action = next(filter(self._applies, self._by_key.get(key, ())), None)
        if is_about_to_exit(ui) and not (isinstance(action, KeyAction) and action.run is interrupt):
            ui.dock.flash("")
        match action:
            case CommandAction():
                self._start(action)
            case KeyAction() if action.twice and self._is_second_press(action):
                if command := self._commands.get(action.twice(ui)):
                    self._start(command)
            case KeyAction():
                if inspect.isawaitable(running := action.run(ui)):
                    await running
            case ListAction():
                self._edit(action.means, character, width)
            case _:
                self._edit(action.name if action else None, character, width)

    async def _run_extensions_key(self, key: str) -> None:
        with suppress(Interrupted):
            if prompt := await self._ui.session.press(key):
                self._ui.session.send(prompt)

    def _applies(self, action: AnyAction) -> bool:
        works_in_dialogs = isinstance(action, FieldAction | ListAction) or (
            isinstance(action, KeyAction) and action.in_dialogs
        )
        if self._ui.dock.dialog and not works_in_dialogs:
            return False
        return action.when is None or action.when(self._ui)

    def _is_second_press(self, action: KeyAction) -> bool:
        now = time.monotonic()
        if now - self._pressed_at.pop(action.name, float("-inf")) < DOUBLE_PRESS_SECONDS:
            return True
        self._pressed_at[action.name] = now
        return False

    def _edit(self, action: FieldKey | None, character: str | None, width: int) -> None:
        editor, dialog = self._ui.editor, self._ui.dock.dialog
        if dialog is None:
            editor.press(action, character, width)
            self._typed_at = time.monotonic()
        elif not dialog.listens():
            if time.monotonic() - self._typed_at < TYPING_PAUSE:  # the rest of a sentence begun in the editor
                editor.draft.press(action, character)
                self._typed_at = time.monotonic()
        elif action == "close":
            dialog.close()
        else:
            dialog.press(action, character)

    def _start(self, command: CommandAction) -> None:
        try:
            self._check_idle(command.name, command.idle_only)
        except UsageError as error:
            self._ui.dock.flash(str(error))
        else:
            self._ui.tasks.spawn(command.run(self._ui, ""))

    def _check_idle(self, name: str, needs_idle: bool) -> None:
        if needs_idle and self._ui.busy:
            way_out = self._ui.dock.keys.fill(" · {stop} stops it")
            raise UsageError(f"/{name} has to wait until the agent is idle{way_out}")

"""The kinds of row in the table of actions."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from msgspec import Struct

from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.field_keys import FieldKey


class Action(Struct, frozen=True, kw_only=True):
    """A key may stand in several rows. The first whose `when` holds gets it."""

    keys: tuple[str, ...] = ()  # by Textual's names
    when: Callable[[Ui], bool] | None = None
    key_help: str = ""  # rows with the same words share a line of the help; without any, they are left out


class CommandAction(Action, frozen=True):
    """`/name`. It runs in the background, and gets the rest of its line."""

    name: str
    run: Callable[[Ui, str], Coroutine[Any, Any, None]]
    description: str
    argument: str = ""  # in brackets if it may be left out
    idle_only: bool = False
    aliases: tuple[str, ...] = ()
    gives_way: bool = False  # to a template or an extension's command of the same name

    @property
    def needs_argument(self) -> bool:
        return self.argument[:1] not in ("", "[")


class KeyAction(Action, frozen=True):
    """It has ended before the next key is looked at."""

    name: str
    run: Callable[[Ui], Awaitable[None] | None]
    in_dialogs: bool = False  # whether it works while a dialog is open
    twice: Callable[[Ui], str] | None = None  # names the command that a quick second press runs instead


class FieldAction(Action, frozen=True):
    """Passed by name to the editor, or to the dialog that has taken its place."""

    name: FieldKey


class ListAction(Action, frozen=True):
    """Further keys for the move `means`, which count only in a list or a dialog."""

    name: str
    means: FieldKey


AnyAction = CommandAction | KeyAction | FieldAction | ListAction

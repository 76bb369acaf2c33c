"""The table of actions, as the user reads it."""

from collections import defaultdict
from collections.abc import Sequence

from pi_cli.render.key_names import short_name
from pi_cli.tui.actions.action import AnyAction, CommandAction
from pi_cli.tui.picker import Item
from pi_core.session.state import SlashCommand

_PREFIXES = {"/  @  !  !!": "command, file, shell, private shell"}


def key_rows(actions: Sequence[AnyAction]) -> dict[str, str]:
    keys: defaultdict[str, list[str]] = defaultdict(list)
    for action in actions:
        if action.keys and action.key_help:
            keys[action.key_help].append(short_name(action.keys[0]))
    return {"  ".join(dict.fromkeys(names)): words for words, names in keys.items()} | _PREFIXES


def command_rows(actions: Sequence[AnyAction], added: list[SlashCommand]) -> dict[str, str]:
    commands = _commands(actions, added)
    rows = {f"/{command.name} {command.argument}": command.description for command in commands}
    return rows | {f"/{command.name}": command.description for command in _unshadowed(added, commands)}


def completions(actions: Sequence[AnyAction], added: list[SlashCommand]) -> list[Item[str]]:
    """A value ends in a space if the user has more to type."""
    commands = _commands(actions, added)
    items = [
        Item(f"/{c.name} " if c.needs_argument else f"/{c.name}", f"/{c.name}", c.description)
        for c in commands
    ]
    return items + [Item(f"/{c.name} ", f"/{c.name}", c.description) for c in _unshadowed(added, commands)]


def _commands(actions: Sequence[AnyAction], added: list[SlashCommand]) -> list[CommandAction]:
    names = {command.name for command in added}
    commands = [action for action in actions if isinstance(action, CommandAction)]
    return [command for command in commands if not (command.gives_way and command.name in names)]


def _unshadowed(added: list[SlashCommand], built_in: list[CommandAction]) -> list[SlashCommand]:
    taken = {command.name for command in built_in}
    return [command for command in added if command.name not in taken]

"""Every built-in command, once: for running, completion and help."""

import os
import re
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec import Struct

from pi_cli.render.entries import Table
from pi_cli.tui.actions import general, models, safety, sessions, tree
from pi_cli.tui.chat import Chat
from pi_cli.tui.picker import Item
from pi_core.config.resources import split_command
from pi_core.errors import ConfigError
from pi_core.session.session import Session

Work = Coroutine[Any, Any, None]


class Command(Struct):
    run: Callable[[Chat, str], Work]
    description: str
    argument: str = ""  # in brackets if it may be left out
    idle_only: bool = False

    @property
    def needs_argument(self) -> bool:
        return self.argument[:1] not in ("", "[")


async def _help(chat: Chat, argument: str) -> None:
    built_in = {f"/{name} {command.argument}": command.description for name, command in COMMANDS.items()}
    added = {f"/{name}": description for name, description in _added(chat.session).items()}
    chat.transcript.add(Table("Commands", built_in | added))


COMMANDS = {
    "help": Command(_help, "list the commands"),
    "model": Command(models.model, "choose the model", "[NAME]"),
    "thinking": Command(models.thinking, "choose how hard it thinks", "[LEVEL]"),
    "permissions": Command(safety.permissions, "choose what runs without asking", "[MODE]"),
    "new": Command(sessions.new, "start a new session", idle_only=True),
    "resume": Command(sessions.resume, "open an earlier session", "[ID]", idle_only=True),
    "tree": Command(tree.tree, "go back to any message", idle_only=True),
    "fork": Command(tree.fork, "continue in a copy of this session", idle_only=True),
    "undo": Command(safety.undo, "revert the last prompt's changes", idle_only=True),
    "redo": Command(safety.redo, "bring back what was undone", idle_only=True),
    "diff": Command(safety.diff, "show what this session changed"),
    "compact": Command(sessions.compact, "summarise older messages", "[FOCUS]", idle_only=True),
    "context": Command(sessions.context, "show what fills the window"),
    "session": Command(sessions.describe, "show the file, tokens and cost"),
    "name": Command(sessions.name, "name this session", "[NAME]"),
    "export": Command(sessions.export, "save as .html or .md", "[PATH]"),
    "later": Command(general.later, "send when the agent is done", "TEXT"),
    "jobs": Command(general.jobs, "list or stop background commands"),
    "search": Command(general.search, "search the transcript", "[TEXT]"),
    "history": Command(general.history, "search earlier prompts"),
    "copy": Command(general.copy, "copy the last answer"),
    "mcp": Command(general.mcp, "show the MCP servers"),
    "theme": Command(general.theme, "choose the colours", "[NAME]"),
    "login": Command(models.login, "connect a provider or a server", "[PROVIDER]"),
    "logout": Command(models.logout, "forget a saved key", "[PROVIDER]"),
    "reload": Command(general.reload, "read settings and extensions again", idle_only=True),
    "keys": Command(general.keys, "list the keys"),
    "quit": Command(general.leave, "exit"),
}
ALIASES = {"exit": "quit", "clear": "new"}


def _added(session: Session) -> dict[str, str]:
    """Templates, skills and extensions' commands, which the session runs."""
    added = session.resources.commands() | session.extensions.commands()
    return {name: description for name, description in added.items() if name not in COMMANDS}


def completions(session: Session) -> list[Item[str]]:
    """A value ends in a space if the user has more to type."""
    items = [Item(f"/{n}{' ' * c.needs_argument}", f"/{n}", c.description) for n, c in COMMANDS.items()]
    return items + [Item(f"/{name} ", f"/{name}", text) for name, text in _added(session).items()]


def invocation(chat: Chat, line: str) -> Work | None:
    """The work of the built-in command that `line` calls, or `None` if the line is for the session."""
    name, argument = split_command(line)
    added = name in _added(chat.session)
    command = None if added else COMMANDS.get(ALIASES.get(name.lower(), name.lower()))
    if chat.busy and (command.idle_only if command else name in chat.session.extensions.commands()):
        raise ConfigError(f"/{name} has to wait until the agent is idle. Esc stops it.")
    if not (command or added) and re.fullmatch(r"[\w:-]+", name) and not os.path.exists(f"/{name}"):
        fix = "/help lists them; a space before it sends it as text."
        raise ConfigError(f"There is no command /{name}. {fix}")
    return command.run(chat, argument) if command else None

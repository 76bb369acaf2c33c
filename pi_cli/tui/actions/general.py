"""Commands about the screen and the process."""

import asyncio
import re
import time

from pi_cli.render.entries import Table
from pi_cli.render.plain import counted, duration, one_line
from pi_cli.render.theme import load_theme, theme_names
from pi_cli.tui.chat import Chat
from pi_cli.tui.dialogs import Menu, Question, Search
from pi_cli.tui.lines import wrapped
from pi_cli.tui.picker import Item
from pi_core.ai.messages import AssistantMessage
from pi_core.config.paths import config_dir
from pi_core.config.settings import save_settings
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

KEYS = {
    "enter": "send; while busy, interrupt and steer",
    "tab": "complete; while busy, queue for later",
    "ctrl+j": "new line",
    "esc": "close a list, or stop; twice: the tree",
    "ctrl+c": "stop, copy, or clear; twice exits",
    "↑ ↓": "history; ↑ takes back the queue",
    "/  @  !  !!": "command, file, shell, private shell",
    "ctrl+o  ctrl+t": "unfold output, thinking",
    "ctrl+l  shift+tab": "model, thinking level",
    "ctrl+f  ctrl+r": "search the transcript, history",
    "pgup  pgdn": "scroll",
    "ctrl+b": "move the command to the background",
    "ctrl+g": "write in $EDITOR",
    "ctrl+z  ctrl+d": "suspend, exit",
}


async def keys(chat: Chat, argument: str) -> None:
    chat.transcript.add(Table("Keys", KEYS))
    chat.transcript.follow()


async def later(chat: Chat, argument: str) -> None:
    """With a text it is a message, which `Chat.submit` sends."""
    raise ConfigError("/later needs the text to send. While pi works, Tab does the same.")


async def search(chat: Chat, query: str) -> None:
    try:
        await chat.dock.ask(Search(chat.transcript.search, query))
    finally:
        chat.transcript.end_search()


async def history(chat: Chat, argument: str) -> None:
    typed = reversed(chat.editor.history.entries)
    items = [Item(text, text[:1000]) for text in typed if not re.fullmatch(r"/\w+\s*", text)]
    if text := await chat.dock.ask(Menu("History", items)):
        chat.editor.restore(text)


async def copy(chat: Chat, argument: str) -> None:
    replies = (m.text for m in reversed(chat.session.messages()) if isinstance(m, AssistantMessage))
    if not (answer := next(filter(None, replies), "")):
        return chat.flash("There is no answer to copy")
    return await chat.app.copy(answer)


async def jobs(chat: Chat, argument: str) -> None:
    items = []
    for job in chat.session.jobs.all():
        ended = "stopped" if job.stopped else f"exit {job.exit_code}"
        state = f"running {duration(time.time() - job.started)}" if job.running else ended
        items.append(Item(job, f"{job.id} $ {job.command}", state))
    if not items:
        return chat.flash("No background jobs · ctrl+b makes one")
    if chosen := await chat.dock.ask(Menu("Jobs", items)):
        tail = "\n".join(map(one_line, chosen.output.preview().splitlines()[-8:])) or "No output."
        choices = [Item(False, "Close"), *([Item(True, "Stop it")] if chosen.running else [])]
        question = Question(f"$ {chosen.command}", choices, lambda width: wrapped(tail, width))
        if await chat.dock.ask(question):
            await chat.session.jobs.stop(chosen.id)
    return None


async def mcp(chat: Chat, argument: str) -> None:
    states = {}
    for server in chat.session.extensions.mcp.states():
        tools = counted(len(server.tools), "tool") if server.tools else ""
        states[server.name] = " · ".join(filter(None, (server.state, tools, server.error)))
    if states:
        chat.transcript.add(Table("MCP servers", states))
    else:
        chat.transcript.note(f"There are no MCP servers. Add them to {config_dir() / 'mcp.json'}.")


async def theme(chat: Chat, name: str) -> None:
    folders, before = chat.session.resources.folders, chat.dock.theme

    def preview(name: str) -> None:
        try:
            if name != chat.dock.theme.name:
                chat.set_theme(load_theme(name, folders, chat.background))
        except ConfigError:  # reported if it is chosen
            chat.set_theme(before)

    items = [Item(name, name) for name in theme_names(folders)]
    chosen = name or await chat.dock.ask(Menu("Theme", items, before.name, preview=preview))
    chat.set_theme(load_theme(chosen, folders, chat.background) if chosen else before)
    if chosen:
        await asyncio.to_thread(save_settings, theme=chosen)


async def reload(chat: Chat, argument: str) -> None:
    with importing("pi_cli.tui.actions.safety"):
        from pi_cli.tui.actions.safety import ask_trust

    await chat.session.reload()
    await ask_trust(chat)
    chat.apply_theme()
    chat.flash("Reloaded")


async def leave(chat: Chat, argument: str) -> None:
    chat.app.exit()

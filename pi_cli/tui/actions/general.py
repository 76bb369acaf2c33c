"""Commands about the screen and the process."""

import asyncio
import re

from pi_cli.render.theme import load_theme, theme_names
from pi_cli.tui.actions.defaults import scope_words, split_save_flag
from pi_cli.tui.actions.safety import ask_trust
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Search
from pi_cli.tui.picker import Item
from pi_core.ai.messages import AssistantMessage
from pi_core.config.settings import save_settings
from pi_core.errors import ConfigError, UsageError


async def later(ui: Ui, argument: str) -> None:
    """With a text it is a message, which `Ui.submit` sends."""
    raise UsageError(
        ui.dock.keys.fill("/later needs the text to send · while pi works, {complete} queues it")
    )


async def search(ui: Ui, query: str) -> None:
    try:
        await ui.dock.ask(Search(ui.transcript.search, query))
    finally:
        ui.transcript.end_search()


async def history(ui: Ui, argument: str) -> None:
    typed = reversed(ui.editor.history.entries)
    items = [Item(text, text[:1000]) for text in typed if not re.fullmatch(r"/\w+\s*", text)]
    if text := await ui.dock.ask(Menu("History", items)):
        ui.editor.restore(text)


async def copy(ui: Ui, argument: str) -> None:
    replies = (m.text for m in reversed(ui.session.messages()) if isinstance(m, AssistantMessage))
    if not (answer := next(filter(None, replies), "")):
        return ui.dock.flash("There is no answer to copy")
    return await ui.terminal.copy(answer)


async def theme(ui: Ui, argument: str) -> None:
    name, saves = split_save_flag(argument)
    files, before = ui.session.state.loaded.themes, ui.dock.theme

    def preview(name: str) -> None:
        try:
            if name != ui.dock.theme.name:
                ui.set_theme(load_theme(name, files, ui.background))
        except ConfigError:  # reported if it is chosen
            ui.set_theme(before)

    items = [Item(name, name) for name in theme_names(files)]
    menu = Menu("Theme", items, before.name, preview=preview)
    chosen = name or (before.name if saves else await ui.dock.ask(menu))
    ui.set_theme(load_theme(chosen, files, ui.background) if chosen else before)
    if saves:
        await asyncio.to_thread(save_settings, theme=chosen)
    if chosen:
        ui.transcript.note(f"Theme {ui.dock.theme.name} · {scope_words('theme', saves)}")


async def reload(ui: Ui, argument: str) -> None:
    await ui.session.reload()
    await ask_trust(ui)
    ui.dock.flash("Reloaded")

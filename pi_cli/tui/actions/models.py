"""Choosing a model, and how hard it thinks."""

import asyncio

from pi_cli.tui.actions.defaults import scope_words, split_save_flag
from pi_cli.tui.actions.login import connect, login
from pi_cli.tui.actions.model_menu import pick_model, use_model
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu
from pi_cli.tui.picker import Item
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.config.settings import save_settings
from pi_core.errors import UsageError


async def model(ui: Ui, argument: str) -> None:
    name, saves = split_save_flag(argument)
    if saves and not name and ui.session.state.model:
        return await use_model(ui, ui.session.state.model)
    if name:
        chosen, level = await ui.session.find_model(name)
        if level:
            ui.session.set_thinking(level)
        return await use_model(ui, chosen, saves)
    with ui.tasks.hold_keys():
        choices = [model for model, _ in await ui.session.enabled_models()] or await ui.session.models()
    return await (pick_model(ui, choices, saves) if choices else login(ui, ""))


async def find_a_model(ui: Ui) -> None:
    """For a session that has none: a first launch, or one whose model is gone."""
    session = ui.session
    with ui.tasks.hold_keys():
        choices = await session.models()
    if choices or session.messages() or session.state.settings.default_provider:
        ui.transcript.note(session.state.model_problem, "warning")
    if choices:
        await pick_model(ui, choices)
    while not choices and session.state.model is None and await connect(ui, first_launch=True):
        pass


def _offered_levels(ui: Ui) -> list[ThinkingLevel]:
    """Says so if there are none."""
    if not (offered := ui.session.state.thinking_levels):
        ui.dock.flash("This model has no thinking levels")
    return offered


async def next_model(ui: Ui) -> None:
    if await ui.session.cycle_model() is None:
        ui.dock.flash("There is no other model")


def next_level(ui: Ui) -> None:
    if _offered_levels(ui):
        ui.session.cycle_thinking()


async def thinking(ui: Ui, argument: str) -> None:
    word, saves = split_save_flag(argument)
    session = ui.session
    if not (offered := _offered_levels(ui)):
        return
    level = next((level for level in THINKING_LEVELS if level == word.lower()), None)
    if word and not level:
        raise UsageError(f"There is no thinking level {word!r}. Choose one of: {', '.join(offered)}.")
    level = level or (session.state.thinking if saves else None)
    items = [Item(level, level) for level in offered]
    if level := level or await ui.dock.ask(Menu("Thinking", items, session.state.thinking)):
        session.set_thinking(level)
        if saves:
            await asyncio.to_thread(save_settings, defaultThinkingLevel=level)
        ui.transcript.note(f"Thinking {session.state.thinking} · {scope_words('thinking', saves)}")
    return

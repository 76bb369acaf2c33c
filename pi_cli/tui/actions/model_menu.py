"""The menu of models, which choosing one and connecting one share."""

import asyncio

from pi_cli.startup import without_collecting
from pi_cli.tui.actions.defaults import scope_words
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu
from pi_cli.tui.picker import Item
from pi_core.ai.model import Model
from pi_core.config.settings import save_settings


def _describe(model: Model) -> str:
    window = model.context_window
    size = f"{window / 1e6:.3g}M" if window >= 1_000_000 else f"{window // 1000}k"
    if model.price is None:
        return f"{size:>5}"
    price = f"${model.price.input:g} in · ${model.price.output:g} out" if model.price.output else "free"
    return f"{size:>5}  {price}"


async def use_model(ui: Ui, chosen: Model, saves: bool = True) -> None:
    ui.session.set_model(chosen)
    ui.transcript.note(f"Using {chosen.name} · {scope_words('model', saves)}")
    ui.tasks.spawn(without_collecting(ui.session.warm_up()))
    if saves:
        await asyncio.to_thread(save_settings, defaultProvider=chosen.provider, defaultModel=chosen.id)


async def pick_model(ui: Ui, choices: list[Model], saves: bool = True) -> None:
    by_name = {model.name: model for model in choices}
    items = [Item(name, name, _describe(model)) for name, model in by_name.items()]
    current = ui.session.state.model.name if ui.session.state.model else None
    hint = "prices are for 1M tokens · {confirm} chooses · {close} closes"
    if name := await ui.dock.ask(Menu("Model", items, current, hint)):
        await use_model(ui, by_name[name], saves)

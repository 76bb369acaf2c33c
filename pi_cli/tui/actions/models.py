"""Choosing a model, and connecting one."""

import asyncio

from pi_cli.render.plain import counted, without_json
from pi_cli.startup import without_collecting
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_core.ai.model import Model
from pi_core.ai.options import THINKING_LEVELS, ThinkingLevel
from pi_core.config.settings import save_settings
from pi_core.errors import ConfigError, UsageError

FEATURED_PROVIDERS = 3
SERVER, OTHER, DEMO = "local server", "other provider", "scripted demo"


def _describe(model: Model) -> str:
    window = model.context_window
    size = f"{window / 1e6:.3g}M" if window >= 1_000_000 else f"{window // 1000}k"
    if model.price is None:
        return f"{size:>5}"
    price = f"${model.price.input:g} in · ${model.price.output:g} out" if model.price.output else "free"
    return f"{size:>5}  {price}"


async def _use(ui: Ui, chosen: Model) -> None:
    ui.session.set_model(chosen)
    ui.transcript.note(f"Using {chosen.name}")
    ui.tasks.spawn(without_collecting(ui.session.warm_up()))
    await asyncio.to_thread(save_settings, defaultProvider=chosen.provider, defaultModel=chosen.id)


async def _pick(ui: Ui, choices: list[Model]) -> None:
    by_name = {model.name: model for model in choices}
    items = [Item(name, name, _describe(model)) for name, model in by_name.items()]
    current = ui.session.state.model.name if ui.session.state.model else None
    hint = "prices are for 1M tokens · enter chooses · esc closes"
    if name := await ui.dock.ask(Menu("Model", items, current, hint)):
        await _use(ui, by_name[name])


async def model(ui: Ui, name: str) -> None:
    if name:
        chosen, level = await ui.session.find_model(name)
        if level:
            ui.session.set_thinking(level)
        return await _use(ui, chosen)
    with ui.tasks.hold_keys():
        choices = [model for model, _ in await ui.session.enabled_models()] or await ui.session.models()
    return await (_pick(ui, choices) if choices else login(ui, ""))


async def find_a_model(ui: Ui) -> None:
    """For a session that has none: a first launch, or one whose model is gone."""
    session = ui.session
    with ui.tasks.hold_keys():
        choices = await session.models()
    if choices or session.messages() or session.state.settings.default_provider:
        ui.transcript.note(session.state.model_problem, "warning")
    if choices:
        await _pick(ui, choices)
    while not choices and session.state.model is None and await _connect(ui, first_launch=True):
        pass


def _offered_levels(ui: Ui) -> list[ThinkingLevel]:
    """Says so if there are none."""
    if not (offered := ui.session.state.thinking_levels):
        ui.dock.flash("This model has no thinking levels")
    return offered


def next_level(ui: Ui) -> None:
    if _offered_levels(ui):
        ui.session.cycle_thinking()


async def thinking(ui: Ui, word: str) -> None:
    session = ui.session
    if not (offered := _offered_levels(ui)):
        return
    level = next((level for level in THINKING_LEVELS if level == word.lower()), None)
    if word and not level:
        raise UsageError(f"There is no thinking level {word!r}. Choose one of: {', '.join(offered)}.")
    items = [Item(level, level) for level in offered]
    if level := level or await ui.dock.ask(Menu("Thinking", items, session.state.thinking)):
        session.set_thinking(level)
        await asyncio.to_thread(save_settings, defaultThinkingLevel=level)
    return


async def login(ui: Ui, provider: str) -> None:
    providers = [known.id for known in ui.session.providers()]
    if not provider:
        await _connect(ui, first_launch=False)
    elif provider.lower() in providers:
        await _add_key(ui, provider.lower())
    else:
        raise UsageError(f"That is no provider. Choose one of: {', '.join(providers)}.")


async def _connect(ui: Ui, first_launch: bool) -> bool:
    """False if the user left the menu."""
    providers = [
        Item(p.id, p.name, f"paste a key, or set {p.key_variable}" if p.key_variable else "paste a key")
        for p in ui.session.providers()
    ]
    featured, others = providers[:FEATURED_PROVIDERS], providers[FEATURED_PROVIDERS:]
    choices = [
        *featured,
        Item(SERVER, "Local server", "Ollama, llama.cpp or a compatible URL"),
        Item(OTHER, "Other", ", ".join(item.label for item in others)),
        *([Item(DEMO, "Demo", "a short scripted tour that needs no key")] if first_launch else []),
    ]
    title, escape = (
        ("Connect a model to begin", "ctrl+c quits") if first_launch else ("Connect", "esc closes")
    )
    choice = await ui.dock.ask(Question(title, choices, escape=escape, quits=first_launch))
    if choice == DEMO:
        ui.terminal.leave("demo")
        return False
    if choice == SERVER:
        await _add_server(ui)
    elif choice == OTHER:
        if provider := await ui.dock.ask(Menu("Provider", others)):
            await _add_key(ui, provider)
    elif choice:
        await _add_key(ui, choice)
    return choice is not None


async def _add_key(ui: Ui, provider: str) -> None:
    name = next(known.name for known in ui.session.providers() if known.id == provider)
    hint = "paste it and press enter · esc goes back"
    while key := await ui.dock.ask(TextInput(f"{name} API key", hint, secret=True)):
        try:
            finished = await ui.dock.wait_for("Checking the key", ui.session.login(provider, key))
        except UsageError as error:
            ui.transcript.note(without_json(str(error)).replace(key, "…"), "error")
            continue
        if finished is None:
            continue
        (saved,) = finished
        if saved.check_problem:
            problem = without_json(saved.check_problem).replace(key, "…")
            ui.transcript.note(f"The key could not be checked. {problem}", "warning")
        ui.transcript.note(f"Saved the {name} key in {short_path(saved.path)}, which only you can read.")
        if ui.session.state.model is None:
            usual, _ = await ui.session.find_model(f"{provider}/")
            await _use(ui, usual)
        return


async def _add_server(ui: Ui) -> None:
    hint = "such as localhost:11434 · esc goes back"
    url: str | None = ""
    while url := await ui.dock.ask(TextInput("Server address", hint, url or "")):
        try:
            found = await ui.dock.wait_for("Asking the server", ui.session.add_server(url))
        except ConfigError as error:
            ui.transcript.note(str(error), "error")
            continue
        if found:
            (choices,) = found
            ui.transcript.note(f"Saved the server, with {counted(len(choices), 'model')}, in models.json.")
            await (_use(ui, choices[0]) if len(choices) == 1 else _pick(ui, choices))
        return


async def logout(ui: Ui, provider: str) -> None:
    saved = [Item(known.id, known.id) for known in ui.session.providers() if known.has_saved_key]
    if not saved:
        return ui.dock.flash("No key is saved")
    if chosen := provider.lower() or await ui.dock.ask(Menu("Forget a key", saved)):
        forgotten = await ui.session.logout(chosen)
        ui.transcript.note(f"Forgot the key for {chosen}." if forgotten else f"No key is saved for {chosen}.")
    return None

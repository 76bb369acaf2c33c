"""Choosing a model, and connecting one."""

import asyncio

from pi_cli.render.plain import counted, without_json
from pi_cli.tui.chat import Chat
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_core.ai.errors import ProviderError
from pi_core.ai.model import THINKING_LEVELS, Model
from pi_core.config.settings import save_settings
from pi_core.errors import ConfigError

FEATURED_PROVIDERS = 3
SERVER, OTHER, DEMO = "local server", "other provider", "scripted demo"


def _describe(model: Model) -> str:
    window = model.context_window
    size = f"{window / 1e6:.3g}M" if window >= 1_000_000 else f"{window // 1000}k"
    if model.price is None:
        return f"{size:>5}"
    price = f"${model.price.input:g} in · ${model.price.output:g} out" if model.price.output else "free"
    return f"{size:>5}  {price}"


async def _use(chat: Chat, chosen: Model) -> None:
    chat.session.set_model(chosen)
    chat.transcript.note(f"Using {chosen.name}")
    chat.spawn(chat.session.warm_up())
    await asyncio.to_thread(save_settings, defaultProvider=chosen.provider, defaultModel=chosen.id)


async def _pick(chat: Chat, choices: list[Model]) -> None:
    by_name = {model.name: model for model in choices}
    items = [Item(name, name, _describe(model)) for name, model in by_name.items()]
    current = chat.session.model.name if chat.session.model else None
    hint = "prices are for 1M tokens · enter chooses · esc closes"
    if name := await chat.dock.ask(Menu("Model", items, current, hint)):
        await _use(chat, by_name[name])


async def model(chat: Chat, name: str) -> None:
    registry = chat.session.registry
    if name:
        chosen, level = await asyncio.to_thread(registry.resolve, name)
        if level:
            chat.session.set_thinking(level)
        return await _use(chat, chosen)
    with chat.hold_keys():
        choices = await asyncio.to_thread(registry.available)
    return await (_pick(chat, choices) if choices else login(chat, ""))


async def find_a_model(chat: Chat) -> None:
    """For a session that has none: a first launch, or one whose model is gone."""
    session = chat.session
    with chat.hold_keys():
        choices = await asyncio.to_thread(session.registry.available)
    if choices or session.messages() or session.settings.default_provider:
        chat.transcript.note(session.model_problem, "warning")
    if choices:
        await _pick(chat, choices)
    while not choices and session.model is None and await _connect(chat, first_launch=True):
        pass


async def thinking(chat: Chat, word: str) -> None:
    session = chat.session
    offered = [level for level in THINKING_LEVELS if session.model and level in session.model.thinking_levels]
    if not offered:
        return chat.flash("This model has no thinking levels")
    if word == "next":
        return session.set_thinking(offered[(offered.index(session.thinking) + 1) % len(offered)])
    level = next((level for level in THINKING_LEVELS if level == word.lower()), None)
    if word and not level:
        raise ConfigError(f"There is no thinking level {word!r}. Choose one of: {', '.join(offered)}.")
    items = [Item(level, level) for level in offered]
    if level := level or await chat.dock.ask(Menu("Thinking", items, session.thinking)):
        session.set_thinking(level)
        await asyncio.to_thread(save_settings, defaultThinkingLevel=level)
    return None


async def login(chat: Chat, provider: str) -> None:
    if not provider:
        await _connect(chat, first_launch=False)
    elif provider.lower() in chat.session.registry.providers:
        await _add_key(chat, provider.lower())
    else:
        choices = ", ".join(chat.session.registry.providers)
        raise ConfigError(f"That is no provider. Choose one of: {choices}.")


async def _connect(chat: Chat, first_launch: bool) -> bool:
    """False if the user left the menu."""
    providers = [
        Item(p.id, p.name, "paste a key" + "".join(f", or set {name}" for name in p.key_variables[:1]))
        for p in chat.session.registry.providers.values()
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
    choice = await chat.dock.ask(Question(title, choices, escape=escape, quits=first_launch))
    if choice == DEMO:
        chat.app.wants_demo = True
        chat.app.exit()
        return False
    if choice == SERVER:
        await _add_server(chat)
    elif provider := await chat.dock.ask(Menu("Provider", others)) if choice == OTHER else choice:
        await _add_key(chat, provider)
    return choice is not None


async def _add_key(chat: Chat, provider: str) -> None:
    registry = chat.session.registry
    name = registry.providers[provider].name
    hint = "paste it and press enter · esc goes back"
    while key := await chat.dock.ask(TextInput(f"{name} API key", hint, secret=True)):
        try:
            if not await chat.dock.wait_for("Checking the key", registry.check_key(provider, key)):
                continue
        except (ProviderError, ConfigError) as error:
            chat.transcript.note(without_json(str(error)).replace(key, "…"), "error")
            if isinstance(error, ConfigError) or error.kind == "auth":
                continue
            choices = [Item(False, "Try again"), Item(True, "Save it unchecked")]
            if not await chat.dock.ask(Question("The key could not be checked", choices)):
                continue
        path = await asyncio.to_thread(registry.login, provider, key)
        chat.transcript.note(f"Saved the {name} key in {short_path(path)}, which only you can read.")
        if chat.session.model is None:
            await _use(chat, await asyncio.to_thread(registry.default, provider, None))
        return


async def _add_server(chat: Chat) -> None:
    hint = "such as localhost:11434 · esc goes back"
    url: str | None = ""
    while url := await chat.dock.ask(TextInput("Server address", hint, url or "")):
        try:
            found = await chat.dock.wait_for(
                "Asking the server", asyncio.to_thread(chat.session.registry.add_server, url)
            )
        except ConfigError as error:
            chat.transcript.note(str(error), "error")
            continue
        if found:
            (choices,) = found
            chat.transcript.note(f"Saved the server, with {counted(len(choices), 'model')}, in models.json.")
            await (_use(chat, choices[0]) if len(choices) == 1 else _pick(chat, choices))
        return


async def logout(chat: Chat, provider: str) -> None:
    registry = chat.session.registry
    saved = [Item(name, name) for name in registry.logged_in()]
    if not saved:
        return chat.flash("No key is saved")
    if chosen := provider.lower() or await chat.dock.ask(Menu("Forget a key", saved)):
        forgotten = await asyncio.to_thread(registry.logout, chosen)
        chat.transcript.note(
            f"Forgot the key for {chosen}." if forgotten else f"No key is saved for {chosen}."
        )
    return None

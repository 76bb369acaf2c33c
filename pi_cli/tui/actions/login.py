"""Connecting a provider or a server, and forgetting one."""

from pi_cli.render.plain import counted, without_json
from pi_cli.tui.actions.model_menu import pick_model, use_model
from pi_cli.tui.actions.sign_in_prompt import through_browser
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.lines import short_path
from pi_cli.tui.picker import Item
from pi_core.errors import ConfigError, UsageError
from pi_core.models.sign_in.offers import SIGN_INS, saved_account

FEATURED_PROVIDERS = 3
SERVER, OTHER, DEMO = "local server", "other provider", "scripted demo"
KEY, ACCOUNT, NEW_ACCOUNT = "key", "account", "new account"


async def login(ui: Ui, provider: str) -> None:
    providers = [known.id for known in ui.session.providers()]
    if not provider:
        await connect(ui, first_launch=False)
    elif provider.lower() in providers:
        await _add_provider(ui, provider.lower())
    else:
        raise UsageError(f"That is no provider. Choose one of: {', '.join(providers)}.")


async def connect(ui: Ui, first_launch: bool) -> bool:
    """False if the user left the menu."""
    providers = [Item(p.id, p.name, _ways_in(p.id, p.key_variable)) for p in ui.session.providers()]
    featured, others = providers[:FEATURED_PROVIDERS], providers[FEATURED_PROVIDERS:]
    choices = [
        *featured,
        Item(SERVER, "Local server", "Ollama, llama.cpp or a compatible URL"),
        Item(OTHER, "Other", ", ".join(item.label for item in others)),
        *([Item(DEMO, "Demo", "a short scripted tour that needs no key")] if first_launch else []),
    ]
    title, escape = (
        ("Connect a model to begin", "{interrupt} quits") if first_launch else ("Connect", "{close} closes")
    )
    choice = await ui.dock.ask(Question(title, choices, escape=escape, quits=first_launch))
    if choice == DEMO:
        ui.terminal.leave("demo")
        return False
    if choice == SERVER:
        await _add_server(ui)
    elif choice == OTHER:
        if provider := await ui.dock.ask(Menu("Provider", others)):
            await _add_provider(ui, provider)
    elif choice:
        await _add_provider(ui, choice)
    return choice is not None


def _ways_in(provider: str, variable: str | None) -> str:
    if provider in SIGN_INS:
        return f"sign in with {SIGN_INS[provider].account}, or paste a key"
    return f"paste a key, or set {variable}" if variable else "paste a key"


async def _add_provider(ui: Ui, provider: str) -> None:
    name = next(known.name for known in ui.session.providers() if known.id == provider)
    way = await _choose_way(ui, provider, name)
    if way is None:
        return
    is_added = await (
        _add_key(ui, provider, name) if way == KEY else _sign_in(ui, provider, way == NEW_ACCOUNT)
    )
    if is_added and ui.session.state.model is None:
        usual, _ = await ui.session.find_model(f"{provider}/")
        await use_model(ui, usual)


async def _choose_way(ui: Ui, provider: str, name: str) -> str | None:
    if not (offer := SIGN_INS.get(provider)):
        return KEY
    account = saved_account(provider)
    ways = [
        Item(ACCOUNT, f"Continue with {offer.account}", account.email if account else "in the browser"),
        Item(KEY, "Paste an API key"),
        *([Item(NEW_ACCOUNT, f"Use another {offer.account} account")] if account else []),
    ]
    return await ui.dock.ask(Question(name, ways, escape="{close} goes back"))


async def _sign_in(ui: Ui, provider: str, new_account: bool) -> bool:
    offer = SIGN_INS[provider]
    is_done = await through_browser(ui, lambda prompt: ui.session.sign_in(provider, prompt, new_account))
    if is_done:
        ui.transcript.note(f"Signed in with {offer.account}. {offer.billing}")
    return is_done


async def _add_key(ui: Ui, provider: str, name: str) -> bool:
    hint = "paste it and press {confirm} · {close} goes back"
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
        return True
    return False


async def _add_server(ui: Ui) -> None:
    hint = "such as localhost:11434 · {close} goes back"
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
            await (use_model(ui, choices[0]) if len(choices) == 1 else pick_model(ui, choices))
        return


async def logout(ui: Ui, provider: str) -> None:
    saved = [Item(known.id, known.id) for known in ui.session.providers() if known.has_saved_key]
    if not saved:
        return ui.dock.flash("No key is saved")
    if chosen := provider.lower() or await ui.dock.ask(Menu("Forget a key", saved)):
        forgotten = await ui.session.logout(chosen)
        ui.transcript.note(f"Forgot the key for {chosen}." if forgotten else f"No key is saved for {chosen}.")
    return None

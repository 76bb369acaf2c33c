"""`/settings`: each setting with its value and where that came from, and changing it in the user's file."""

import asyncio
import json
from contextlib import suppress

from pi_cli.render.plain import one_line
from pi_cli.tui.actions.setting_help import SETTING_HELP
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question, TextInput
from pi_cli.tui.picker import Item
from pi_core.config.setting_list import Setting, change_setting, list_settings
from pi_core.errors import ConfigError

DEFAULT = "(the default)"
VALUE_CHARACTERS = 40


async def settings(ui: Ui, query: str) -> None:
    current: str | None = query
    while True:
        state = ui.session.state
        listed = {each.key: each for each in list_settings(state.settings, state.settings_sources)}
        items = [Item(key, key, _summary(ui, each)) for key, each in listed.items()]
        menu = Menu("Settings", items, current, "{confirm} changes · {close} closes", explain=_explain)
        if query and query not in listed:
            menu.paste(query)
        if not (current := await ui.dock.ask(menu)):
            return
        query = ""
        await _change(ui, listed[current])


def _explain(key: str) -> str:
    return SETTING_HELP.get(key, "")


def _summary(ui: Ui, setting: Setting) -> str:
    value = ui.session.mask(_shown(setting.value))
    return f"{value[:VALUE_CHARACTERS]}{'…' if len(value) > VALUE_CHARACTERS else ''} · {setting.source}"


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


async def _change(ui: Ui, setting: Setting) -> None:
    """A list starts from the user's own entries, so that a project's are not copied into their file."""
    text = "" if setting.users_value is None else _shown(setting.users_value)
    while (answer := await _ask(ui, setting, text)) is not None:
        value: object = None if answer in ("", DEFAULT) else answer
        if value and not setting.is_text:
            with suppress(ValueError):  # the check then says what it should be
                value = json.loads(answer)
        try:
            await _save(ui, setting, value)
        except ConfigError as error:
            ui.transcript.note(f"Not saved. {error}", "error")
            text = answer
            continue
        overruled = (
            f" Here, {setting.source} has a say too." if setting.source not in ("default", "yours") else ""
        )
        ui.transcript.note(f"Saved {setting.key}: {one_line(ui.session.mask(answer)) or DEFAULT}.{overruled}")
        return


async def _save(ui: Ui, setting: Setting, value: object) -> None:
    await asyncio.to_thread(change_setting, setting.key, value)
    try:
        await ui.session.reload()
    except ConfigError:  # only loading can judge some values, such as a permission rule
        await asyncio.to_thread(change_setting, setting.key, setting.users_value)
        raise


async def _ask(ui: Ui, setting: Setting, text: str) -> str | None:
    if setting.choices:
        items = [Item(word, word) for word in (*map(_shown, setting.choices), DEFAULT)]
        return await ui.dock.ask(Question(setting.key, items, current=_shown(setting.value)))
    form = "" if setting.is_text else "as JSON · "
    return await ui.dock.ask(TextInput(setting.key, f"{form}empty is the default · {{confirm}} saves", text))

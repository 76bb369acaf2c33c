"""`keybindings.json`, in upstream's form: each action's id with its key, or its list of keys."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import structs

from pi_cli.tui.actions.action import AnyAction
from pi_cli.tui.field_keys import DIALOG_KEYS
from pi_cli.tui.key_codes import MODIFIERS, key_name
from pi_core.config.files import read_json
from pi_core.config.paths import config_dir
from pi_core.errors import ConfigError

OWN_PREFIX = "pi."  # before any action's own name
# Upstream's ids, each with the actions that do its job here.
UPSTREAM_IDS = {
    "tui.editor.cursorUp": "up",
    "tui.editor.cursorDown": "down",
    "tui.editor.historyPrevious": "up",
    "tui.editor.historyNext": "down",
    "tui.editor.cursorLeft": "left",
    "tui.editor.cursorRight": "right",
    "tui.editor.cursorWordLeft": "word_left",
    "tui.editor.cursorWordRight": "word_right",
    "tui.editor.cursorLineStart": "line_start",
    "tui.editor.cursorLineEnd": "line_end",
    "tui.editor.deleteCharBackward": "backspace",
    "tui.editor.deleteCharForward": "delete",
    "tui.editor.deleteWordBackward": "cut_word_left cut_to_space",
    "tui.editor.deleteWordForward": "cut_word_right",
    "tui.editor.deleteToLineStart": "cut_to_line_start",
    "tui.editor.deleteToLineEnd": "cut_to_line_end",
    "tui.editor.yank": "put_back",
    "tui.editor.undo": "undo_typing",
    "tui.input.newLine": "new_line",
    "tui.input.submit": "send",
    "tui.input.tab": "complete",
    "tui.select.up": "list_up",
    "tui.select.down": "list_down",
    "tui.select.pageUp": "page_up",
    "tui.select.pageDown": "page_down",
    "tui.select.confirm": "confirm",
    "tui.select.cancel": "close close_list",
    "tui.altScreen.pageUp": "scroll_up",
    "tui.altScreen.pageDown": "scroll_down",
    "tui.altScreen.search": "search find_again",
    "tui.altScreen.bottom": "follow",
    "app.interrupt": "stop back_to_end",
    "app.clear": "interrupt",
    "app.exit": "leave",
    "app.suspend": "suspend",
    "app.editor.external": "edit_elsewhere",
    "app.clipboard.pasteImage": "paste",
    "app.session.new": "new",
    "app.session.tree": "tree",
    "app.session.fork": "fork",
    "app.session.resume": "resume",
    "app.tree.foldOrUp": "tree_fold",
    "app.tree.unfoldOrDown": "tree_unfold",
    "app.tree.editLabel": "tree_label",
    "app.tree.toggleLabelTimestamp": "tree_label_times",
    "app.tree.filter.default": "tree_messages",
    "app.tree.filter.noTools": "tree_without_tools",
    "app.tree.filter.userOnly": "tree_prompts",
    "app.tree.filter.labeledOnly": "tree_labelled",
    "app.tree.filter.all": "tree_everything",
    "app.tree.filter.cycleForward": "tree_next_view",
    "app.tree.filter.cycleBackward": "tree_previous_view",
    "app.model.select": "model",
    "app.model.cycleForward": "next_model",
    "app.thinking.cycle": "next_thinking_level",
    "app.thinking.toggle": "unfold_thinking",
    "app.tools.expand": "unfold_output",
    "app.message.copy": "copy",
    "app.message.followUp": "send_later",
    "app.message.dequeue": "edit_queue",
}
_SHARED = ("up", "down")  # several ids stand for each, so one of them only adds keys
# They come first while a list or a dialog is open, and count nowhere else, so they can share a key.
_IN_LISTS = ("confirm", "close", "close_list", "list_up", "list_down", "page_up", "page_down")
_IN_DIALOGS = (*_IN_LISTS, *DIALOG_KEYS)
_SPELLINGS = {"esc": "escape", "return": "enter"}
_NAMED_KEY = (
    r"escape|enter|tab|space|backspace|delete|insert|home|end|page(up|down)|up|down|left|right|f\d\d?"
)


def with_users_keys(actions: Sequence[AnyAction], warn: Callable[[str], None]) -> Sequence[AnyAction]:
    """A key that the user gives to one action leaves those that had it."""
    usual = {action.name: action.keys for action in actions}
    chosen = _read(usual, warn)
    taken = {
        key
        for name, keys in chosen.items()
        if name not in _IN_DIALOGS
        for key in keys
        if key not in usual[name]
    }

    def taken_beside(name: str) -> set[str]:
        """By the other actions of the same dialog, whose names begin with the same word."""
        dialog = name.partition("_")[0] + "_"
        return {key for other, keys in chosen.items() if other.startswith(dialog) for key in keys}

    def keys_of(action: AnyAction) -> tuple[str, ...]:
        if action.name in chosen:
            return tuple(dict.fromkeys(chosen[action.name]))
        if action.name in _IN_DIALOGS:
            return tuple(key for key in action.keys if key not in taken_beside(action.name))
        return tuple(key for key in action.keys if key not in taken)

    return [structs.replace(action, keys=keys_of(action)) for action in actions] if chosen else actions


def _read(usual: dict[str, tuple[str, ...]], warn: Callable[[str], None]) -> dict[str, list[str]]:
    path = config_dir() / "keybindings.json"
    try:
        data = read_json(path)
    except ConfigError as error:
        warn(str(error))
        return {}
    chosen: defaultdict[str, list[str]] = defaultdict(list)
    unknown = []
    for action_id, value in data.items():
        is_own = action_id.startswith(OWN_PREFIX)
        names = [action_id.removeprefix(OWN_PREFIX)] if is_own else UPSTREAM_IDS.get(action_id, "").split()
        if not (names and names[0] in usual):
            unknown += [] if action_id == "$schema" else [action_id]
            continue
        try:
            keys = list(map(_parse_key, value if isinstance(value, list) else [value]))
        except ValueError as error:
            warn(f"{path}: {action_id} keeps its keys, since {error} is none. Write one like ctrl+shift+n.")
            continue
        keys += ["ctrl+_"] if "ctrl+-" in keys else []  # most terminals send the same code for both
        for name in names:
            chosen[name] += [*(usual[name] if name in _SHARED and not is_own else ()), *keys]
    if unknown:
        warn(f"{path}: this pi has no action for {', '.join(unknown)}. `/keys ids` lists its own.")
    return chosen


def _parse_key(text: object) -> str:
    *modifiers, key = re.split(r"\+(?=.)", str(text).strip().lower())
    key = _SPELLINGS.get(key, key)
    if not (
        isinstance(text, str)
        and set(modifiers) <= set(MODIFIERS)
        and (len(key) == 1 or re.fullmatch(_NAMED_KEY, key))
    ):
        raise ValueError(repr(text))
    return key.upper() if modifiers == ["shift"] and len(key) == 1 else key_name(key, set(modifiers))

"""Every command and key, once: for running, completion and help."""

from functools import partial

from pi_cli.render.entries import Table
from pi_cli.tui.actions import (
    context,
    general,
    jobs,
    keyboard,
    login,
    mcp,
    models,
    planning,
    review,
    safety,
    sessions,
    settings,
    tree,
    undo,
)
from pi_cli.tui.actions.action import AnyAction, CommandAction, FieldAction, KeyAction, ListAction
from pi_cli.tui.actions.bindings import OWN_PREFIX
from pi_cli.tui.actions.help import command_rows, key_rows
from pi_cli.tui.actions.keyboard import (
    has_dialog,
    has_list,
    has_queue_to_edit,
    is_busy,
    is_choosing,
    is_empty,
)
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.field_keys import DIALOG_KEYS


async def _list_commands(ui: Ui, argument: str) -> None:
    ui.transcript.add(Table("Commands", command_rows(ui.actions, ui.session.commands())))


async def _list_keys(ui: Ui, argument: str) -> None:
    if argument:
        rows = {OWN_PREFIX + action.name: "  ".join(action.keys) for action in ui.actions}
        ui.transcript.add(Table("Ids for keybindings.json", rows))
    else:
        ui.transcript.add(Table("Keys", key_rows(ui.actions) | ui.session.shortcuts()))
    ui.transcript.follow()


_ESCAPE = "close a list, or stop; twice: the tree"
_ARROWS = "history; ↑ takes back the queue"
_UNFOLD = "unfold output, thinking"
_CHOOSE = "thinking level, model"
_SEARCH = "search the transcript, history"
_LEAVE = "suspend, exit"

ACTIONS: tuple[AnyAction, ...] = (
    *(FieldAction(name, keys=keys, when=partial(keyboard.dialog_takes, name))
      for name, keys in DIALOG_KEYS.items()),
    FieldAction("confirm", keys=("enter",), when=has_dialog),
    FieldAction("close", keys=("escape",), when=has_dialog),
    ListAction("list_up", "up", when=is_choosing),
    ListAction("list_down", "down", when=is_choosing),
    FieldAction("page_up", keys=("pageup",), when=is_choosing),
    FieldAction("page_down", keys=("pagedown",), when=is_choosing),
    KeyAction("send", keyboard.send, keys=("enter",), key_help="send; while busy, interrupt and steer"),
    KeyAction("complete", keyboard.complete, keys=("tab",), key_help="complete; while busy, queue for later"),
    KeyAction("send_later", keyboard.send_later, keys=("alt+enter",)),
    FieldAction("new_line", keys=("ctrl+j", "shift+enter"), key_help="new line"),
    KeyAction("close_list", keyboard.close_list, keys=("escape",), when=has_list, key_help=_ESCAPE),
    KeyAction("stop", keyboard.stop, keys=("escape",), when=is_busy, key_help=_ESCAPE),
    KeyAction("back_to_end", keyboard.back_to_end, keys=("escape",), key_help=_ESCAPE,
              twice=lambda ui: ui.session.state.settings.double_escape_action),
    KeyAction("interrupt", keyboard.interrupt, keys=("ctrl+c",), in_dialogs=True,
              key_help="stop, copy, or clear; twice exits"),
    KeyAction("edit_queue", keyboard.edit_queue, keys=("up",), when=has_queue_to_edit, key_help=_ARROWS),
    KeyAction("unfold_output", keyboard.unfold_output, keys=("ctrl+o",), in_dialogs=True, key_help=_UNFOLD),
    KeyAction("unfold_thinking", keyboard.unfold_thinking, keys=("ctrl+t",), in_dialogs=True,
              key_help=_UNFOLD),
    KeyAction("next_thinking_level", models.next_level, keys=("shift+tab",), key_help=_CHOOSE),
    KeyAction("next_model", models.next_model, keys=("alt+p",)),
    KeyAction("toggle_plan", planning.toggle, keys=("alt+m",), key_help="plan mode on or off"),
    KeyAction("paste", keyboard.paste, keys=("ctrl+v",), key_help="paste an image"),
    KeyAction("scroll_up", keyboard.scroll_up, keys=("pageup",), key_help="scroll"),
    KeyAction("scroll_down", keyboard.scroll_down, keys=("pagedown",), key_help="scroll"),
    KeyAction("follow", keyboard.follow, keys=("ctrl+end",)),
    KeyAction("detach", jobs.detach_command, keys=("ctrl+b",),
              key_help="move the command to the background"),
    KeyAction("edit_elsewhere", keyboard.edit_elsewhere, keys=("ctrl+g",), key_help="write in $EDITOR"),
    KeyAction("suspend", keyboard.suspend, keys=("ctrl+z",), in_dialogs=True, key_help=_LEAVE),
    KeyAction("leave", keyboard.leave_if_idle, keys=("ctrl+d",), when=is_empty, key_help=_LEAVE),

    CommandAction("help", _list_commands, "list the commands"),
    CommandAction("model", models.model, "choose the model", "[NAME]", keys=("ctrl+l",), key_help=_CHOOSE),
    CommandAction("thinking", models.thinking, "choose how hard it thinks", "[LEVEL]"),
    CommandAction("plan", planning.plan, "plan before changing anything", "[TASK|off]", gives_way=True),
    CommandAction("permissions", safety.permissions, "choose what runs without asking", "[MODE]"),
    CommandAction("add-dir", safety.add_dir, "let pi work in another folder too", "FOLDER", gives_way=True),
    CommandAction("new", sessions.new, "start a new session", idle_only=True, aliases=("clear",)),
    CommandAction("resume", sessions.resume, "open an earlier session", "[ID]", idle_only=True),
    CommandAction("tree", tree.tree, "go back to any message", "[TEXT]", idle_only=True),
    CommandAction("fork", tree.fork, "continue in a copy of this session", idle_only=True),
    CommandAction("undo", undo.undo, "revert the last prompt's changes", "[PATH]", idle_only=True),
    CommandAction("redo", undo.redo, "bring back what was undone", "[PATH]", idle_only=True),
    CommandAction("diff", review.diff, "browse, revert or comment on changes", "[SCOPE] [PATH]"),
    CommandAction("review", review.review, "have a sub-agent look for faults", "[SCOPE] [FOCUS]",
                  idle_only=True, gives_way=True),
    CommandAction("compact", sessions.compact, "summarise older messages", "[FOCUS]", idle_only=True),
    CommandAction("context", context.context, "show and edit what fills the window"),
    CommandAction("session", sessions.describe, "show the file, tokens and cost"),
    CommandAction("name", sessions.name, "name this session", "[NAME]"),
    CommandAction("export", sessions.export, "save as .html or .md", "[PATH]"),
    CommandAction("later", general.later, "send when the agent is done", "TEXT"),
    CommandAction("jobs", jobs.jobs, "follow or stop jobs and sub-agents", "[ID]"),
    CommandAction("search", general.search, "search the transcript", "[TEXT]", keys=("ctrl+f",),
                  key_help=_SEARCH),
    CommandAction("history", general.history, "search earlier prompts", keys=("ctrl+r",), key_help=_SEARCH),
    CommandAction("copy", general.copy, "copy the last answer"),
    CommandAction("mcp", mcp.mcp, "show, reconnect or sign in to servers", "[ACTION SERVER]"),
    CommandAction("theme", general.theme, "choose the colours", "[NAME]"),
    CommandAction("login", login.login, "connect a provider or a server", "[PROVIDER]"),
    CommandAction("logout", login.logout, "forget a saved key", "[PROVIDER]"),
    CommandAction("settings", settings.settings, "see and change the settings", "[TEXT]", idle_only=True,
                  gives_way=True),
    CommandAction("reload", general.reload, "read settings and extensions again", idle_only=True),
    CommandAction("keys", _list_keys, "list the keys", "[ids]", keys=("?",), when=is_empty,
                  aliases=("hotkeys",)),
    CommandAction("quit", jobs.leave, "exit", aliases=("exit",)),

    FieldAction("find_again", keys=("ctrl+f",)),
    FieldAction("up", keys=("up", "ctrl+p"), key_help=_ARROWS),
    FieldAction("down", keys=("down", "ctrl+n"), key_help=_ARROWS),
    FieldAction("left", keys=("left",)),
    FieldAction("right", keys=("right",)),
    FieldAction("word_left", keys=("ctrl+left", "alt+left", "alt+b")),
    FieldAction("word_right", keys=("ctrl+right", "alt+right", "alt+f")),
    FieldAction("line_start", keys=("home", "ctrl+a")),
    FieldAction("line_end", keys=("end", "ctrl+e")),
    FieldAction("backspace", keys=("backspace", "shift+backspace")),
    FieldAction("delete", keys=("delete", "ctrl+d")),
    FieldAction("cut_to_space", keys=("ctrl+w",)),
    FieldAction("cut_word_left", keys=("alt+backspace", "ctrl+backspace")),
    FieldAction("cut_word_right", keys=("alt+d", "ctrl+delete")),
    FieldAction("cut_to_line_start", keys=("ctrl+u",)),
    FieldAction("cut_to_line_end", keys=("ctrl+k",)),
    FieldAction("put_back", keys=("ctrl+y",)),
    FieldAction("undo_typing", keys=("ctrl+_", "ctrl+-", "ctrl+shift+-", "ctrl+shift+_")),
)  # fmt: skip

"""Every command and key, once: for running, completion and help."""

from pi_cli.render.entries import Table
from pi_cli.tui.actions import general, keyboard, models, safety, sessions, tree
from pi_cli.tui.actions.action import AnyAction, CommandAction, FieldAction, KeyAction
from pi_cli.tui.actions.help import command_rows, key_rows
from pi_cli.tui.actions.keyboard import has_list, has_no_list, has_queue_to_edit, is_busy, is_empty
from pi_cli.tui.actions.ui import Ui


async def _list_commands(ui: Ui, argument: str) -> None:
    ui.transcript.add(Table("Commands", command_rows(ACTIONS, ui.session.commands())))


async def _list_keys(ui: Ui, argument: str) -> None:
    ui.transcript.add(Table("Keys", key_rows(ACTIONS)))
    ui.transcript.follow()


ACTIONS: tuple[AnyAction, ...] = (
    KeyAction("send", keyboard.send, "send; while busy, interrupt and steer", keys=("enter",)),
    KeyAction("complete", keyboard.complete, "complete; while busy, queue for later", keys=("tab",)),
    KeyAction("send_later", keyboard.send_later, keys=("alt+enter",)),
    FieldAction("new_line", "new line", keys=("ctrl+j", "shift+enter")),
    KeyAction("close_list", keyboard.close_list, "close a list", keys=("escape",), when=has_list),
    KeyAction("stop", keyboard.stop, "stop", keys=("escape",), when=is_busy),
    KeyAction("back_to_end", keyboard.back_to_end, "twice: the tree", twice="tree", keys=("escape",)),
    KeyAction("interrupt", keyboard.interrupt, "stop, copy, or clear; twice exits",
              in_dialogs=True, keys=("ctrl+c",)),
    KeyAction("edit_queue", keyboard.edit_queue, "take back the queue", keys=("up",), when=has_queue_to_edit),
    KeyAction("unfold_output", keyboard.unfold_output, "unfold output", in_dialogs=True, keys=("ctrl+o",)),
    KeyAction("unfold_thinking", keyboard.unfold_thinking, "unfold thinking",
              in_dialogs=True, keys=("ctrl+t",)),
    KeyAction("next_thinking_level", models.next_level, "next thinking level", keys=("shift+tab",)),
    KeyAction("scroll_up", keyboard.scroll_up, "scroll", keys=("pageup",), when=has_no_list),
    KeyAction("scroll_down", keyboard.scroll_down, "scroll", keys=("pagedown",), when=has_no_list),
    KeyAction("follow", keyboard.follow, keys=("ctrl+end",)),
    KeyAction("detach", keyboard.detach_command, "move the command to the background", keys=("ctrl+b",)),
    KeyAction("edit_elsewhere", keyboard.edit_elsewhere, "write in $EDITOR", keys=("ctrl+g",)),
    KeyAction("suspend", keyboard.suspend, "suspend", in_dialogs=True, keys=("ctrl+z",)),
    KeyAction("leave", keyboard.leave_if_idle, "exit", keys=("ctrl+d",), when=is_empty),

    CommandAction("help", _list_commands, "list the commands"),
    CommandAction("model", models.model, "choose the model", "[NAME]", keys=("ctrl+l",)),
    CommandAction("thinking", models.thinking, "choose how hard it thinks", "[LEVEL]"),
    CommandAction("permissions", safety.permissions, "choose what runs without asking", "[MODE]"),
    CommandAction("new", sessions.new, "start a new session", idle_only=True, aliases=("clear",)),
    CommandAction("resume", sessions.resume, "open an earlier session", "[ID]", idle_only=True),
    CommandAction("tree", tree.tree, "go back to any message", idle_only=True),
    CommandAction("fork", tree.fork, "continue in a copy of this session", idle_only=True),
    CommandAction("undo", safety.undo, "revert the last prompt's changes", idle_only=True),
    CommandAction("redo", safety.redo, "bring back what was undone", idle_only=True),
    CommandAction("diff", safety.diff, "show what this session changed"),
    CommandAction("compact", sessions.compact, "summarise older messages", "[FOCUS]", idle_only=True),
    CommandAction("context", sessions.context, "show what fills the window"),
    CommandAction("session", sessions.describe, "show the file, tokens and cost"),
    CommandAction("name", sessions.name, "name this session", "[NAME]"),
    CommandAction("export", sessions.export, "save as .html or .md", "[PATH]"),
    CommandAction("later", general.later, "send when the agent is done", "TEXT"),
    CommandAction("jobs", general.jobs, "list or stop background commands"),
    CommandAction("search", general.search, "search the transcript", "[TEXT]", keys=("ctrl+f",)),
    CommandAction("history", general.history, "search earlier prompts", keys=("ctrl+r",)),
    CommandAction("copy", general.copy, "copy the last answer"),
    CommandAction("mcp", general.mcp, "show the MCP servers"),
    CommandAction("theme", general.theme, "choose the colours", "[NAME]"),
    CommandAction("login", models.login, "connect a provider or a server", "[PROVIDER]"),
    CommandAction("logout", models.logout, "forget a saved key", "[PROVIDER]"),
    CommandAction("reload", general.reload, "read settings and extensions again", idle_only=True),
    CommandAction("keys", _list_keys, "list the keys", keys=("question_mark",), when=is_empty),
    CommandAction("quit", general.leave, "exit", aliases=("exit",)),

    FieldAction("confirm", keys=("enter",)),
    FieldAction("close", keys=("escape",)),
    FieldAction("find_again", keys=("ctrl+f",)),
    FieldAction("up", "history", keys=("up", "ctrl+p")),
    FieldAction("down", keys=("down", "ctrl+n")),
    FieldAction("page_up", keys=("pageup",)),
    FieldAction("page_down", keys=("pagedown",)),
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
    FieldAction("undo_typing", keys=("ctrl+underscore", "ctrl+minus")),
)  # fmt: skip

"""Going back: within the session's tree, or into a copy of it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from pi_cli.tui.actions.jobs import may_leave
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.actions.undo import confirm_restore, note_restored
from pi_cli.tui.dialogs import Menu
from pi_cli.tui.picker import Item
from pi_core.ai.messages import UserMessage, text_of
from pi_core.config.skills import as_typed
from pi_core.log.entries import Entry, message_of
from pi_core.undo.plan import RestorePlan

DEEPEST_INDENT = 8


def _prompt(entry: Entry) -> str | None:
    message = message_of(entry)
    return as_typed(text_of(message.content)) if isinstance(message, UserMessage) else None


def outline(entries: Iterable[Entry], leaf_id: str | None) -> list[Item[Entry]]:
    """The user's messages, indented where they fork, and the end of each branch."""
    children: defaultdict[str | None, list[Entry]] = defaultdict(list)
    turn_of: dict[str | None, str | None] = {None: None}  # the prompt that each entry belongs to
    ends: dict[str | None, Entry] = {}
    for entry in entries:
        turn = turn_of.get(entry.parent_id)
        if _prompt(entry) is not None:
            children[turn].append(entry)
            turn = entry.id
        turn_of[entry.id] = turn
        if message_of(entry):
            ends[turn] = entry
    items: list[Item[Entry]] = []
    pending: list[tuple[Entry | None, int, bool]] = [(None, 0, False)]
    while pending:
        prompt, depth, is_fork = pending.pop()
        indent, below = "  " * min(depth, DEEPEST_INDENT), children[prompt.id if prompt else None]
        if prompt:
            here = "now" if prompt.id == turn_of.get(leaf_id) else ""
            lead = indent[:-2] + "├ " if is_fork else indent
            items.append(Item(prompt, lead + (_prompt(prompt) or "")[:500], here))
            if not below and not here and ends[prompt.id] is not prompt:
                items.append(Item(ends[prompt.id], f"{indent}└ (the end of this branch)"))
        forks = len(below) > 1
        pending += [(child, depth + 1 if forks else depth, forks) for child in reversed(below)]
    return items


def _place(entry: Entry) -> str | None:
    """Going to a prompt means going to just before it, with its text in the editor."""
    return entry.id if _prompt(entry) is None else entry.parent_id


def _go(ui: Ui, entry: Entry) -> None:
    ui.session.branch(_place(entry))
    if isinstance(message := message_of(entry), UserMessage):
        ui.editor.take_back([message])


async def tree(ui: Ui, argument: str) -> None:
    session = ui.session
    items = outline(session.log.entries.values(), session.log.leaf_id)
    if not items:
        return ui.dock.flash("There are no messages yet")
    current = next((item.value for item in items if item.detail), items[-1].value)
    if entry := await ui.dock.ask(Menu("Tree", items, current, "enter goes back there · esc closes")):
        with ui.tasks.hold_keys():
            plan = await session.plan_branch(_place(entry))
        agreed: RestorePlan | Literal[False] | None = False
        if plan and (plan.files or plan.git or plan.conflicts):
            choices = "Yes, restore the files", "No, only go back in the conversation"
            agreed = await confirm_restore(ui, plan, "Restore the files too?", *choices)
        if agreed:
            with ui.tasks.hold_keys():
                await session.undo(agreed)
            _go(ui, entry)
            note_restored(ui, agreed)
        elif agreed is not None:
            _go(ui, entry)
    return None


async def fork(ui: Ui, argument: str) -> None:
    log = ui.session.log
    branch = log.branch()
    prompts = [Item(entry, text[:500]) for entry in branch if (text := _prompt(entry)) is not None]
    if not prompts:
        return ui.dock.flash("There are no messages yet")
    items = [*prompts, Item(branch[-1], "(here, with everything so far)")]
    entry = await ui.dock.ask(Menu("Fork from", items, branch[-1]))
    if entry and await may_leave(ui):
        await ui.session.fork()
        _go(ui, entry)
        ui.dock.flash(f"Forked as {ui.session.id[:8]}")
    return None

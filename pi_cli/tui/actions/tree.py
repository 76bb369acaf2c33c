"""Going back: within the session's tree, or into a copy of it."""

from collections.abc import Iterable
from typing import Literal

from pi_cli.tui.actions.jobs import may_leave
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.actions.undo import confirm_restore, note_restored
from pi_cli.tui.dialogs import Menu
from pi_cli.tui.picker import Item
from pi_cli.tui.tree_captions import is_in_view
from pi_cli.tui.tree_dialog import TreeDialog
from pi_core.ai.messages import ToolResultMessage, UserMessage, text_of
from pi_core.config.skills import as_typed
from pi_core.log.entries import Entry, message_of
from pi_core.undo.plan import RestorePlan


def _prompt(entry: Entry) -> str | None:
    message = message_of(entry)
    return as_typed(text_of(message.content)) if isinstance(message, UserMessage) else None


def _has_later_calls(entries: Iterable[Entry], place: str | None) -> bool:
    """Whether tools ran after `place` for the same prompt."""
    after = {place}
    for entry in entries:
        if entry.parent_id in after and _prompt(entry) is None:
            if isinstance(message_of(entry), ToolResultMessage):
                return True
            after.add(entry.id)
    return False


def _place(entry: Entry) -> str | None:
    """Going to a prompt means going to just before it, with its text in the editor."""
    return entry.id if _prompt(entry) is None else entry.parent_id


def _go(ui: Ui, entry: Entry) -> None:
    ui.session.branch(_place(entry))
    if isinstance(message := message_of(entry), UserMessage):
        ui.editor.take_back([message])


async def tree(ui: Ui, argument: str) -> None:
    session = ui.session
    if not any(is_in_view(entry, "default") for entry in session.log.entries.values()):
        return ui.dock.flash("There are no messages yet")
    view = session.state.settings.tree_filter_mode
    dialog = TreeDialog(session.log, session.describe_call, view, session.set_label)
    dialog.paste(argument)
    if (entry := await ui.dock.ask(dialog)) is None:
        return None
    latest = next((each for each in reversed(session.log.branch()) if is_in_view(each, "default")), None)
    if entry is latest and _prompt(entry) is None:  # a move would lose what followed, such as context edits
        return ui.dock.flash("You are there already")
    return await _go_with_files(ui, entry)


async def _go_with_files(ui: Ui, entry: Entry) -> None:
    session = ui.session
    with ui.tasks.hold_keys():
        plan = await session.plan_branch(_place(entry))
    agreed: RestorePlan | Literal[False] | None = False
    if plan and (plan.files or plan.git or plan.conflicts):
        choices = "Yes, restore the files", "No, only go back in the conversation"
        agreed = await confirm_restore(ui, plan, "Restore the files too?", *choices)
    if agreed is None:
        return
    if agreed:
        with ui.tasks.hold_keys():
            await session.undo(agreed)
    _go(ui, entry)
    if agreed:
        note_restored(ui, agreed)
    if _prompt(entry) is None and _has_later_calls(session.log.entries.values(), entry.id):
        ui.transcript.note("Files go back by whole prompts, so what this prompt changed later is not undone.")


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

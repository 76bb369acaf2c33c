"""The view of changes, and a sub-agent's review of them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pi_cli.render.plain import counted, one_line
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.actions.undo import paths_in
from pi_cli.tui.dialogs import Question
from pi_cli.tui.picker import Item
from pi_core.errors import UsageError
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_core.undo.change_set import ChangeSet, DiffScope

SCOPES: dict[DiffScope, str] = {
    "prompt": "The last prompt",
    "session": "This session",
    "tree": "The working tree",
    "branch": "The branch against its base",
}
STEP_CHARACTERS = 40


def _split(argument: str) -> tuple[DiffScope | None, str, str]:
    """The scope, a branch's base, and the rest."""
    word, _, rest = argument.partition(" ")
    scope = next((each for each in SCOPES if each == word), None)
    if scope == "branch":
        base, _, rest = rest.strip().partition(" ")
        return scope, "" if base == "--" else base, rest.strip()
    return scope, "", rest.strip() if scope else argument


async def _usual_changes(ui: Ui, paths: Sequence[str]) -> tuple[DiffScope, ChangeSet]:
    """The session's, or else what is not yet committed."""
    own = await ui.session.review.changes("session", paths)
    with suppress(UsageError):  # there is no repository
        if not own.files and (uncommitted := await ui.session.review.changes("tree", paths)).files:
            return "tree", uncommitted
    return "session", own


async def diff(ui: Ui, argument: str) -> None:
    with importing("pi_cli.tui.diff_view.browser"):
        from pi_cli.tui.diff_view.browser import DiffBrowser

    scope, base, rest = _split(argument)
    paths = paths_in(ui, rest)
    with ui.tasks.hold_keys():
        if scope:
            changes = await ui.session.review.changes(scope, paths, base)
        else:
            scope, changes = await _usual_changes(ui, paths)
    browser = DiffBrowser(ui.session, ui.dock, ui.tasks, paths, base)
    try:
        sends = await browser.browse(scope, changes)
    finally:
        for what in browser.reverted:  # or the last receipt would seem to hold still
            ui.transcript.note(f"You reverted {what}.")
        if browser.comments:  # those that are not sent stay in the draft
            ui.editor.restore(browser.comments_prompt())
    if sends:
        await ui.submit(later=True)


async def review(ui: Ui, argument: str) -> None:
    scope, base, focus = _split(argument)
    if scope is None:
        choices = [Item(each, label) for each, label in SCOPES.items()]
        if (scope := await ui.dock.ask(Question("Review what?", choices, current="session"))) is None:
            return None
    with ui.tasks.hold_keys():
        changes = await ui.session.review.changes(scope, base=base)
    if not changes.files:
        return ui.dock.flash(f"No changes to review: {changes.title}")

    phase = f"Reviewing {counted(len(changes.files), 'file')}"

    def show_step(step: str) -> None:
        if activity := ui.dock.status.activity:
            activity.enter(f"{phase} · {one_line(step)[:STEP_CHARACTERS]}")

    ui.transcript.follow()
    return ui.run(ui.session.review.find_faults(changes, focus, show_step), phase)

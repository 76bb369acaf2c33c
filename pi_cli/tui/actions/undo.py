"""Undo and redo."""

import os
import shlex
from collections.abc import Awaitable, Callable
from typing import Literal

from pi_cli.render.diff import diff_lines
from pi_cli.render.plain import abridged, counted, one_line, reveal
from pi_cli.render.rows import Line
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Checklist, Question
from pi_cli.tui.lines import wrapped
from pi_cli.tui.picker import Item
from pi_core.undo.plan import RestorePlan

GIT = ""  # stands for git's state among the paths


async def confirm_restore(
    ui: Ui, plan: RestorePlan, title: str, yes: str, no: str
) -> RestorePlan | Literal[False] | None:
    """Preview `plan`, and return as much of it as the user wants. `None` is Esc."""
    theme = ui.dock.theme

    def body(width: int) -> list[Line]:
        files = [f"git: {phrase}" for phrase in plan.git] + [
            f"{each.action} {each.path}" for each in plan.files
        ]
        notes = [*plan.notes, *(f"{path} has changed since, and is left alone" for path in plan.conflicts)]
        rows = [row for note in abridged(notes) for row in wrapped(reveal(note), width, theme.warning)]
        listing = wrapped(reveal("\n".join(abridged(files))), width) if files else []
        return rows + listing + diff_lines(plan.diff, width, theme)

    choices = [Item("yes", yes), Item("no", no)]
    if plan.conflicts or len(plan.files) + bool(plan.git) > 1:
        choices.append(Item("choose", "Choose files…"))
    while (answer := await ui.dock.ask(Question(title, choices, body))) == "choose":
        if chosen := await ui.dock.ask(_checklist(title, plan)):
            with ui.tasks.hold_keys():
                return await ui.session.narrow_plan(
                    plan, [path for path in chosen if path != GIT], GIT in chosen
                )
    return None if answer is None else answer == "yes" and plan


def _checklist(title: str, plan: RestorePlan) -> Checklist[str]:
    ticked = [Item(GIT, "git", reveal("; ".join(plan.git)))] if plan.git else []
    ticked += [
        Item(each.path, reveal(each.path), each.action)
        for each in plan.files
        if each.path not in plan.conflicts
    ]
    others = [Item(path, reveal(path), "changed since; /undo gets it back") for path in plan.conflicts]
    return Checklist(title, ticked + others, {item.value for item in ticked})


def note_restored(ui: Ui, plan: RestorePlan) -> None:
    git = f" Git: {'; '.join(plan.git)}." if plan.git else ""
    left = f" Left {counted(len(plan.conflicts), 'file')} alone." if plan.conflicts else ""
    ui.transcript.note(f"Restored {counted(len(plan.files), 'file')}.{left}{git}")


def paths_in(ui: Ui, argument: str) -> list[str]:
    """Several, perhaps quoted or with `@`; or one with spaces in it."""
    if not argument or os.path.lexists(ui.session.cwd / argument):
        return [argument] if argument else []
    try:
        return [word.removeprefix("@") for word in shlex.split(argument)]
    except ValueError:
        return [argument]


async def _restore(
    ui: Ui,
    verb: str,
    argument: str,
    make_plan: Callable[[list[str]], Awaitable[RestorePlan | None]],
    carry_out: Callable[[RestorePlan], Awaitable[object]],
) -> None:
    with ui.tasks.hold_keys():
        plan = await make_plan(paths_in(ui, argument))
    if plan is None:
        ui.dock.flash(f"There is nothing to {verb.lower()}" + f" in {one_line(argument)}" * bool(argument))
    elif agreed := await confirm_restore(ui, plan, f"{verb} “{one_line(plan.prompt)[:40]}”?", "Yes", "No"):
        with ui.tasks.hold_keys():
            await carry_out(agreed)
        note_restored(ui, agreed)


async def undo(ui: Ui, argument: str) -> None:
    await _restore(ui, "Undo", argument, ui.session.plan_undo, ui.session.undo)


async def redo(ui: Ui, argument: str) -> None:
    await _restore(ui, "Redo", argument, ui.session.plan_redo, ui.session.redo)

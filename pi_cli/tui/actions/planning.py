"""Plan mode: entering and leaving it, and what becomes of a finished plan."""

import re
from typing import Literal

from msgspec import Struct

from pi_cli.render.activity import WAITING
from pi_cli.tui.actions import keyboard
from pi_cli.tui.actions.jobs import may_leave
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Question
from pi_cli.tui.field_keys import FieldKey
from pi_cli.tui.picker import Item
from pi_core.agent.messages import CustomMessage
from pi_core.ai.messages import AssistantMessage, text_of
from pi_core.config.modes import MODES, Mode

NextStep = Literal["here", "fresh", "edit", "keep"]
EDITED_PLAN = "plan"  # the kind of note that holds the user's version
EDITED_LEAD = "The plan was edited, and now reads:\n\n"

_CODE_BLOCK = re.compile(r"(?ms)^ *```.*?^ *```")
_HEADING = re.compile(r"(?im)^(#{1,6} +|\*\*)(\w+ ){0,2}plan\b|^plan:")
_STEP = re.compile(r"(?im)^(#{1,6} +|\*\*)?(step )?\d+[.):]\D.*$")


class ProposedPlan(Struct, frozen=True):
    text: str
    is_edited: bool = False


class PlanQuestion(Question[NextStep]):
    """The plan stands in the transcript, so the paging keys scroll that."""

    def __init__(self, ui: Ui) -> None:
        choices: list[Item[NextStep]] = [
            Item("here", "Carry it out", f"in {ui.session.state.working_mode} mode"),
            Item("fresh", "Carry it out in a fresh context", "with only the plan"),
            Item("edit", "Edit it first", "in $EDITOR"),
            Item("keep", "Keep planning"),
        ]
        escape = "{page_up} scrolls · {close} keeps planning"
        super().__init__("The plan is ready", choices, escape=escape, unasked=True)
        self._ui = ui

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "page_up":
            keyboard.scroll_up(self._ui)
        elif action == "page_down":
            keyboard.scroll_down(self._ui)
        else:
            super().press(action, character)


def is_plan(answer: str) -> bool:
    """The model is asked for a heading. Numbered steps count too, unless they are questions."""
    prose = _CODE_BLOCK.sub("", answer)
    steps = [step for step in _STEP.finditer(prose) if "?" not in step[0]]
    return bool(_HEADING.search(prose)) or len(steps) >= 2


async def plan(ui: Ui, task: str) -> None:
    if task.lower() == "off":
        _leave(ui, ui.session.state.working_mode)
    elif task:
        _enter(ui)
        await ui.send_argument(task)
    elif ui.session.state.mode != "plan":
        _enter(ui)
    elif not ui.busy and (latest := _latest_plan(ui)):
        await _decide(ui, latest)
    else:
        ui.transcript.note("There is no plan yet. Say what you want planned, or leave with /plan off.")


def toggle(ui: Ui) -> None:
    state = ui.session.state
    if state.mode == "plan":
        _leave(ui, state.working_mode)
    else:
        _enter(ui)


async def offer_plan(ui: Ui, answer: str) -> None:
    """After a run that ended with `answer`."""
    if ui.session.state.mode == "plan" and not ui.busy and is_plan(answer):
        await _decide(ui, ProposedPlan(answer))


def _enter(ui: Ui) -> None:
    state = ui.session.state
    if state.mode != "plan":
        ui.session.set_mode("plan")
        ui.transcript.follow()
        ui.transcript.note("Plan mode: pi looks, asks and plans, and changes nothing. /plan off leaves it.")
        if any(job.running for job in state.jobs):
            ui.transcript.note("Running jobs can still change files. /jobs stops them.", "warning")


def _leave(ui: Ui, mode: Mode) -> None:
    ui.session.set_mode(mode)
    ui.transcript.follow()
    ui.transcript.note(f"Plan mode is off. Permissions: {mode} ({MODES[mode]}).")


def _send(ui: Ui, text: str) -> None:
    ui.transcript.follow()
    if ui.session.busy:
        ui.session.steer(text)
    else:
        ui.run(ui.session.prompt(text, intercept=False), WAITING)


def _latest_plan(ui: Ui) -> ProposedPlan | None:
    """The last answer, whatever its form, or the user's version of it."""
    for message in reversed(ui.session.messages()):
        if isinstance(message, CustomMessage) and message.custom_type == EDITED_PLAN:
            return ProposedPlan(text_of(message.content).removeprefix(EDITED_LEAD), is_edited=True)
        if isinstance(message, AssistantMessage):
            return ProposedPlan(message.text) if message.stop_reason == "stop" and message.text else None
    return None


async def _decide(ui: Ui, proposed: ProposedPlan) -> None:
    if isinstance(ui.dock.dialog, PlanQuestion):  # about a plan that this one replaces
        ui.dock.dialog.close()
    while (step := await ui.dock.ask(PlanQuestion(ui))) == "edit":
        proposed = await _edit(ui, proposed)
    session, mode = ui.session, ui.session.state.working_mode
    if step == "here":
        _leave(ui, mode)
        _send(ui, f"Carry out the {'edited ' if proposed.is_edited else ''}plan.")
    elif step == "fresh" and await may_leave(ui):
        await session.reopen(parent=session.log.path)
        _leave(ui, mode)
        _send(ui, f"Carry out this plan.\n\n{proposed.text}")
    else:
        ui.dock.flash("Say what to change. /plan asks again")


async def _edit(ui: Ui, proposed: ProposedPlan) -> ProposedPlan:
    """The user's version joins the conversation at once, so it is kept whatever they choose next."""
    text = (await ui.terminal.edit_text(proposed.text) or "").strip()
    if text in ("", proposed.text.strip()):
        ui.transcript.note("The plan is as it was.")
        return proposed
    ui.session.add_note(EDITED_PLAN, EDITED_LEAD + text, display=True)
    ui.transcript.follow()
    return ProposedPlan(text, is_edited=True)

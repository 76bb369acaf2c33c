"""Work that goes on beside the conversation: following it, steering past it, and leaving it."""

import asyncio

from pi_cli.render.activity import TICK_SECONDS
from pi_cli.render.plain import counted, one_line
from pi_cli.render.rows import Line
from pi_cli.render.timeline import Timeline
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu, Question
from pi_cli.tui.lines import wrapped
from pi_cli.tui.picker import Item
from pi_cli.tui.work_views import FollowingView, JobView, SubagentView, job_state
from pi_core.errors import UsageError
from pi_core.session.state import JobStatus, SubagentStatus

LABEL_CHARACTERS = 200


async def jobs(ui: Ui, number: str) -> None:
    state = ui.session.state
    if number:
        if not (job := next((job for job in state.jobs if str(job.id) == number), None)):
            raise UsageError(f"There is no job {number}. /jobs lists them.")
        return await _follow_job(ui, job.id)
    items: list[Item[JobStatus | SubagentStatus]] = [
        *(Item(job, _label(job), job_state(job)) for job in reversed(state.jobs)),
        *(
            Item(task, f"Task {task.prompt[:LABEL_CHARACTERS]}", task.state)
            for task in state.subagents()[::-1]
        ),
    ]
    if not items:
        return ui.dock.flash(ui.dock.keys.fill("No background jobs · {detach} makes one"))
    items.sort(key=lambda item: not item.value.running)
    match await ui.dock.ask(Menu("Jobs", items, hint="{confirm} opens · {close} closes")):
        case JobStatus(id=job_id):
            await _follow_job(ui, job_id)
        case SubagentStatus() as subagent:
            await _follow_subagent(ui, subagent)
    return None


def _label(job: JobStatus) -> str:
    return one_line(f"{job.id} $ {job.command[:LABEL_CHARACTERS]}")


async def _follow_job(ui: Ui, job_id: int) -> None:
    latest: JobStatus

    def look() -> JobStatus:
        nonlocal latest
        for job in ui.session.state.jobs:  # a further try discards jobs, and the view keeps what it had
            if job.id == job_id:
                latest = job
        return latest

    if any(job.id == job_id for job in ui.session.state.jobs) and await _show(
        ui, JobView(look, ui.dock.theme)
    ):
        await ui.session.stop_job(job_id)


async def _follow_subagent(ui: Ui, subagent: SubagentStatus) -> None:
    timeline = Timeline(ui.session.describe_call)
    stop_following = subagent.follow(timeline.handle)
    try:
        await _show(ui, SubagentView(subagent, timeline, ui.dock.theme))
    finally:
        stop_following()


async def _show(ui: Ui, view: FollowingView) -> bool | None:
    async def keep_fresh() -> None:
        while view.catch_up():
            ui.dock.update()
            await asyncio.sleep(TICK_SECONDS)
        ui.dock.update()

    refreshing = asyncio.create_task(keep_fresh())
    try:
        return await ui.dock.ask(view)
    finally:
        refreshing.cancel()


async def detach_command(ui: Ui) -> None:
    """A message that is being written goes too, and so steers without killing the command."""
    if not ui.session.detach_commands():
        return ui.dock.flash("No command is running")
    if is_message(ui.editor.draft.text):
        await ui.submit()
    return ui.dock.flash("Moved to the background")


def is_message(draft: str) -> bool:
    return bool(draft.strip()) and not draft.startswith(("/", "!"))


async def may_leave(ui: Ui, exits: bool = False) -> bool:
    """Background jobs end with their session, so the user is asked first."""
    running = [job for job in ui.session.state.jobs if job.running]
    if not running:
        return True

    def body(width: int) -> list[Line]:
        return wrapped("\n".join(f"{_label(job)} · {job_state(job)}" for job in running), width)

    them = "it" if len(running) == 1 else "them"
    choices = [Item(True, f"Stop {them} and {'exit' if exits else 'go on'}"), Item(False, "Stay")]
    title = f"Leaving stops {counted(len(running), 'job')}"
    return bool(await ui.dock.ask(Question(title, choices, body, "{close} stays", quits=exits)))


async def leave(ui: Ui, argument: str = "") -> None:
    if await may_leave(ui, exits=True):
        ui.terminal.leave()

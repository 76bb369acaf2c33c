"""Undo and redo as a session does them: off the event loop, alone, and with word to the model."""

import asyncio
from collections.abc import Callable

from pi_core.errors import UsageError
from pi_core.events import FilesRestored
from pi_core.session.parts import SessionParts
from pi_core.session.runner import Runner
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.plan import Direction, RestorePlan


async def plan(parts: SessionParts, make_plan: Callable[[], RestorePlan | None]) -> RestorePlan | None:
    await asyncio.to_thread(parts.guard.flush_changes)
    return await asyncio.to_thread(make_plan)


async def carry_out(
    parts: SessionParts,
    runner: Runner,
    checkpoints: Checkpoints,
    plan: RestorePlan | None,
    direction: Direction,
) -> RestorePlan | None:
    if not plan:
        return plan
    if plan.direction != direction:
        raise UsageError(f"That plan is for {plan.direction}(), not {direction}().")

    async def apply() -> None:
        await asyncio.to_thread(checkpoints.apply, plan)
        if (plan.files or plan.git) and parts.conversation.last_prompt:
            runner.add_note("undo", plan.note_for_model(), display=False)
        parts.bus.emit(FilesRestored([change.path for change in plan.files]))

    await runner.do_alone(apply)
    return plan

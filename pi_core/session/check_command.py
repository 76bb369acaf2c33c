"""The user's check: which command it is, when it is due, and how it runs."""

import time
from functools import partial

from pi_core.agent.events import ToolEnd, ToolStart
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import ToolResult
from pi_core.log.entries import new_entry_id
from pi_core.session.parts import SessionParts
from pi_core.tools.bash import BashArgs
from pi_core.turn_hooks.check import Check


def check_for(parts: SessionParts, aborted: Interrupt) -> Check | None:
    """The option's check follows every answer. The setting's spares those that changed nothing."""
    given = parts.options.check
    command = ((parts.setup.settings.check or "") if given is None else given).strip()
    if parts.is_subagent or not command:
        return None

    def is_due() -> bool:
        if parts.guard.mode == "plan":  # the model could fix nothing
            return False
        return given is not None or parts.guard.ledger.has_unchecked_changes

    return Check(
        parts.guard.mask(command), partial(_run_check, parts, command, aborted), is_due, parts.record
    )


async def _run_check(parts: SessionParts, command: str, aborted: Interrupt) -> ToolResult:
    shell, emit = parts.tools.built_in.shell, parts.bus.emit
    call_id, shown = f"check-{new_entry_id()}", {"command": parts.guard.mask(command)}
    context = parts.shell_context(call_id, shown, aborted)
    emit(ToolStart(call_id, shell.name, shown, is_check=True))
    began = time.monotonic()
    try:
        args = BashArgs(command, parts.setup.settings.check_timeout)
        result = await parts.guard.run(shell, args, context, is_check=True)
    except Interrupted:
        result = ToolResult.stopped("Stopped before it began.")
    emit(ToolEnd(call_id, shell.name, result, result.is_error, round((time.monotonic() - began) * 1000)))
    return result

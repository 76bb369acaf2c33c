"""A command that the user runs with `!`. It is theirs, so it is neither judged nor sandboxed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pi_core.agent.events import ToolEnd, ToolStart, ToolUpdate
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import ShellMessage
from pi_core.agent.tool import MAX_OUTPUT_BYTES, ToolContext, ToolError, ToolResult
from pi_core.ai.unicode import scrub
from pi_core.log.entries import new_entry_id
from pi_core.system.signals import exit_status_after
from pi_core.turn_hooks.compaction.budget import result_bytes

if TYPE_CHECKING:
    from pi_core.session.session import Session

TIME_LIMIT = 24 * 3600  # seconds; the user is there to stop it


async def run_user_command(session: Session, command: str, hidden: bool, aborted: Interrupt) -> None:
    """Its output waits in the queue, so that it never lands between a call and its result."""
    bash, call_id, args = session.toolbox.tools["bash"], f"shell-{new_entry_id()}", {"command": command}
    context = ToolContext(
        cwd=session.cwd,
        call_id=call_id,
        interrupt=aborted,
        mask=session.guard.mask,
        update=lambda partial: session.emit(ToolUpdate(call_id, "bash", args, partial)),
        max_bytes=result_bytes(session.model.context_window) if session.model else MAX_OUTPUT_BYTES,
    )
    session.emit(ToolStart(call_id, "bash", args))
    try:
        result = await bash.execute(bash.parse({**args, "timeout": TIME_LIMIT}), context)
    except (ToolError, OSError) as error:
        result = ToolResult.of(str(error), is_error=True)
    session.emit(ToolEnd(call_id, "bash", result, result.is_error))
    details = result.details or {}
    killer = details.get("signal")
    message = ShellMessage(
        session.guard.mask(scrub(command)),
        session.guard.mask(result.text),
        cancelled=bool(details.get("stopped")),
        truncated=bool(details.get("truncated")),
        exit_code=exit_status_after(killer) if killer else details.get("exitCode"),  # as a shell counts
        exclude_from_context=hidden,
    )
    session.queue.asides.append(message)

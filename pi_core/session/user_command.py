"""A command that the user runs with `!`. It is theirs, so it is neither judged nor sandboxed."""

from pi_core.agent.events import ToolEnd, ToolStart
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import ShellMessage
from pi_core.agent.result import CommandDetails, ToolResult
from pi_core.agent.tool import ToolError
from pi_core.ai.messages import text_of
from pi_core.ai.unicode import scrub
from pi_core.log.entries import new_entry_id
from pi_core.session.parts import SessionParts
from pi_core.system.signals import exit_status_after
from pi_core.tools.bash import BashArgs
from pi_core.tools.jobs import ByUser, Tee

TIME_LIMIT = 24 * 3600  # seconds; the user is there to stop it


async def run_user_command(
    parts: SessionParts, command: str, hidden: bool, aborted: Interrupt, tee: Tee | None
) -> ShellMessage:
    """If it is `hidden`, the model learns nothing of it."""
    shell, emit, mask = parts.tools.built_in.shell, parts.bus.emit, parts.guard.mask
    call_id, args = new_entry_id(), {"command": command}
    context = parts.shell_context(call_id, args, aborted)
    emit(ToolStart(call_id, shell.name, args, by_user=True))
    await parts.guard.learn_secrets()
    try:
        result = await shell.run(BashArgs(command, TIME_LIMIT), context, ByUser(hidden, tee))
    except (ToolError, OSError) as error:
        result = ToolResult.of(str(error), is_error=True)
    emit(ToolEnd(call_id, shell.name, result, result.is_error))
    details = result.details_as(CommandDetails) or CommandDetails(lines=0)
    status = exit_status_after(details.signal) if details.signal else details.exit_code
    # The message has fields for how the command ended. Other notes have to stay in its text.
    needs_notes = details.truncated or details.job or details.timed_out
    return ShellMessage(
        mask(scrub(command)),
        mask(result.text if needs_notes else text_of(result.content[:1])),
        cancelled=result.halt.stopped,
        truncated=details.truncated,
        exclude_from_context=hidden,
        full_output_path=details.full_output_path,
        job=details.job,
        exit_code=None if result.halt.stopped else status,
    )

"""What the chat says about the ways to speak to an agent that is at work."""

from collections.abc import Sequence

from pi_cli.tui.actions.action import AnyAction
from pi_cli.tui.actions.jobs import is_message
from pi_core.session.state import SessionState


def busy_hints(state: SessionState, actions: Sequence[AnyAction], draft: str) -> tuple[str, str]:
    """That of the empty editor, and that of the rule, which stays in view while a message is typed."""
    interrupts = state.settings.interrupt_mode == "immediate"
    key = next((action.keys[0] for action in actions if action.name == "detach" and action.keys), None)
    if state.runs_command and key:
        enter = "enter stops it" if interrupts else "enter waits for it"
        offer = f"{key} sends, keeps it running" if is_message(draft) else ""
        return f"{key} steers and keeps it running · {enter} · tab queues for later", offer
    enter = "enter interrupts and steers" if interrupts else "enter steers"
    return (
        f"{enter} · {'/jobs follows the task · ' if state.running_subagents else ''}tab queues for later",
        "",
    )

"""What the chat says about the ways to speak to an agent that is at work."""

from pi_cli.render.key_names import KeyNames
from pi_cli.tui.actions.jobs import is_message
from pi_core.session.state import SessionState

_LATER = "{complete} queues for later"


def busy_hints(state: SessionState, keys: KeyNames, draft: str) -> tuple[str, str]:
    """That of the empty editor, and that of the rule, which stays in view while a message is typed."""
    interrupts = state.settings.interrupt_mode == "immediate"
    if state.runs_command and keys.by_action["detach"]:
        send = "{send} stops it" if interrupts else "{send} waits for it"
        offer = "{detach} sends, keeps it running" if is_message(draft) else ""
        return " · ".join(("{detach} steers and keeps it running", send, _LATER)), offer
    send = "{send} interrupts and steers" if interrupts else "{send} steers"
    follow = ["/jobs follows the task"] if state.running_subagents else []
    return " · ".join((send, *follow, _LATER)), ""

"""Sends the model back while the files that it changed hold a TODO. Off with --allow-todos, or Alt-T."""

import re

from pi_core import AssistantMessage, Extension


def setup(pi: Extension) -> None:
    is_on = not pi.flag("allow-todos", "Let the model leave TODO comments.")

    @pi.on_start
    def show_state(reason: str = "") -> None:
        pi.status("no TODOs" if is_on else None)

    @pi.key("alt+t")
    def toggle() -> None:
        """allow or forbid TODO comments"""
        nonlocal is_on
        is_on = not is_on
        show_state()

    @pi.before_settle
    async def check(answer: AssistantMessage) -> str | None:
        added = re.findall(r"(?m)^\+.*\bTODO\b.*", await pi.session.diff()) if is_on else []
        if not added or await pi.confirm("Leave these for later?", "\n".join(added)):
            return None
        return "Finish what these lines put off:\n" + "\n".join(added)

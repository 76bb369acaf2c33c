"""The limit on how long a prompt, or a whole session, may take."""

import time

from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import AssistantMessage
from pi_core.session.options import SessionOptions


class TimeBudget:
    def __init__(self, options: SessionOptions) -> None:
        self._options = options
        self._opened = time.monotonic()

    @property
    def seconds_left(self) -> float | None:
        """For a prompt that begins now."""
        if not (seconds := self._options.max_seconds):
            return None
        return seconds - (time.monotonic() - self._opened) if self._options.shares_limits else seconds

    def failure(self, message: AssistantMessage | None = None) -> Outcome:
        reason = f"Stopped at the limit of {self._options.max_seconds:g} seconds. Raise it to go further."
        return Outcome("failed", message, reason, "max_seconds", "time_limit")

"""What the agent is doing and why it waits, in words: for the chat's rule and `pi run`'s live line."""

import math
import time

import pi_core.events as events
from pi_cli.render.plain import duration, one_line

TICK_SECONDS = 0.125
TOTAL_AFTER_SECONDS = 5  # of earlier phases; then the whole run's clock shows too
WAITING = "Waiting for the model"
_BLOCK_PHASES = {"text_start": "Writing", "thinking_start": "Thinking", "toolcall_start": "Writing"}
_RETRY_CAUSES = {None: "Connection failed", 429: "Rate limited", 503: "Overloaded", 529: "Overloaded"}


class Activity:
    def __init__(self, phase: str = WAITING) -> None:
        self._started = time.monotonic()
        self._phase = ""
        self.enter(phase)

    def enter(self, phase: str) -> None:
        self._cut, self._retry_at = "", 0.0
        self._set_phase(phase)

    def _set_phase(self, phase: str) -> None:
        if phase != self._phase:
            self._phase, self._phase_started = phase, time.monotonic()

    def handle(self, event: events.Event) -> None:
        match event:
            case events.MessageUpdate(update) if update.type in _BLOCK_PHASES:
                self._set_phase(_BLOCK_PHASES[update.type])
            case events.TurnStart() | events.RetryEnd() | events.CompactionEnd():
                self._retry_at = 0
                self._set_phase(WAITING)
            case events.ToolStart():
                self.enter("Running")
            case events.CompactionStart():
                self._set_phase("Compacting")
            case events.RetryStart():
                cause = _RETRY_CAUSES.get(event.status, f"Server error {event.status}")
                self._set_phase(f"{cause} · retry {event.attempt}/{event.max_attempts}")
                self._retry_at = time.monotonic() + event.delay_ms / 1000
            case events.StreamCut():
                names = one_line(", ".join(event.names))
                self._cut = f"Rule {names} fired" if event.cause == "rule" else f"Edit of {names} would fail"

    @property
    def is_setback(self) -> bool:
        return bool(self._retry_at or self._cut)

    @property
    def text(self) -> str:
        now = time.monotonic()
        if now < self._retry_at:
            return f"{self._phase} in {duration(math.ceil(self._retry_at - now))}"
        phase = f"{self._phase} {duration(now - self._phase_started)}"
        is_long = self._phase_started - self._started >= TOTAL_AFTER_SECONDS
        total = f"{duration(now - self._started)} in all" if is_long else ""
        return " · ".join(filter(None, (self._cut, phase, total)))

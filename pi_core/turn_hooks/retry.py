"""Asks again after a failure that may pass, and explains any other."""

import asyncio

from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Outcome, Stop, Verdict
from pi_core.ai.backoff import Backoff
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.model import Model
from pi_core.events import RetryEnd, RetryStart


class Retry(TurnHook):
    """It gives a verdict on every error, so a hook that can mend one must come before it."""

    def __init__(self, backoff: Backoff, bus: EventBus, aborted: Interrupt) -> None:
        self._backoff = backoff
        self._bus = bus
        self._aborted = aborted

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        if error is None:
            self._end_retries(None)
            return None
        backoff = self._backoff
        delay = backoff.next_delay(error)
        if delay is None:
            return Stop(explain(error, turn.model))
        wait_ms = round(delay * 1000)
        self._bus.emit(RetryStart(backoff.retries, backoff.max_retries, wait_ms, str(error), error.status))
        await self._aborted.race(asyncio.sleep(delay))
        return Again()

    async def finish(self, outcome: Outcome) -> None:
        self._end_retries(outcome.error or "Stopped.")

    def _end_retries(self, error: str | None) -> None:
        if self._backoff.retries:
            self._bus.emit(RetryEnd(error is None, self._backoff.retries, error))
            self._backoff.retries = 0


def explain(error: ProviderError, model: Model) -> str:
    match error.kind:
        case "auth":
            fix = f"Check the key for {model.provider}, or set one with `pi login {model.provider}`."
        case "quota":
            fix = f"Add credit or raise the limit at {model.provider}, or choose another model."
        case "overflow":
            fix = "It does not fit the window. Send less, start a new session, or choose a larger model."
        case "transient" if error.retry_after:
            fix = f"The server asks for a wait of {error.retry_after:,.0f} s. Wait, or choose another model."
        case "transient":
            fix = "Check the connection and the server, then try again."
        case "invalid" if error.status is None:  # no server refused it, so the text has its own advice
            return str(error)
        case "invalid":
            fix = f"Check the id and settings of {model.name}; `pi models` lists what can be used."
    return f"{error}\n{fix}"

"""Asks again after a failure that may pass."""

import asyncio

from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Outcome, Verdict
from pi_core.ai.backoff import Backoff
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage
from pi_core.events import RetryEnd, RetryStart


class Retry(TurnHook):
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
            return None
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

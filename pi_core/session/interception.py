"""Extensions' turn before a prompt: their start hooks, commands, keys and input hooks."""

import asyncio
from collections.abc import Awaitable, Callable

from pi_core.agent.interrupt import Interrupt
from pi_core.extensions.hooks import Reason
from pi_core.extensions.loader import Extensions


class Interception:
    """It runs outside the busy period, so that a command can compact, reload or open another session."""

    def __init__(self) -> None:
        self.reason: Reason = "startup"  # why the extensions that are now loaded start
        self._running: set[Interrupt] = set()

    async def run(
        self, extensions: Extensions, work: Callable[[Interrupt], Awaitable[str | None]]
    ) -> str | None:
        self._running.add(interrupt := Interrupt())
        try:
            if starting := extensions.start(self.reason):
                await interrupt.race(asyncio.shield(starting))
            return await work(interrupt)
        finally:
            self._running.discard(interrupt)

    def abort(self) -> None:
        for interrupt in self._running:
            interrupt.set()

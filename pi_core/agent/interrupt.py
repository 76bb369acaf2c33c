"""A request to stop, which any wait can be raced against."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


class Interrupted(Exception):
    """The wait was given up, because the user aborted or steered."""


class Interrupt(asyncio.Event):
    async def race(self, work: Awaitable[T]) -> T:
        """The result of `work`. If the interrupt comes first, cancel it and raise `Interrupted`."""
        task = asyncio.ensure_future(work)
        watch = asyncio.create_task(self.wait())
        watch.add_done_callback(lambda _: task.cancel())
        try:
            return await task
        except asyncio.CancelledError:
            current = asyncio.current_task()
            if self.is_set() and current and not current.cancelling():
                raise Interrupted from None
            raise
        finally:
            watch.cancel()

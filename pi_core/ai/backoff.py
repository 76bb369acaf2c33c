"""Whether a failed request is tried again, and after how long."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import Struct

from pi_core.ai.errors import ProviderError

T = TypeVar("T")
BASE_DELAY = 2.0
MAX_DELAY = 60.0


class Backoff(Struct):
    """Counts the retries of one request. Delays are in seconds."""

    max_retries: int
    base_delay: float = BASE_DELAY
    max_delay: float = MAX_DELAY
    retries: int = 0

    def next_delay(self, error: ProviderError) -> float | None:
        """The wait before one more retry, or `None` if there are no more or waiting is no cure."""
        asked = error.retry_after or 0
        if self.retries >= self.max_retries or error.kind != "transient" or asked > self.max_delay:
            return None
        delay = min(self.base_delay * 2.0 ** min(self.retries, 32), self.max_delay)
        self.retries += 1
        return max(asked, delay * random.uniform(0.75, 1))

    async def run(
        self,
        attempt: Callable[[], Awaitable[T]],
        may_repeat: Callable[[], bool] = lambda: True,
        on_wait: Callable[[ProviderError, float], None] = lambda error, delay: None,
    ) -> T:
        """The result of the first attempt that succeeds. Raises the last one's `ProviderError`."""
        while True:
            try:
                return await attempt()
            except ProviderError as error:
                if not may_repeat() or (delay := self.next_delay(error)) is None:
                    raise
                on_wait(error, delay)
            await asyncio.sleep(delay)

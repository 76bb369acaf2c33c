"""How long to wait before another try."""

import random

from pi_core.ai.errors import ProviderError

BASE_DELAY = 2.0
MAX_DELAY = 60.0


def retry_delay(
    error: ProviderError, attempt: int, base: float = BASE_DELAY, longest: float = MAX_DELAY
) -> float | None:
    """Seconds before retry number `attempt` (from 1), or `None` if waiting is no cure."""
    asked = error.retry_after or 0
    if error.kind != "transient" or asked > longest:
        return None
    backoff = min(base * 2.0 ** min(attempt - 1, 32), longest)
    return max(asked, backoff * random.uniform(0.75, 1))

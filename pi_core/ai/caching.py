"""What a provider's prompt cache costs, and how long it lasts."""

from msgspec import Struct

from pi_core.ai.messages import AssistantMessage, now_ms
from pi_core.ai.model import Model

TYPICAL_READ, TYPICAL_WRITE = 0.1, 1.25  # as multiples of the input price
_MINUTE = 60_000


class CachePrices(Struct):
    """For a million tokens of a request."""

    read: float
    write: float

    @property
    def miss(self) -> float:
        """What it costs extra to write tokens that could have been read."""
        return max(self.write - self.read, 0)


def cache_prices(model: Model) -> CachePrices:
    """In dollars. A model that is free or has no known price gets typical ratios, which hold for time too."""
    price = model.price
    if price is None or not price.input:
        return CachePrices(TYPICAL_READ, TYPICAL_WRITE)
    write = 2 * price.input if model.long_cache and _is_claudes(model) else price.cache_write
    return CachePrices(price.cache_read or TYPICAL_READ * price.input, max(write, price.input))


def is_cache_cold(model: Model, last_reply: AssistantMessage) -> bool:
    """Only Claude's lifetime is exact. For the others this errs on the long side."""
    usual, long = (5, 60) if _is_claudes(model) else (60, 24 * 60)
    minutes = long if model.long_cache else usual
    is_same_model = (last_reply.provider, last_reply.model) == (model.provider, model.id)
    return not is_same_model or now_ms() - last_reply.timestamp > minutes * _MINUTE


def _is_claudes(model: Model) -> bool:
    return model.api == "anthropic-messages" or model.compat.cache_control_format == "anthropic"

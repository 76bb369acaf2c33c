"""A model that can be called: where it is, what it takes and what it costs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct, field

from pi_core.ai.messages import Cost, Record, Usage

if TYPE_CHECKING:
    from pi_core.ai.reply import Reply
    from pi_core.ai.request import Request

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
Adapter = Callable[["Request", "Reply"], Awaitable[None]]


class Price(Record):
    """US dollars per million tokens."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0

    def of(self, usage: Usage) -> Cost:
        parts = (
            usage.input * self.input / 1e6,
            usage.output * self.output / 1e6,
            usage.cache_read * self.cache_read / 1e6,
            usage.cache_write * self.cache_write / 1e6,
        )
        return Cost(*parts, total=sum(parts))


class Model(Struct):
    provider: str
    id: str
    api: str
    base_url: str = ""
    context_window: int = 128_000
    max_tokens: int = 16_384
    takes_images: bool = False
    thinking_levels: dict[ThinkingLevel, str] = field(default_factory=dict)  # each with the API's word
    price: Price | None = None  # None is unknown, not free
    adapter: Adapter | None = None  # serves the model in place of the built-in adapter for `api`

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def nearest_level(self, wanted: ThinkingLevel) -> ThinkingLevel:
        """The offered level closest to `wanted`; of two equally close, the higher."""
        rank = THINKING_LEVELS.index
        return min(
            self.thinking_levels,
            key=lambda level: (abs(rank(level) - rank(wanted)), -rank(level)),
            default="off",
        )

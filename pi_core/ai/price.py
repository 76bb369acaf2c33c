"""What a model's tokens cost."""

from typing import Annotated

from msgspec import Meta, field

from pi_core.ai.messages import Cost, Record, Usage, now_ms

Rate = Annotated[float, Meta(ge=0, le=1e6)]


class Rates(Record):
    """US dollars per million tokens."""

    input: Rate = 0
    output: Rate = 0
    cache_read: Rate = 0
    cache_write: Rate = 0


class Tier(Rates):
    """Rates for the whole of a request that is long, or that falls in a busy part of the day."""

    input_tokens_above: int = 0
    utc_hours: tuple[float, float] | None = None

    def applies(self, usage: Usage, hour: float) -> bool:
        start, end = self.utc_hours or (0, 24)
        in_time = start <= hour < end if start < end else not end <= hour < start
        return in_time and usage.prompt_tokens > self.input_tokens_above


class Price(Rates):
    tiers: list[Tier] = field(default_factory=list)

    def of(self, usage: Usage, at_ms: int | None = None) -> Cost:
        hour = (now_ms() if at_ms is None else at_ms) / 3_600_000 % 24
        tiers = [tier for tier in reversed(self.tiers) if tier.applies(usage, hour)]
        rates: Rates = max(tiers, key=lambda tier: tier.input_tokens_above) if tiers else self
        brief_writes = usage.cache_write - usage.cache_write_1h
        parts = (
            usage.input * rates.input / 1e6,
            usage.output * rates.output / 1e6,
            usage.cache_read * rates.cache_read / 1e6,
            (brief_writes * rates.cache_write + usage.cache_write_1h * 2 * rates.input) / 1e6,
        )
        return Cost(*parts, total=sum(parts))

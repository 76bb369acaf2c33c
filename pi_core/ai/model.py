"""A model that can be called: where it is, what it takes and what it costs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from pi_core.ai.messages import Cost, Json, Record, Usage, now_ms

if TYPE_CHECKING:
    from pi_core.ai.reply import Reply
    from pi_core.ai.request import Request

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)
APIS = ("anthropic-messages", "openai-responses", "openai-completions", "google-generative-ai")
Adapter = Callable[["Request", "Reply"], Awaitable[None]]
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


class Compat(Record):
    """How a host differs from the plainest form of its API. docs/models.md explains each flag."""

    supports_developer_role: bool = False
    supports_mid_convo_system_messages: bool = False
    supports_long_cache_retention: bool = False
    supports_explicit_prompt_cache_mode: bool = False
    prompt_cache_key_mode: str = "auto"
    cache_control_format: str = ""
    send_session_affinity_headers: bool = False
    session_affinity_format: str = "openai"
    # Anthropic Messages
    supports_eager_tool_input_streaming: bool = True
    supports_thinking_binding: bool = False
    force_adaptive_thinking: bool = False
    # Responses
    supports_max_output_tokens: bool = True
    # Chat Completions
    max_tokens_field: str = "max_tokens"
    thinking_format: str = "openai"
    chat_template_kwargs: Json | None = None
    supports_reasoning_effort: bool = True
    supports_reasoning_replay: bool = True
    supports_usage_in_streaming: bool = True
    supports_finish_reason: bool = True
    requires_tool_result_name: bool = False
    requires_assistant_after_tool_result: bool = False
    requires_reasoning_content_on_assistant_messages: bool = False
    requires_short_call_ids: bool = False
    open_router_routing: Json | None = None
    # Gemini
    requires_tool_call_id: bool = True


class Credentials(Struct):
    key: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return "Credentials(...)"


class Model(Struct):
    provider: str
    id: str
    api: str
    base_url: str = ""
    context_window: int = 128_000
    max_tokens: int = 16_384
    takes_images: bool = False
    # Each level with the API's word for it: an effort, a budget in digits, or "" to send nothing.
    thinking_levels: dict[ThinkingLevel, str] = field(default_factory=dict)
    price: Price | None = None  # None is unknown, not free
    adapter: Adapter | None = None  # serves the model in place of the built-in adapter for `api`
    provider_name: str = ""
    compat: Compat = field(default_factory=Compat)
    sampling: Json = field(default_factory=dict)  # more fields for the body of OpenAI's APIs
    long_cache: bool = False  # ask the provider to keep its prompt cache for longer
    credentials: Callable[[], Awaitable[Credentials]] | None = None  # asked before each request

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def nearest_level(self, wanted: ThinkingLevel) -> ThinkingLevel:
        """The offered level closest to `wanted`; of two equally close, the higher."""
        rank = THINKING_LEVELS.index
        highest_first = sorted(self.thinking_levels, key=rank, reverse=True)
        return min(highest_first, key=lambda level: abs(rank(level) - rank(wanted)), default="off")

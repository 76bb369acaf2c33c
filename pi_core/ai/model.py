"""A model that can be called, and one request to it."""

from collections.abc import Awaitable, Callable

from msgspec import Struct, field

from pi_core.ai.compat import Compat
from pi_core.ai.endpoint import Endpoint
from pi_core.ai.messages import Json
from pi_core.ai.options import THINKING_LEVELS, Context, Options, ThinkingLevel
from pi_core.ai.price import Price
from pi_core.ai.reply import Reply

APIS = ("anthropic-messages", "openai-responses", "openai-completions", "google-generative-ai")
ANTHROPIC_VERSION = "2026-10-21"  # the one that Anthropic's SDK sends, in which a key is a bearer token
OUTPUT_MARGIN = 4096
OUTPUT_FLOOR = 1024
Adapter = Callable[["Request", Reply], Awaitable[None]]


class Model(Struct):
    provider: str
    id: str
    api: str
    endpoint: Endpoint = field(default_factory=Endpoint)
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
    display_name: str = ""

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def nearest_level(self, wanted: ThinkingLevel) -> ThinkingLevel:
        """The offered level closest to `wanted`; of two equally close, the higher."""
        rank = THINKING_LEVELS.index
        highest_first = sorted(self.thinking_levels, key=rank, reverse=True)
        return min(highest_first, key=lambda level: abs(rank(level) - rank(wanted)), default="off")


class Request(Struct):
    model: Model
    context: Context
    options: Options

    @property
    def thinking(self) -> tuple[ThinkingLevel, str]:
        """The offered level nearest to the one asked for, and the API's word for it."""
        level = self.model.nearest_level(self.options.thinking)
        return level, self.model.thinking_levels.get(level, "")

    def output_limit(self, estimated_input: int) -> int:
        """Some hosts refuse a request whose input and output limit together exceed the window."""
        window, used = self.model.context_window, self.options.input_tokens or estimated_input
        margin = min(max(used * 15 // 100, OUTPUT_MARGIN), window // 4)
        room = max(window - used - margin, min(OUTPUT_FLOOR, window // 4))
        return min(self.options.max_tokens or self.model.max_tokens, self.model.max_tokens, room)

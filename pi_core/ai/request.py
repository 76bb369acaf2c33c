"""What goes into one call of a model."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from pi_core.ai.backoff import BASE_DELAY, MAX_DELAY
from pi_core.ai.messages import Json, Message
from pi_core.ai.model import Model, ThinkingLevel

Headers = dict[str, str]
OUTPUT_MARGIN = 4096
OUTPUT_FLOOR = 1024


class Context(Struct):
    """A conversation. Keep one and append to it: each message is then converted only once.

    A message must not change once it has been sent.
    """

    messages: list[Message] = field(default_factory=list)
    converted: Any = None  # the adapter's work so far


class Options(Struct, kw_only=True):
    thinking: ThinkingLevel = "off"
    max_tokens: int | None = None  # default: the model's limit, less what the window cannot hold
    input_tokens: int | None = None  # the context's size, if the caller knows it
    session_id: str | None = None  # keys the provider's cache
    max_retries: int = 0
    retry_delay: float = BASE_DELAY
    max_retry_delay: float = MAX_DELAY
    transform_headers: Callable[[Headers], Headers] | None = None
    on_payload: Callable[[Json], Json | None] | None = None
    on_response: Callable[[int, Headers], None] | None = None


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

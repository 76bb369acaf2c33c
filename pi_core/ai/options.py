"""What goes into one call of a model."""

from collections.abc import Callable
from typing import Any, Literal, get_args

from msgspec import Struct, field

from pi_core.ai.backoff import BASE_DELAY, MAX_DELAY
from pi_core.ai.endpoint import Headers
from pi_core.ai.messages import Json, Message

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
THINKING_LEVELS: tuple[ThinkingLevel, ...] = get_args(ThinkingLevel)


class Context(Struct):
    """A conversation. Keep one and append to it: each message is then converted only once.

    A message must not change once it has been sent.
    """

    messages: list[Message] = field(default_factory=list)
    converted: Any = None  # the adapter's work so far
    # The indexes of at most two messages up to which an edit will probably leave the conversation as it is.
    cache_points: tuple[int, ...] = ()


class Options(Struct, kw_only=True):
    thinking: ThinkingLevel = "off"
    max_tokens: int | None = None  # default: the model's limit, less what the window cannot hold
    input_tokens: int | None = None  # the context's size, if the caller knows it
    session_id: str | None = None  # keys the provider's cache
    max_retries: int = 0
    retry_delay: float = BASE_DELAY
    max_retry_delay: float = MAX_DELAY
    idle_timeout: float | None = None  # seconds of silence; 0 is no limit. The default depends on the host
    transform_headers: Callable[[Headers], Headers] | None = None
    on_payload: Callable[[Json], Json | None] | None = None
    on_response: Callable[[int, Headers], None] | None = None

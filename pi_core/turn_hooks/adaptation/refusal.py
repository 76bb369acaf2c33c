"""A refused request, with the facts that a remedy needs."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from pi_core.ai.errors import ProviderError, SentRequest
from pi_core.ai.history import count_images
from pi_core.ai.messages import AssistantMessage, Message, ToolSpec
from pi_core.ai.model import Model
from pi_core.turn_hooks.adaptation.memory import Adaptation

NUMBER = r"(\d{1,3}(?:,\d{3})+|\d{1,12})"


class RefusedRequest(Struct):
    error: ProviderError
    text: str  # the error's wording
    model: Model
    sent: SentRequest
    messages: list[Message]
    tools: list[ToolSpec]  # those that were sent
    tokens: int  # of the prompt, as far as pi knows

    def number(self, *patterns: str) -> int | None:
        """The number at the `#` of the first pattern that matches."""
        for pattern in patterns:
            if match := re.search(pattern.replace("#", NUMBER), self.text):
                return int(match[1].replace(",", ""))
        return None

    def with_images(self) -> tuple[list[int], list[int]]:
        """The indexes of messages with images: those that a server has accepted, and the newer ones."""
        replies = (n for n, message in enumerate(self.messages) if isinstance(message, AssistantMessage))
        last_reply = max(replies, default=0)
        found = [n for n, message in enumerate(self.messages) if count_images(message)]
        found = found if self.model.takes_images else []
        return [n for n in found if n < last_reply], [n for n in found if n >= last_reply]


class ImageRemoval(Struct):
    """The fault is in these messages' images and not in the model, so only this conversation changes."""

    indexes: list[int]


Change = Adaptation | ImageRemoval
# Yields what might help, the mildest first. Changes that are already in force are passed over.
Cure = Callable[[RefusedRequest], Iterator[Change]]

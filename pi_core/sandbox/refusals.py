"""What the sandbox kept a command from doing."""

import threading
from typing import Literal

from msgspec import Struct

MAX_REFUSALS = 200
Remedy = Literal["rule", "unsandboxed", "none"]


class Refusal(Struct, frozen=True):
    text: str  # the rule that would allow it, or else what it was
    remedy: Remedy = "rule"
    is_routine: bool = False  # programs try this in passing, so it matters only if the command failed


class Refusals:
    """Filled from any thread, each once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_text: dict[str, Refusal] = {}

    def add(self, refusal: Refusal) -> None:
        with self._lock:
            known = self._by_text.get(refusal.text)
            if known.is_routine if known else len(self._by_text) < MAX_REFUSALS:
                self._by_text[refusal.text] = refusal

    def withdraw(self, text: str) -> None:
        with self._lock:
            self._by_text.pop(text, None)

    def take(self) -> list[Refusal]:
        with self._lock:
            taken, self._by_text = self._by_text, {}
        return list(taken.values())

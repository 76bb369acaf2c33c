"""Takes secrets out of what a server says, since servers echo what they refuse."""

import re
from collections.abc import Iterable

SHORTEST_SECRET = 8  # hiding anything shorter would garble ordinary text


def is_placeholder(key: str) -> bool:
    """Such as "ollama" or "lm-studio", which local servers take in place of a key."""
    return len(key) < SHORTEST_SECRET or re.fullmatch(r"[A-Za-z_-]{,11}", key) is not None


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):  # one may hold another
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return text

"""How a model retypes what it has read."""

import unicodedata

_PLAIN = str.maketrans("‘’‚‛“”„‟‐‒–—―−", "''''\"\"\"\"------")


def as_retyped(text: str) -> str:
    """With plain quotes, dashes and spaces, and U+FFFD for raw bytes."""
    if text.isascii():
        return text
    shown = text.encode(errors="surrogateescape").decode(errors="replace")
    return unicodedata.normalize("NFKC", shown).translate(_PLAIN)

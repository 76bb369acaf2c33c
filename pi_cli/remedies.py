"""The engine's fix ends its text, and names an option. These add a front end's own word for that option."""

from pi_core.errors import Remedy

_FLAGS: dict[Remedy, str] = {
    "model": "--model",
    "permissions": "--permissions full",
    "max_turns": "--max-turns",
    "max_cost": "--max-cost",
    "save": "--no-session",
}
_CHAT_WORDS: dict[Remedy, str] = _FLAGS | {"model": "/model", "permissions": "/permissions"}


def with_flag(text: str, remedy: Remedy | None) -> str:
    return _with_word(text, remedy and _FLAGS[remedy])


def with_command(text: str, remedy: Remedy | None) -> str:
    return _with_word(text, remedy and _CHAT_WORDS[remedy])


def _with_word(text: str, word: str | None) -> str:
    return f"{text.removesuffix('.')} ({word})." if word else text


def untrusted_notice(files: list[str]) -> str:
    more = f" and {len(files) - 3} more" if len(files) > 3 else ""
    return f"These project files are not trusted, so they were not loaded: {', '.join(files[:3])}{more}."

"""The engine's fix ends its text, and names an option. These add a front end's own word for that option."""

from typing import TYPE_CHECKING

from pi_core.config.upstream_folder import unclaimed_upstream_folder
from pi_core.errors import Remedy

if TYPE_CHECKING:
    from pi_core.session.state import SessionState

_FLAGS: dict[Remedy, str] = {
    "model": "--model",
    "permissions": "--permissions full",
    "max_turns": "--max-turns",
    "max_cost": "--max-cost",
    "max_seconds": "--timeout",
    "save": "--no-session",
    "check": "--check",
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


def opening_warnings(warnings: list[str], state: "SessionState", how_to_trust: str) -> list[str]:
    """What a front end that cannot put the first launch's questions says instead."""
    warnings = list(warnings)
    if state.asks_for_trust:
        warnings.append(f"{untrusted_notice(state.untrusted_files)} {how_to_trust}")
    return warnings + upstream_folder_warnings()


def upstream_folder_warnings() -> list[str]:
    if not (theirs := unclaimed_upstream_folder()):
        return []
    fix = "`pi chat` offers to use them; or set PI_CODING_AGENT_DIR to that folder."
    return [f"The TypeScript pi's settings and keys in {theirs} are not in use. {fix}"]

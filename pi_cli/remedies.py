"""The engine names the option that gets round a problem. These are the front ends' words for each."""

from pi_core.errors import Remedy

_FLAGS: dict[Remedy, str] = {
    "model": "--model",
    "permissions": "--permissions full",
    "max_turns": "--max-turns",
    "max_cost": "--max-cost",
    "save": "--no-session",
}
_COMMANDS: dict[Remedy, str] = {"model": "/model", "permissions": "/permissions"}


def with_flag(text: str, remedy: Remedy | None) -> str:
    return f"{text} The option is {_FLAGS[remedy]}." if remedy else text


def with_command(text: str, remedy: Remedy | None) -> str:
    """For the chat."""
    return f"{text} The command is {_COMMANDS[remedy]}." if remedy in _COMMANDS else with_flag(text, remedy)

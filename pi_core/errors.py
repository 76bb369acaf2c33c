"""What the user must put right before pi can go on. Each text gives the cause and the fix."""

from typing import Literal

# The session option that gets round a problem. Each front end has its own word for it: a flag, or a command.
Remedy = Literal["model", "permissions", "max_turns", "max_cost", "max_seconds", "save", "check"]


class PiError(Exception):
    def __init__(self, text: str, remedy: Remedy | None = None) -> None:
        super().__init__(text)
        self.remedy = remedy


class ConfigError(PiError):
    """An option, a setting or a configuration file is wrong."""


class UsageError(PiError):
    """What was just typed or asked for cannot be done."""


class PromptTooLongError(UsageError):
    """The prompt alone is larger than the model's window."""


class UndoError(PiError):
    """The checkpoints cannot be read, or the files cannot be restored."""

"""The user's side of a sign-in."""

from typing import Protocol

from pi_core.errors import UsageError

APP_NAME = "pi-python"  # what sites are told, and show on their consent pages


class SignInError(UsageError):
    """The sign-in did not succeed. Whatever was saved before it is unchanged."""


class SignInPrompt(Protocol):
    def show(self, url: str) -> None:
        """Bring the user to this page."""

    async def ask(self, problem: str) -> str | None:
        """The address that the browser ended at, or `None` to give up.

        It is cancelled if the browser reaches pi by itself. `problem` is why the last answer was refused.
        """

"""The chat's side of a sign-in."""

from collections.abc import Awaitable, Callable

from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import TextInput
from pi_core.config.programs import trusted_environment
from pi_core.errors import UsageError
from pi_core.oauth.prompt import SignInPrompt
from pi_core.system.browser import open_in_browser


class ChatSignIn:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui

    def show(self, url: str) -> None:
        self._ui.transcript.note(f"Sign in at this address:\n{url}")
        self._ui.tasks.spawn(self._ui.terminal.copy(url))  # on the screen it is broken into lines
        open_in_browser(url, trusted_environment(self._ui.session.cwd))

    async def ask(self, problem: str) -> str | None:
        if problem:
            self._ui.transcript.note(problem, "warning")
        hint = "if it is on another machine, paste the address that it ends at · {close} cancels"
        return await self._ui.dock.ask(TextInput("Waiting for the browser", hint, secret=True))


async def through_browser(ui: Ui, sign_in: Callable[[SignInPrompt], Awaitable[object]]) -> bool:
    """False if it failed, which the user is told, or was given up."""
    try:
        return await ui.dock.wait_for("Signing in", sign_in(ChatSignIn(ui))) is not None
    except UsageError as error:
        ui.transcript.note(str(error), "error")
        return False

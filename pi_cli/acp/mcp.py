"""`/mcp` in an editor: the servers' states, reconnecting, and signing in and out."""

from pathlib import Path

from pi_cli.acp.errors import bad_request
from pi_cli.commands.sign_in_prompt import SIGN_IN_SECONDS, within
from pi_cli.render.servers import server_state
from pi_core.config.programs import trusted_environment
from pi_core.dialogs import Dialogs, Inquiry
from pi_core.errors import PiError
from pi_core.mcp.status import McpServerStatus
from pi_core.session.session import Session
from pi_core.system.browser import open_in_browser


class EditorSignIn:
    """Only the browser can finish it, so that no code passes through the editor."""

    def __init__(self, dialogs: Dialogs, server: str, cwd: Path) -> None:
        self._dialogs = dialogs
        self._server = server
        self._cwd = cwd
        self._url = ""

    def show(self, url: str) -> None:
        self._url = url
        open_in_browser(url, trusted_environment(self._cwd))

    async def ask(self, problem: str) -> str | None:
        title = f"Sign in to {self._server} in your browser"
        await self._dialogs.ask(Inquiry("select", title, self._url, ("Cancel",)))
        return None


async def run_mcp(session: Session, argument: str) -> str:
    """Words for the user. Raises `RequestError`."""
    servers = session.mcp
    try:
        match argument.split(maxsplit=1):
            case []:
                return "\n\n".join(map(_summary, servers.statuses())) or "There are no MCP servers."
            case ["reconnect", name]:
                return _summary(await servers.reconnect(name))
            case ["login", name]:
                prompt = EditorSignIn(session.dialogs, name, session.cwd)
                return _summary(await within(SIGN_IN_SECONDS, servers.sign_in(name, prompt)))
            case ["logout", name]:
                was_signed_in = await servers.sign_out(name)
                return f"Signed out of {name}." if was_signed_in else f"There is no sign-in to {name}."
    except PiError as error:
        raise bad_request(str(error)) from None
    raise bad_request("Write /mcp alone, or with one of reconnect, login, logout and a server's name.")


def _summary(server: McpServerStatus) -> str:
    return f"{server.name}: {server_state(server)}. {server.error or ''}".strip()

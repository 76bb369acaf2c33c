"""`/mcp`: the servers' states, reconnecting, and signing in and out."""

from pi_cli.render.entries import Table
from pi_cli.render.plain import counted
from pi_cli.render.servers import server_state
from pi_cli.tui.actions.sign_in_prompt import through_browser
from pi_cli.tui.actions.ui import Ui
from pi_cli.tui.dialogs import Menu
from pi_cli.tui.picker import Item
from pi_core.errors import UsageError
from pi_core.mcp.settings import users_file
from pi_core.mcp.status import McpServerStatus


async def _login(ui: Ui, name: str) -> None:
    if await through_browser(ui, lambda prompt: ui.session.mcp.sign_in(name, prompt)):
        _report(ui, ui.session.mcp.status(name))


async def _logout(ui: Ui, name: str) -> None:
    if answer := await ui.dock.wait_for("Signing out", ui.session.mcp.sign_out(name)):
        ui.transcript.note(f"Signed out of {name}." if answer[0] else f"There is no sign-in to {name}.")


async def _reconnect(ui: Ui, name: str) -> None:
    if answer := await ui.dock.wait_for(f"Connecting to {name}", ui.session.mcp.reconnect(name)):
        _report(ui, answer[0])


_VERBS = {"reconnect": _reconnect, "login": _login, "logout": _logout}


async def mcp(ui: Ui, argument: str) -> None:
    verb, _, name = argument.partition(" ")
    servers = ui.session.state.mcp_servers
    if not servers:
        return ui.transcript.note(f"There are no MCP servers. Add them to {users_file()}.")
    if verb and verb not in _VERBS:
        raise UsageError(f"Write /mcp alone, or with one of {', '.join(_VERBS)} and a server's name.")
    if name:
        return await _VERBS[verb](ui, name.strip())
    if not verb:
        ui.transcript.add(Table("MCP servers", {server.name: _summary(server) for server in servers}))
    choices = [choice for server in servers for choice in _choices(server, verb)]
    if choices and (chosen := await ui.dock.ask(Menu("MCP servers", choices))):
        await _VERBS[chosen[0]](ui, chosen[1])
    return None


def _choices(server: McpServerStatus, verb: str) -> list[Item[tuple[str, str]]]:
    """With no `verb`, what would help a server that is in trouble."""
    verbs = [verb] if verb else []
    if not verb and server.state in ("needs-auth", "failed", "disconnected"):
        can_sign_in = server.state == "needs-auth" and server.settings.uses_oauth
        verbs = ["login" if can_sign_in else "reconnect"]
    labels = {"reconnect": "Reconnect", "login": "Sign in to", "logout": "Sign out of"}
    return [
        Item((each, server.name), f"{labels[each]} {server.name}", server_state(server)) for each in verbs
    ]


def _summary(server: McpServerStatus) -> str:
    prompts = counted(len(server.commands), "prompt") if server.commands else ""
    extras = (prompts, "resources" if server.has_resources else "", "signed in" if server.signed_in else "")
    return " · ".join(filter(None, (server_state(server), *extras, server.error)))


def _report(ui: Ui, server: McpServerStatus) -> None:
    ui.transcript.note(f"{server.name}: {_summary(server)}", "warning" if server.error else "info")

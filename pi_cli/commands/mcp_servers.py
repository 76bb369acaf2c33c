"""The work of `pi mcp`."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path

from pi_cli.commands.sign_in_prompt import ShellSignIn, within
from pi_cli.remedies import untrusted_notice
from pi_cli.render.plain import clean
from pi_cli.render.servers import server_state
from pi_core.ai.messages import Json
from pi_core.config.paths import project_pi_folder
from pi_core.errors import UsageError
from pi_core.mcp.settings import McpServerSettings, read_servers, remove_server, save_server, users_file
from pi_core.mcp.status import McpServerStatus
from pi_core.session.options import SessionOptions
from pi_core.session.packages import changing_folder
from pi_core.session.session import Session, open_session

_HOW_TO_TRUST = "Start pi in this folder to trust them."


def add(name: str, entry: Json, local: bool) -> None:
    path = _file(local)
    with changing_folder(Path.cwd(), local):
        was_there = save_server(path, name, entry)
    _print(f"{'Replaced' if was_there else 'Added'} the MCP server {name} in {path}.")
    _print("`pi mcp list` checks it.")


def remove(name: str, local: bool) -> None:
    with changing_folder(Path.cwd(), local):
        was_there = remove_server(_file(local), name)
    if not was_there:
        is_elsewhere = name in read_servers([_file(not local)], [])
        advice = (
            f" It is in {_file(not local)}: {'omit' if local else 'add'} --local." if is_elsewhere else ""
        )
        raise UsageError(f"There is no MCP server {name!r} in {_file(local)}.{advice}")
    _print(f"Removed the MCP server {name} from {_file(local)}.")


def list_servers(as_json: bool) -> int:
    async def survey() -> tuple[list[McpServerStatus], list[str], str]:
        async with _session() as session:
            return await session.mcp.settled(), session.mcp.warnings, _untrusted_note(session)

    servers, errors, note = asyncio.run(survey())
    if as_json:
        report = {"servers": list(map(_report, servers)), "errors": errors} | ({"note": note} if note else {})
        print(json.dumps(report, indent=2))
    else:
        lines = [*(line for server in servers for line in _lines(server)), *errors]
        nothing = f"There are no MCP servers. `pi mcp add` adds one to {users_file()}."
        _print("\n".join([*(lines or [nothing]), note]).strip())
    return int(bool(errors) or any(server.state not in ("connected", "disabled") for server in servers))


def login(name: str, local: bool, seconds: float) -> None:
    async def sign_in() -> str:
        async with _session() as session:
            settings = _settings(session, name, local)
            if settings.uses_oauth:
                server = await session.mcp.reconnect(name)
                if server.state == "failed":
                    raise UsageError(f"The MCP server {name} is not connected. {server.error}")
                if server.signed_in:
                    return f"You are signed in to {name} already: {server_state(server)}."
            server = await session.mcp.sign_in(name, ShellSignIn())
            if server.state != "connected":
                raise UsageError(f"The MCP server {name} is still not connected. {server.error}")
            outcome = f"Signed in to {name}" if server.signed_in else f"{name} needs no sign-in"
            return f"{outcome}: {server_state(server)}."

    _print(asyncio.run(within(seconds, sign_in())))


def logout(name: str, local: bool) -> None:
    async def sign_out() -> bool:
        async with _session() as session:
            _settings(session, name, local)
            return await session.mcp.sign_out(name)

    _print(f"Signed out of {name}." if asyncio.run(sign_out()) else f"There is no sign-in to {name}.")


def _print(text: str) -> None:
    print(clean(text))


def _file(local: bool) -> Path:
    return project_pi_folder(Path.cwd()) / "mcp.json" if local else users_file()


def _session() -> Session:
    return open_session(SessionOptions(save=False))


def _untrusted_note(session: Session) -> str:
    files = session.state.untrusted_files
    return f"{untrusted_notice(files)} {_HOW_TO_TRUST}" if any(f.endswith("mcp.json") for f in files) else ""


def _settings(session: Session, name: str, local: bool) -> McpServerSettings:
    try:
        settings = session.mcp.status(name).settings
    except UsageError as error:
        raise UsageError(
            " ".join([str(error), *session.mcp.warnings, _untrusted_note(session)]).strip()
        ) from None
    if local and _scope(settings) != "project":
        raise UsageError(f"The MCP server {name} is defined in {settings.source}: omit --local.")
    return settings


def _scope(settings: McpServerSettings) -> str:
    return "global" if settings.source == str(users_file()) else "project"


def _report(server: McpServerStatus) -> Json:
    settings = server.settings
    exposures = {tool: settings.exposure_of(tool) for tool in server.tools}
    optional = {
        "override": settings.override,
        "authProvider": settings.auth and settings.auth.provider,
        "toolExposure": {tool: each for tool, each in exposures.items() if each != settings.exposure},
        "resources": server.has_resources,
        "prompts": server.commands,
        "error": server.error,
    }
    return {
        "name": server.name,
        "scope": _scope(settings),
        "source": settings.source,
        "enabled": settings.enabled,
        "exposure": settings.exposure,
        "transport": server.target,
        "state": server.state,
        "tools": server.tools,
    } | {key: value for key, value in optional.items() if value}


def _lines(server: McpServerStatus) -> Iterator[str]:
    report, settings = _report(server), server.settings
    tools = [f"{tool} [hidden]" if settings.exposure_of(tool) == "hidden" else tool for tool in server.tools]
    details = (
        report["transport"],
        settings.override and f"adjusted in {settings.override}",
        tools and f"tools: {', '.join(tools)}",
        server.commands and f"prompts: {', '.join(f'/{command}' for command in server.commands)}",
        server.has_resources and "offers resources",
        server.error,
    )
    yield f"{server.name}: {server_state(server)} ({report['scope']})"
    yield from (f"  {detail}" for detail in details if detail)

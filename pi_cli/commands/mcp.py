"""`pi mcp`, as upstream defines it. Each command imports its work when it runs."""

from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from pi_cli.commands.group import UpstreamGroup
from pi_core.errors import UsageError
from pi_core.system.imports import importing

_Server = Annotated[str, Argument(metavar="SERVER", help="Its name in mcp.json.")]
_Local = Annotated[bool, Option("--local", "-l", help="This folder's .pi/mcp.json, not your own file.")]
_Words = list[str] | None

app = typer.Typer(cls=UpstreamGroup, rich_markup_mode=None, help="Add, check and sign in to MCP servers.")


class AddCommand(TyperCommand):
    """Options after the server's program are that program's, even without a `--` before it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (param for param in self.params if isinstance(param, TyperOption) and not param.is_flag)
        takes_value = {name for option in options for name in option.opts}
        place = words = 0
        while place < len(args) and args[place] != "--":
            words += not args[place].startswith("-")
            if words == 2:
                args = [*args[:place], "--", *args[place:]]
                break
            place += 2 if args[place] in takes_value else 1
        return super().parse_args(ctx, args)


@app.command(cls=AddCommand)
def add(
    server: _Server,
    command: Annotated[_Words, Argument(metavar="[-- COMMAND...]", help="A stdio server's program.")] = None,
    local: _Local = False,
    url: Annotated[str | None, Option("--url", metavar="URL", help="An HTTP server's address.")] = None,
    env: Annotated[_Words, Option(metavar="KEY=VALUE", help="A variable for the program.")] = None,
    cwd: Annotated[str | None, Option(metavar="FOLDER", help="Where the program runs.")] = None,
    header: Annotated[_Words, Option(metavar="KEY=VALUE", help="A header for each request.")] = None,
    bearer_token_env_var: Annotated[str | None, Option(metavar="NAME", help="It holds the token.")] = None,
    oauth_client_id: Annotated[str | None, Option(metavar="ID", help="A client that you registered.")] = None,
    oauth_client_secret: Annotated[
        str | None, Option(metavar="SECRET", help="Or ${NAME}, or !command.")
    ] = None,
    oauth_callback_port: Annotated[int | None, Option(metavar="PORT", help="For the redirect.")] = None,
    oauth_client_name: Annotated[str | None, Option(metavar="NAME", help="To register under.")] = None,
    oauth_client_registration: Annotated[
        str | None, Option(metavar="MODE", help="auto, dcr or cimd.")
    ] = None,
    exposure: Annotated[str | None, Option(metavar="MODE", help="hidden keeps it from the model.")] = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it offers, for the model.")] = None,
) -> int:
    """Add a server to mcp.json, or replace one."""
    with importing("pi_cli.commands.mcp_servers"):
        from pi_cli.commands.mcp_servers import add

    bearer = {"Authorization": f"Bearer ${{{bearer_token_env_var}}}"} if bearer_token_env_var else {}
    oauth = _given(
        clientId=oauth_client_id,
        clientSecret=oauth_client_secret,
        callbackPort=oauth_callback_port,
        clientName=oauth_client_name,
        clientRegistration=oauth_client_registration,
    )
    remote = _given(url=url, headers=_pairs("--header", header) | bearer, oauth=oauth)
    program, *args = command or [""]
    stdio = _given(command=program or None, args=args, env=_pairs("--env", env), cwd=cwd)
    if not (url or program) or (remote and stdio):
        raise UsageError(
            "Give a command, with --env and --cwd, or else --url, with --header and the sign-in options."
        )
    add(server, remote | stdio | _given(exposure=exposure, description=description), local)
    return 0


@app.command()
def remove(server: _Server, local: _Local = False) -> int:
    """Remove a server from mcp.json. Its sign-in is kept."""
    with importing("pi_cli.commands.mcp_servers"):
        from pi_cli.commands.mcp_servers import remove

    remove(server, local)
    return 0


@app.command("list")
def list_servers(as_json: Annotated[bool, Option("--json", help="Print the list as JSON.")] = False) -> int:
    """Connect to each server and show its state. Exit with 1 if any fails."""
    with importing("pi_cli.commands.mcp_servers"):
        from pi_cli.commands.mcp_servers import list_servers

    return list_servers(as_json)


@app.command()
def login(
    server: _Server,
    local: _Local = False,
    timeout: Annotated[float, Option(min=0.001, metavar="SECONDS", help="For the whole sign-in.")] = 300,
) -> int:
    """Sign in to a server from the browser."""
    with importing("pi_cli.commands.mcp_servers"):
        from pi_cli.commands.mcp_servers import login

    login(server, local, timeout)
    return 0


@app.command()
def logout(server: _Server, local: _Local = False) -> int:
    """Forget a server's sign-in."""
    with importing("pi_cli.commands.mcp_servers"):
        from pi_cli.commands.mcp_servers import logout

    logout(server, local)
    return 0


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def _pairs(option: str, texts: _Words) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    if not all(key and sign for key, sign, _ in pairs):
        raise UsageError(f"{option} takes KEY=VALUE.")
    return {key: value for key, _, value in pairs}

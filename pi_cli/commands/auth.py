"""`pi auth`, as upstream defines it. Each command imports its work when it runs."""

from typing import Annotated

import typer
from typer import Argument, Option

from pi_cli.commands.group import UpstreamGroup
from pi_core.system.imports import importing

ApiKeyFlag = Annotated[bool, Option("--api-key", help="Save an API key instead of signing in.")]
NoBrowserFlag = Annotated[bool, Option("--no-browser", help="Sign in from another machine, as over SSH.")]
NewAccountFlag = Annotated[bool, Option("--new-account", help="Sign in to another ChatGPT account.")]
_Name = Annotated[str, Argument(metavar="PROVIDER", help="Such as anthropic or openai.")]
_Provider = Annotated[str, Option("--provider", metavar="NAME", help="This provider.")]
_Model = Annotated[str, Option("--model", metavar="NAME", help="The provider of this model.")]

app = typer.Typer(
    cls=UpstreamGroup, rich_markup_mode=None, help="Log in or out, and check or print credentials."
)


@app.command()
def login(
    provider: _Name,
    api_key: ApiKeyFlag = False,
    no_browser: NoBrowserFlag = False,
    new_account: NewAccountFlag = False,
) -> int:
    """Sign in from the browser, or save an API key."""
    with importing("pi_cli.commands.login"):
        from pi_cli.commands.login import login

    login(provider, api_key, no_browser, new_account, asks_how=False)
    return 0


@app.command()
def logout(provider: _Name) -> int:
    """Remove the saved key or sign-in, if there is one."""
    with importing("pi_cli.commands.login"):
        from pi_cli.commands.login import ensure_logged_out

    ensure_logged_out(provider)
    return 0


@app.command()
def check(
    provider: _Provider = "",
    model: _Model = "",
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    credentials: Annotated[bool, Option("--credentials", help="Print the key or token too.")] = False,
    no_refresh: Annotated[bool, Option("--no-refresh", help="Leave an expired sign-in as it is.")] = False,
) -> int:
    """Print ready, not_ready or invalid, and exit with 0, 1 or 2."""
    with importing("pi_cli.commands.credentials"):
        from pi_cli.commands.credentials import check

    return check(provider.strip(), model.strip(), as_json, credentials, refresh=not no_refresh)


@app.command()
def print_api_key(provider: _Provider = "", model: _Model = "") -> int:
    """Print the API key."""
    with importing("pi_cli.commands.credentials"):
        from pi_cli.commands.credentials import api_key

    print(api_key(provider.strip(), model.strip()))
    return 0


@app.command()
def print_bearer_token(
    provider: _Provider = "",
    model: _Model = "",
    min_expiry: Annotated[str, Option(metavar="TIME", help="How long it must last, such as 30m or 1h.")] = "",
) -> int:
    """Print a sign-in's access token, refreshed if need be."""
    with importing("pi_cli.commands.credentials"):
        from pi_cli.commands.credentials import bearer_token

    print(bearer_token(provider.strip(), model.strip(), min_expiry))
    return 0

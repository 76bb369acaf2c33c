"""`pi login` and `pi logout`, which `pi auth` offers too."""

import asyncio
import getpass
import sys
from collections.abc import Sequence

import typer

from pi_cli.commands.sign_in_prompt import SIGN_IN_SECONDS, ShellSignIn, within
from pi_cli.render.plain import clean
from pi_core.errors import UsageError
from pi_core.models.key_file import LONGEST_KEY
from pi_core.models.registry import Registry
from pi_core.models.sign_in.offers import SIGN_INS


def login(
    provider: str | None,
    api_key: bool = False,
    no_browser: bool = False,
    new_account: bool = False,
    asks_how: bool = True,
) -> None:
    """Sign in, or save a key that is typed without echo or piped in. A refused key is not saved."""
    registry = Registry()
    provider = _choose(provider, list(registry.providers), "login")
    wants_sign_in = no_browser or new_account
    if api_key and wants_sign_in:
        raise UsageError("--api-key goes with neither --no-browser nor --new-account.")
    offer = SIGN_INS.get(provider)
    if offer and not (api_key or wants_sign_in) and sys.stdin.isatty():
        question = f"Continue with {offer.account} in the browser? If not, you can paste a key"
        wants_sign_in = not asks_how or typer.confirm(question, default=True, err=True)
    if offer and wants_sign_in:
        sign_in = registry.keyring.sign_in(provider, ShellSignIn(not no_browser), new_account)
        asyncio.run(within(SIGN_IN_SECONDS, sign_in))
        typer.echo(f"Signed in with {offer.account}. {offer.billing}")
    else:
        _save_key(registry, provider)


def logout(provider: str | None) -> None:
    """Remove a saved key or sign-in."""
    registry = Registry()
    saved = _saved(registry)
    if not saved:
        raise UsageError("No key is saved. `pi logout` leaves variables and models.json alone.")
    _remove(registry, _choose(provider or (saved[0] if len(saved) == 1 else None), saved, "logout"))


def ensure_logged_out(provider: str) -> None:
    """Unlike `logout`, it can be repeated."""
    registry = Registry()
    _remove(
        registry, _choose(provider, list(dict.fromkeys([*registry.providers, *_saved(registry)])), "logout")
    )


def _saved(registry: Registry) -> list[str]:
    return [*registry.logged_in(), *sorted(registry.keyring.file.subscriptions)]


def _remove(registry: Registry, provider: str) -> None:
    kind = (
        "key"
        if provider in registry.logged_in() and provider not in registry.keyring.file.plans
        else "sign-in"
    )
    if asyncio.run(registry.keyring.sign_out(provider)):
        typer.echo(f"Removed the saved {kind} for {clean(provider)}.")
    else:
        typer.echo(f"Nothing is saved for {clean(provider)}. Variables and models.json are left alone.")


def _save_key(registry: Registry, provider: str) -> None:
    name = clean(registry.providers[provider].name)
    if sys.stdin.isatty():
        try:  # Typer would show its prompt before it turns the echo off, and a quick paste would show
            key = getpass.getpass(f"{name} key: ")
        except EOFError:
            raise typer.Abort from None
    else:
        key = sys.stdin.buffer.read(2 * LONGEST_KEY).decode(errors="replace")
    saved = asyncio.run(registry.login(provider, key))
    if saved.check_problem:
        typer.echo(f"The key could not be checked. {clean(saved.check_problem)}", err=True)
    typer.echo(f"Saved the {name} key in {saved.path}.")


def _choose(wanted: str | None, choices: Sequence[str], command: str) -> str:
    listed = clean(", ".join(choices))
    if wanted is None and sys.stdin.isatty():
        wanted = typer.prompt(f"Provider ({listed})", err=True)
    if chosen := {choice.lower(): choice for choice in choices}.get((wanted or "").strip().lower()):
        return chosen
    # What was typed is not repeated: it may be a key, pasted in the wrong place.
    raise UsageError(f"Run `pi {command} PROVIDER` with one of: {listed}.")

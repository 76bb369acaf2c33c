"""Authentication. Keys and browser sign-ins are `pi login`'s job, so no secret passes through the editor."""

from typing import Any

from acp import schema

from pi_cli.acp.choices import usable_models
from pi_cli.acp.errors import bad_request, failure, sign_in_needed
from pi_core.ai.model import Model
from pi_core.session.session import Session

IN_TERMINAL, BY_HAND = "login", "saved-key"


def auth_methods(editor: schema.ClientCapabilities) -> list[Any]:
    """An editor runs a terminal method by adding its arguments to the agent's own command line."""
    if editor.auth and editor.auth.terminal:
        description = "Choose a provider, then sign in or paste a key."
        return [
            schema.TerminalAuthMethod(
                id=IN_TERMINAL, name="Sign in", description=description, args=["--login"], type="terminal"
            )
        ]
    description = "Run `pi login` in a terminal, then choose this."
    return [schema.AuthMethodAgent(id=BY_HAND, name="Use the saved sign-in", description=description)]


def check_method(method_id: str) -> None:
    if method_id not in (IN_TERMINAL, BY_HAND):
        raise bad_request(f"There is no way to sign in called {method_id!r}. Run `pi login` in a terminal.")


async def require_models(session: Session) -> list[Model]:
    """Those to choose from. If the session's own has gone but there are others, the user can still choose."""
    models = await usable_models(session)
    if not (models or session.state.model):
        raise sign_in_needed(session.state.model_problem)
    return models


async def auth_status(session: Session) -> schema.AuthStatusResponse:
    current = session.state.model
    listed = await usable_models(session)  # also a cloud's, if the machine merely has an account there
    unconnected = {provider.id for provider in session.providers() if not provider.is_connected}
    models = [model for model in (current, *listed) if model]
    models = [model for model in models if model is current or model.provider not in unconnected]
    names = {model.provider: model.provider_name or model.provider for model in models}
    accounts = [
        schema.AuthAccount(label=name, active=current is not None and provider == current.provider)
        for provider, name in names.items()
    ]
    return schema.AuthStatusResponse(
        state="authenticated" if models else "unauthenticated", accounts=accounts
    )


async def sign_out(session: Session) -> None:
    """Of the provider that new threads use. Other providers' keys may be hard to get again, so they stay."""
    if (model := session.state.model) and not await session.logout(model.provider):
        raise failure(
            f"No sign-in is saved for {model.provider}. Any key is in a variable or in models.json."
        )

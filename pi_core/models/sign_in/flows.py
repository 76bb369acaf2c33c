"""Runs a provider's sign-in, and keeps the registration that it makes."""

import uuid

from msgspec import to_builtins

from pi_core.config.files import read_json, update_json
from pi_core.models.sign_in import chatgpt, openrouter
from pi_core.models.sign_in.offers import SIGN_INS, registrations_path, saved_account
from pi_core.models.sign_in.saved import PlanTokens
from pi_core.oauth.prompt import SignInPrompt


async def sign_in(provider: str, prompt: SignInPrompt, new_account: bool) -> str | PlanTokens:
    """A key, or tokens."""
    offer = SIGN_INS[provider]
    if offer.gives_key:
        return await openrouter.obtain_key(offer, prompt)
    known = None if new_account else saved_account(provider)
    account, tokens = await chatgpt.authorize(offer, prompt, _host_id(), known)
    update_json(registrations_path(), lambda data: data.update({provider: to_builtins(account)}))
    return tokens


def _host_id() -> str:
    """A random name for this installation, which stays the same for every sign-in."""
    update_json(registrations_path(), lambda data: data.setdefault("hostId", uuid.uuid4().urn))
    return str(read_json(registrations_path())["hostId"])

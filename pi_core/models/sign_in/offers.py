"""The providers that let any app sign its users in, and the account that pi is registered with."""

from pathlib import Path

from msgspec import Struct

from pi_core.ai.messages import Record, read_as
from pi_core.config.files import read_json
from pi_core.config.paths import data_dir
from pi_core.errors import ConfigError


class SignInOffer(Struct, frozen=True):
    account: str  # what users call it
    site: str
    api: str  # the only address that is sent what the sign-in gives
    gives_key: bool  # else tokens, which expire
    billing: str


SIGN_INS = {
    "openai": SignInOffer(
        "ChatGPT",
        "https://auth.openai.com",
        "https://api.openai.com/v1",
        gives_key=False,
        billing="Requests count against your plan: see https://chatgpt.com/settings/usage.",
    ),
    "openrouter": SignInOffer(
        "OpenRouter",
        "https://openrouter.ai",
        "https://openrouter.ai/api/v1",
        gives_key=True,
        billing="It made a key for pi, which spends your credit.",
    ),
}


class RegisteredAccount(Record):
    """The client id that was issued to pi for one account. It outlasts a logout, as OpenAI asks."""

    client_id: str
    subject: str
    email: str = ""


def registrations_path() -> Path:
    return data_dir() / "sign-in.json"


def saved_account(provider: str) -> RegisteredAccount | None:
    try:
        return read_as(read_json(registrations_path()).get(provider), RegisteredAccount)
    except ConfigError:  # a sign-in reports it
        return None

"""How the catalogue's providers are sent their keys."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from pi_core.ai.endpoint import Auth, Headers, key_header
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.model import Model
from pi_core.models.keyring import Keyring
from pi_core.models.providers import GEMINI, MESSAGES
from pi_core.models.sign_in.offers import SIGN_INS
from pi_core.models.sign_in.plan_requests import fit_to_plan


class KeySource(Struct):
    keyring: Keyring
    is_required: bool
    candidate: str | None = None  # a key to try in place of the keyring's

    async def headers(self, provider: str, key_headers: Sequence[str], model_headers: Headers) -> Headers:
        """The key in each of `key_headers`, and over those the headers that the user has written."""
        headers: Headers = {}
        if key_headers and (key := self.candidate or await self.keyring.key(provider, self.is_required)):
            for name in key_headers:
                headers |= key_header(key, name)
            if self.keyring.wants_bearer(provider):
                headers |= key_header(key)
        written = await self.keyring.headers(provider, model_headers)
        return headers | {name.lower(): value for name, value in written.items()}


class ProviderAuth(Auth):
    """Looks the key up for each request, so that a login or a reload reaches a model that is in use."""

    def __init__(self, model: Model, model_headers: Headers, source: Callable[[], KeySource]) -> None:
        self._provider = model.provider
        self._url = model.endpoint.base_url
        self._key_headers = _key_headers(model)
        self._model_headers = model_headers
        self._source = source

    async def headers(self) -> Headers:
        if self.uses_plan() and self._url != (home := SIGN_INS[self._provider].api):
            raise ProviderError(f"The sign-in is good only for {home}. This model needs a key.", "auth")
        return await self._source().headers(self._provider, self._key_headers, self._model_headers)

    async def renew(self) -> bool:
        return await self._source().keyring.renew(self._provider)

    def shape(self, body: Json) -> Json:
        return fit_to_plan(body) if self.uses_plan() else body

    def advice(self) -> str:
        return f"Sign in again with `pi login {self._provider}`." if self.uses_plan() else ""

    def warning(self) -> str:
        return self._source().keyring.billing_warning(self._provider)

    def uses_plan(self) -> bool:
        source = self._source()
        return not source.candidate and source.keyring.plan(self._provider) is not None


def _key_headers(model: Model) -> list[str]:
    if model.api == GEMINI:
        return ["x-goog-api-key"]
    if model.api == MESSAGES and model.endpoint.host != "api.anthropic.com":
        return ["authorization", "x-api-key"]  # some gateways read only the second
    return ["authorization"]

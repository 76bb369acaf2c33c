"""How the catalogue's providers are sent their keys."""

from collections.abc import Callable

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


class ProviderAuth(Auth):
    """Looks the key up for each request, so that a login or a reload reaches a model that is in use."""

    def __init__(self, model: Model, model_headers: Headers, source: Callable[[], KeySource]) -> None:
        self._provider = model.provider
        self._url = model.endpoint.base_url
        self._key_headers = _key_headers(model)
        self._model_headers = model_headers
        self._source = source

    async def headers(self) -> Headers:
        source = self._source()
        if self._uses_plan() and self._url != (home := SIGN_INS[self._provider].api):
            raise ProviderError(f"The sign-in is good only for {home}. This model needs a key.", "auth")
        key = source.candidate or await source.keyring.key(self._provider, source.is_required)
        headers: Headers = {}
        if key:
            for name in self._key_headers:
                headers |= key_header(key, name)
            if source.keyring.wants_bearer(self._provider):
                headers |= key_header(key)
        written = await source.keyring.headers(self._provider, self._model_headers)
        return headers | {name.lower(): value for name, value in written.items()}

    async def renew(self) -> bool:
        return await self._source().keyring.renew(self._provider)

    def shape(self, body: Json) -> Json:
        return fit_to_plan(body) if self._uses_plan() else body

    def _uses_plan(self) -> bool:
        source = self._source()
        return not source.candidate and source.keyring.plan(self._provider) is not None


def _key_headers(model: Model) -> list[str]:
    if model.api == GEMINI:
        return ["x-goog-api-key"]
    if model.api == MESSAGES and model.endpoint.host != "api.anthropic.com":
        return ["authorization", "x-api-key"]  # some gateways read only the second
    return ["authorization"]

"""How a request to a cloud proves who sends it."""

import asyncio
import threading
from collections.abc import Callable

from msgspec import Struct, field

from pi_core.ai.endpoint import Auth, Headers, HttpRequest, key_header
from pi_core.models.auth import KeySource
from pi_core.models.clouds.cloud import CloudCredentials, CloudRoute, require


class SharedCredentials(Struct):
    """One account's, for all of its models, so that requests side by side fetch one token."""

    chain: CloudCredentials
    lock: threading.Lock = field(default_factory=threading.Lock)

    def authorize(self, request: HttpRequest, body: bytes, audience: str) -> Headers:
        with self.lock:
            return self.chain.authorize(request, body, audience)

    def forget(self) -> None:
        with self.lock:
            self.chain.forget()


class CloudAuth(Auth):
    """Sends the provider's key if it has one. Only a request without one looks for other credentials."""

    def __init__(
        self,
        provider: str,
        route: CloudRoute,
        model_headers: Headers,
        source: Callable[[], KeySource],
        credentials: SharedCredentials,
    ) -> None:
        self._provider = provider
        self._route = route
        self._model_headers = model_headers
        self._source = source
        self._credentials = credentials
        self._has_signed = False
        self._has_library = False

    async def headers(self) -> Headers:
        route, source = self._route, self._source()
        if route.library and not self._has_library:
            self._has_library = bool(await asyncio.to_thread(require, *route.library))
        headers: Headers = {}
        if route.key_headers and (key := await source.keyring.key(self._provider, source.is_required)):
            for name in route.key_headers:
                headers |= key_header(key, name)
            if source.keyring.wants_bearer(self._provider):
                headers |= key_header(key)
        written = await source.keyring.headers(self._provider, self._model_headers)
        return headers | {name.lower(): value for name, value in written.items()}

    async def sign(self, request: HttpRequest) -> None:
        self._has_signed = not request.headers.keys() & {"authorization", *self._route.key_headers}
        if self._has_signed:
            body, audience = await request.read_body(), self._route.audience
            request.headers |= await asyncio.to_thread(self._credentials.authorize, request, body, audience)

    async def renew(self) -> bool:
        if not self._has_signed:
            return await self._source().keyring.renew(self._provider)
        await asyncio.to_thread(self._credentials.forget)
        return True

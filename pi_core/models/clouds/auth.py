"""How a request to a cloud proves who sends it."""

import asyncio
import threading
from collections.abc import Callable

from msgspec import Struct, field

from pi_core.ai.endpoint import Auth, Headers, HttpRequest
from pi_core.ai.errors import ProviderError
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
        route = self._route
        if route.library and not self._has_library:
            self._has_library = bool(await asyncio.to_thread(require, *route.library))
        return await self._source().headers(self._provider, route.key_headers, self._model_headers)

    async def sign(self, request: HttpRequest) -> None:
        self._has_signed = not request.headers.keys() & {"authorization", *self._route.key_headers}
        if self._has_signed:
            body, audience = await request.read_body(), self._route.audience
            request.headers |= await asyncio.to_thread(self._credentials.authorize, request, body, audience)

    def is_refused(self, error: ProviderError) -> bool:
        return super().is_refused(error) or (self._has_signed and self._credentials.chain.are_stale(error))

    def advice(self) -> str:
        return self._credentials.chain.advice if self._has_signed else ""

    async def renew(self) -> bool:
        if not self._has_signed:
            return await self._source().keyring.renew(self._provider)
        await asyncio.to_thread(self._credentials.forget)
        return True

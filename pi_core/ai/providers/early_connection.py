"""A TLS connection that is opened while the SDK loads, so that the first request finds it ready."""

import asyncio
import contextlib
import ssl
from typing import Any

import httpx2
from httpcore2 import AsyncNetworkBackend, AsyncNetworkStream

from pi_core.ai.providers.http import CONNECT_SECONDS, proxy_for

HOLD_SECONDS = 10  # servers soon hang up on a connection that has sent no request


def connect_early(http: httpx2.AsyncClient, url: str) -> None:
    """Without TLS there is next to nothing to gain, and a proxy is left to the library."""
    address = httpx2.URL(url)
    if address.scheme == "https" and not proxy_for(url):
        pool: Any = http._transport._pool  # type: ignore[attr-defined]
        host, port = address.raw_host.decode(), address.port or 443
        pool._network_backend = EarlyBackend(pool._network_backend, host, port, pool._ssl_context)


class SecuredStream(AsyncNetworkStream):
    """It stands for the plain stream, on which the pool starts TLS at once."""

    def __init__(self, stream: AsyncNetworkStream) -> None:
        self._stream = stream

    async def start_tls(self, *settings: object, **named: object) -> AsyncNetworkStream:
        return self._stream


class EarlyBackend(AsyncNetworkBackend):
    """The first request gets the early connection, if that is still good. Later ones connect as usual."""

    def __init__(self, backend: AsyncNetworkBackend, host: str, port: int, tls: ssl.SSLContext) -> None:
        self._backend, self._address = backend, (host, port)
        self._is_taken = False
        self._opening = asyncio.create_task(self._open(tls))
        self._holding = asyncio.create_task(self._close_unless_taken())

    async def connect_tcp(self, host: str, port: int, *settings: Any, **named: Any) -> AsyncNetworkStream:
        if self._is_taken or (host, port) != self._address:
            return await self._backend.connect_tcp(host, port, *settings, **named)
        self._is_taken = True
        self._holding.cancel()
        await asyncio.wait([self._holding])
        return SecuredStream(await self._opening)

    async def _open(self, tls: ssl.SSLContext) -> AsyncNetworkStream:
        tls.set_alpn_protocols(["http/1.1"])
        stream = await self._backend.connect_tcp(*self._address, CONNECT_SECONDS)
        return await stream.start_tls(tls, self._address[0].removesuffix("."), CONNECT_SECONDS)

    async def _close_unless_taken(self) -> None:
        try:
            with contextlib.suppress(Exception):  # the request connects afresh, and reports any failure
                stream = await asyncio.shield(self._opening)
                await stream.read(1, HOLD_SECONDS)  # it returns if the server hangs up
        finally:
            if not self._is_taken:
                self._is_taken = True
                self._opening.cancel()
                with contextlib.suppress(Exception, asyncio.CancelledError):
                    await (await self._opening).aclose()

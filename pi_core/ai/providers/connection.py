"""One client for each endpoint, built off the event loop and kept alive between requests."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar, cast

from msgspec import Struct

from pi_core.ai.endpoint import Endpoint
from pi_core.ai.errors import ProviderError
from pi_core.ai.model import APIS, Model
from pi_core.ai.providers.http import open_client
from pi_core.ai.providers.wire import Wire
from pi_core.system.imports import importing

if TYPE_CHECKING:
    import httpx2

_LOADED_BY_FIRST_REQUEST = (
    "anyio._backends._asyncio",
    "anyio._core._sockets",
    "anyio.streams.tls",
    "h11",
    "httpcore2._async.connection",
    "httpcore2._async.http11",
    "httpx2._multipart",
    "pi_core.ai.providers.early_connection",
    "platform",
)


class Connection(Struct):
    http: httpx2.AsyncClient


class SdkConnection(Connection):
    wire: Wire
    client: Any  # the SDK's


C = TypeVar("C", bound=Connection)
_Pool = dict[tuple[str, str], asyncio.Future[Any]]  # connections, by API and URL
_pools: dict[asyncio.AbstractEventLoop, tuple[_Pool, AsyncGenerator[None]]] = {}


async def connect(model: Model, is_request_due: bool = True) -> SdkConnection:
    """The server is reached only if a request is due."""
    if model.api not in APIS:
        raise ProviderError(f"pi does not speak the API {model.api!r}. It has: {', '.join(APIS)}.", "invalid")
    url = model.endpoint.base_url
    return await _pooled((model.api, url), lambda: _open_sdk(model.api, url, is_request_due))


async def connect_plainly(endpoint: Endpoint) -> Connection:
    """Without an SDK."""
    return await _pooled(("", endpoint.base_url), lambda: _open_plain(endpoint.base_url))


async def _pooled(key: tuple[str, str], build: Callable[[], Coroutine[None, None, C]]) -> C:
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        _pools[loop] = {}, _keep_open(loop)
        await anext(_pools[loop][1])
    pool, _ = _pools[loop]
    if key not in pool:
        pool[key] = loop.create_task(build())
    try:
        return cast(C, await asyncio.shield(pool[key]))  # an abort leaves the work for the next request
    except Exception:
        pool.pop(key, None)
        raise


async def _keep_open(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None]:
    """A generator, because a loop closes those as it shuts down: callers have nothing to clean up."""
    try:
        yield
    finally:
        pool, _ = _pools.pop(loop)
        for building in pool.values():
            if building.done() and not building.cancelled() and not building.exception():
                await building.result().http.aclose()


def _open_http(url: str) -> httpx2.AsyncClient:
    for module in _LOADED_BY_FIRST_REQUEST:
        with contextlib.suppress(ImportError), importing(module):
            importlib.import_module(module)
    return open_client(url)


async def _open_plain(url: str) -> Connection:
    return Connection(await asyncio.to_thread(_open_http, url))


async def _open_sdk(api: str, url: str, is_request_due: bool) -> SdkConnection:
    http = await asyncio.to_thread(_open_http, url)
    if is_request_due:
        with importing("pi_core.ai.providers.early_connection"):
            from pi_core.ai.providers.early_connection import connect_early

        connect_early(http, url)
    return await asyncio.to_thread(_load_sdk, api, url, http)


def _load_sdk(api: str, url: str, http: httpx2.AsyncClient) -> SdkConnection:
    name = f"{__package__}.{api.replace('-', '_')}"
    with importing(name):  # making its first client imports much of an SDK too
        wire = cast(Wire, importlib.import_module(name))
        return SdkConnection(http, wire, wire.connect(url, http))

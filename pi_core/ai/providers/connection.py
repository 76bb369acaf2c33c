"""One SDK client for each endpoint, built off the event loop and kept alive between requests."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import importlib
import sys
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from pi_core.ai.errors import ProviderError
from pi_core.ai.model import APIS, Model
from pi_core.ai.providers.http import open_client
from pi_core.system.imports import importing

if TYPE_CHECKING:
    import httpx2

    from pi_core.ai.providers.adapter import Wire

_LOADED_BY_FIRST_REQUEST = (
    "anyio._backends._asyncio",
    "anyio._core._sockets",
    "anyio.streams.tls",
    "h11",
    "httpcore2._async.connection",
    "httpcore2._async.http11",
    "httpx2._multipart",
    "platform",
)


class Connection(Struct):
    wire: Wire
    client: Any  # the SDK's
    http: httpx2.AsyncClient


_Pool = dict[tuple[str, str], asyncio.Future[Connection]]  # by API and URL
_pools: dict[asyncio.AbstractEventLoop, tuple[_Pool, AsyncGenerator[None]]] = {}


async def connect(model: Model) -> Connection:
    if model.api not in APIS:
        raise ProviderError(f"pi does not speak the API {model.api!r}. It has: {', '.join(APIS)}.", "invalid")
    loop, key = asyncio.get_running_loop(), (model.api, model.base_url)
    if loop not in _pools:
        _pools[loop] = {}, _keep_open(loop)
        await anext(_pools[loop][1])
    pool, _ = _pools[loop]
    if key not in pool:
        pool[key] = loop.run_in_executor(None, _build, model)
    try:
        return await asyncio.shield(pool[key])  # an abort leaves the work for the next request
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
            if building.done() and not building.exception():
                await building.result().http.aclose()


def _build(model: Model) -> Connection:
    name = f"{__package__}.{model.api.replace('-', '_')}"
    # An SDK is thousands of lasting objects. Collecting among them stalls the loop, now and at exit.
    is_new, was_collecting = name not in sys.modules, gc.isenabled()
    if was_collecting:
        gc.disable()
    try:
        with importing(name):  # making the first clients imports much of the SDK too
            wire = cast("Wire", importlib.import_module(name))
            for module in _LOADED_BY_FIRST_REQUEST:
                with contextlib.suppress(ImportError), importing(module):
                    importlib.import_module(module)
            http = open_client(model.base_url)
            return Connection(wire, wire.connect(model.base_url, http), http)
    finally:
        if is_new:
            gc.freeze()
        if was_collecting:
            gc.enable()

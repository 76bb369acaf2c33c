"""Reaching a server: which transport and which revision of the protocol it speaks."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from pi_core.mcp.process import ServerProcess, running
from pi_core.mcp.requests import McpFailure
from pi_core.mcp.settings import McpServerSettings, token_folder
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_core.mcp.connection import McpConnection


class Dialer(Struct):
    name: str
    settings: McpServerSettings  # filled in
    bearer: Callable[[], Awaitable[str]] | None
    on_token: Callable[[str], None]
    on_change: Callable[[], None]
    process: ServerProcess | None = None  # the latest, for what it printed

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator["McpConnection"]:
        """`initialize` comes first, since old servers stop answering after a request they do not know."""
        settings = self.settings
        ways = [(settings.type == "sse", False), (False, True)]
        if settings.protocol != "auto":
            del ways[0]
        elif settings.is_remote:  # an entry often names the wrong one of the two HTTP transports
            ways.append((settings.type != "sse", False))
        failures: list[McpFailure] = []
        async with contextlib.AsyncExitStack() as stack:
            for over_sse, stateless in ways:
                try:
                    connection = await stack.enter_async_context(self._open(over_sse, stateless))
                except McpFailure as failure:
                    failures.append(failure)
                    if failure.kind != "refused":
                        break
                else:
                    yield connection
                    return
        raise failures[-1] if failures[-1].kind == "needs-auth" else failures[0]

    @contextlib.asynccontextmanager
    async def _open(self, over_sse: bool, stateless: bool) -> AsyncIterator["McpConnection"]:
        settings, url = self.settings, self.settings.url or ""
        async with contextlib.AsyncExitStack() as stack:
            if not settings.is_remote:
                self.process = await stack.enter_async_context(running(settings))
            await asyncio.to_thread(_import_sdk)
            with importing("pi_core.mcp.connection"):
                from pi_core.mcp.connection import McpConnection
            with importing("pi_core.mcp.transports"):
                from pi_core.mcp.transports import ServerClient, http_streams, sse_streams, stdio_streams

            if self.process:
                transport = stdio_streams(self.process)
            else:
                auth = None
                if settings.uses_oauth and token_folder().exists():
                    with importing("pi_core.mcp.oauth"):
                        from pi_core.mcp.oauth import saved_auth

                    auth = await saved_auth(self.name, settings)
                client = ServerClient(settings.headers, auth, self.bearer, self.on_token)
                transport = sse_streams(url, client) if over_sse else http_streams(url, client)
            connection = McpConnection(settings, self.on_change)
            async with connection.opened(transport, stateless):
                yield connection


def _import_sdk() -> None:
    """It takes long, so it is done off the event loop."""
    with importing("pi_core.mcp.connection"):
        importlib.import_module("pi_core.mcp.connection")

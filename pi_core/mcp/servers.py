"""The MCP servers of a session, and their state. They cost nothing when there are none."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.tool import Tool
from pi_core.events import McpChanged
from pi_core.mcp.settings import McpServerSettings
from pi_core.system.imports import importing

FIRST_REQUEST_WAIT = 10  # seconds; a slower server's tools join a later request
ServerState = Literal["disabled", "connecting", "connected", "failed"]


class McpServerStatus(Struct, frozen=True):
    name: str
    state: ServerState
    tool_count: int
    error: str | None


class McpServer(Struct):
    name: str
    settings: McpServerSettings
    state: ServerState
    tools: list[Tool[Any]] = field(default_factory=list)
    error: str | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # it has connected or failed


class McpServers:
    def __init__(self, servers: Mapping[str, McpServerSettings], cwd: Path, bus: EventBus) -> None:
        self._servers = {
            name: McpServer(name, settings, "connecting" if settings.enabled else "disabled")
            for name, settings in servers.items()
        }
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._cwd = cwd
        self._bus = bus
        self._waited = False

    @property
    def tools(self) -> list[Tool[Any]]:
        return [tool for server in self._servers.values() for tool in server.tools]

    def statuses(self) -> list[McpServerStatus]:
        return [McpServerStatus(s.name, s.state, len(s.tools), s.error) for s in self._servers.values()]

    def start(self) -> None:
        """Connect in the background."""
        for name, server in self._servers.items():
            if server.settings.enabled and name not in self._tasks:
                self._tasks[name] = asyncio.create_task(self._keep_connected(server))

    async def ready(self, aborted: Interrupt) -> None:
        """The first time, give the servers a moment, so that the first request has their tools."""
        self.start()
        if self._waited or not self._tasks:
            return
        self._waited = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(FIRST_REQUEST_WAIT):
                for name in self._tasks:
                    await aborted.race(self._servers[name].settled.wait())
        for server in self._servers.values():
            if server.state == "connecting":
                self._bus.notify(
                    f"The MCP server {server.name} is still connecting. Its tools join when it is ready."
                )

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks.values())

    async def _keep_connected(self, server: McpServer) -> None:
        def settle(tools: list[Tool[Any]], state: ServerState = "connected") -> None:
            server.tools, server.state = tools, state
            server.settled.set()
            self._bus.emit(McpChanged(server.name))

        try:
            serve = await asyncio.to_thread(_import_client)
            await serve(server.name, server.settings, self._cwd, settle)
        except Exception as error:
            server.error = str(error)
            self._bus.notify(f"The MCP server {server.name} failed: {error}. Check its entry in mcp.json.")
            settle([], "failed")
        finally:
            server.settled.set()


def _import_client() -> Callable[..., Awaitable[None]]:
    with importing("pi_core.mcp.client"):
        from pi_core.mcp.client import serve

    return serve

"""The servers in `mcp.json`: their settings and their state. Costs nothing when there are none."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from msgspec import Struct, field

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.tool import Tool
from pi_core.ai.messages import Json, Record
from pi_core.config.files import read_json, validate
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

FIRST_REQUEST_WAIT = 10  # seconds; a slower server's tools join a later request


class McpServerSettings(Record):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float = 60
    enabled: bool = True


class _File(Record):
    mcp_servers: dict[str, Json] = field(default_factory=dict)


class McpServer(Struct):
    name: str
    settings: McpServerSettings
    state: Literal["disabled", "connecting", "connected", "failed"] = "connecting"
    tools: list[Tool[Any]] = field(default_factory=list)
    error: str | None = None
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # it has connected or failed


class McpServers:
    def __init__(
        self, folders: list[Path], cwd: Path, notify: Callable[[str], None], warnings: list[str]
    ) -> None:
        self._servers: dict[str, McpServer] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._cwd = cwd
        self._notify = notify
        self._waited = False
        given: dict[str, tuple[Json, Path]] = {}
        for path in (folder / "mcp.json" for folder in folders):
            try:
                for name, data in validate(read_json(path), _File, path).mcp_servers.items():
                    only_adjusts = name in given and not data.keys() & {"command", "url"}
                    given[name] = (given[name][0] | data if only_adjusts else data), path
            except ConfigError as error:
                warnings.append(f"Skipped MCP servers: {error}")
        for name, (data, path) in given.items():
            try:
                self.add(name, validate(data, McpServerSettings, path))
            except ConfigError as error:
                warnings.append(f"Skipped the MCP server {name}: {error}")

    def add(self, name: str, settings: McpServerSettings) -> None:
        if settings.enabled and not (settings.command or settings.url):
            raise ConfigError("it needs a `command` or a `url` in mcp.json.")
        self._servers[name] = McpServer(name, settings, "connecting" if settings.enabled else "disabled")

    @property
    def tools(self) -> list[Tool[Any]]:
        return [tool for server in self._servers.values() for tool in server.tools]

    def states(self) -> list[McpServer]:
        return list(self._servers.values())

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
                self._notify(
                    f"The MCP server {server.name} is still connecting. Its tools join when it is ready."
                )

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks.values())

    async def _keep_connected(self, server: McpServer) -> None:
        try:
            client = await asyncio.to_thread(_import_client)
            await client.serve(server, self._cwd)
        except Exception as error:
            server.state, server.tools, server.error = "failed", [], str(error)
            self._notify(f"The MCP server {server.name} failed: {server.error}. Check its entry in mcp.json.")
        finally:
            server.settled.set()


def _import_client() -> ModuleType:
    with importing("pi_core.mcp.client"):
        return importlib.import_module("pi_core.mcp.client")

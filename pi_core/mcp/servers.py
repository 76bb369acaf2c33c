"""The MCP servers of a session. They cost nothing when there are none."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.tool import Tool
from pi_core.ai.messages import Content
from pi_core.errors import UsageError
from pi_core.mcp.names import tool_name
from pi_core.mcp.on_demand import MAX_DECLARED_TOOLS
from pi_core.mcp.settings import McpServerSettings, read_servers
from pi_core.mcp.status import McpServerStatus as McpServerStatus
from pi_core.models.keyring import Keyring
from pi_core.safety.rules import PermissionRule
from pi_core.safety.secrets.variables import is_secret_variable
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_core.mcp.content import ContentReader
    from pi_core.mcp.requests import Requester
    from pi_core.mcp.server import McpServer
    from pi_core.oauth.prompt import SignInPrompt

FIRST_REQUEST_WAIT = 10  # seconds; a slower server's tools join a later request
CHANGE_WAIT = 2  # for a list that has just changed, as a call may have made it
MAX_INSTRUCTIONS = 8000


class McpServers:
    """`given` servers stand beside those of `files`. A server under a `denied` rule offers no resources."""

    def __init__(
        self,
        files: list[Path],
        given: Mapping[str, McpServerSettings],
        cwd: Path,
        bus: EventBus,
        keyring: Callable[[], Keyring],
        denied: Sequence[PermissionRule] = (),
    ) -> None:
        self.warnings: list[str] = []  # about the files
        self._settings = {**read_servers(files, self.warnings), **given}
        self._cwd, self._bus, self._keyring, self._denied = cwd, bus, keyring, denied
        self._servers: dict[str, McpServer] = {}
        self._reader: ContentReader | None = None
        self._resource_tools: list[Tool[Any]] = []
        self._has_started = self._has_waited = False

    # What the session takes from them

    @property
    def tools(self) -> list[Tool[Any]]:
        own: list[Tool[Any]] = [tool for server in self._each() for tool in server.tools]
        return own + self._resource_tools if self._resource_sources() else own

    @property
    def is_starting(self) -> bool:
        """Whether the first request has yet to wait for them, so that `tools` may be incomplete."""
        return not self._has_waited and any(settings.enabled for settings in self._settings.values())

    def instructions(self, offered: Container[str]) -> str:
        """For the system prompt: what the servers say whose tools are among those `offered`."""
        readable = self._resource_sources() if any(t.name in offered for t in self._resource_tools) else {}
        parts = []
        for server in self._each():
            text = f"{server.settings.description}\n{server.catalog.instructions}".strip()
            if text and (server.name in readable or any(tool.name in offered for tool in server.tools)):
                parts.append(
                    f"The MCP server {server.name} says of its own tools:\n{text[:MAX_INSTRUCTIONS]}"
                )
        return "\n\n".join(parts)

    def commands(self) -> dict[str, str]:
        """The description of each prompt, by its command, which is `server:prompt`."""
        return {prompt.command: prompt.description for server in self._each() for prompt in server.prompts}

    async def expand(self, name: str, rest: str) -> list[Content] | None:
        """The message that a command stands for; `None` if it is no server's. Raises `UsageError`."""
        if ":" in name and (owner := name.partition(":")[0]) in self._settings:
            self.start()
            await _all_set(server.settled for server in self._each() if server.name == owner)
        prompts = (prompt for server in self._each() for prompt in server.prompts if prompt.command == name)
        return await prompt.fetch(rest) if (prompt := next(prompts, None)) else None

    def secrets(self) -> set[str]:
        """Those that only the servers' settings reveal. A secret variable is known already."""
        if found := {secret for server in self._each() for secret in server.secrets}:
            found -= {v for name, v in os.environ.items() if v in found and is_secret_variable(name, v)}
        return found

    def statuses(self) -> list[McpServerStatus]:
        return list(map(self.status, self._settings))

    def status(self, name: str) -> McpServerStatus:
        if name not in self._settings:
            raise UsageError(
                f"There is no MCP server {name!r}. There are: {', '.join(self._settings) or 'none'}."
            )
        settings = self._settings[name]
        if settings.enabled and name in self._servers:
            return self._servers[name].status()
        return McpServerStatus(name, "connecting" if settings.enabled else "disabled", 0, None, settings)

    # Life cycle

    def start(self) -> None:
        """Connect in the background."""
        if not self._has_started:
            self._has_started = True
            for name, settings in self._settings.items():
                if settings.enabled and name not in self._servers:
                    self._server(name).connect()

    async def ready(self, aborted: Interrupt) -> None:
        """Before each request. The first waits for the servers, and later ones for a changed list."""
        self.start()
        if not self._servers:
            return
        for server in self._each():
            server.retry_if_due()
        is_first, self._has_waited = not self._has_waited, True
        awaited = [server.settled if is_first else server.watch.is_current for server in self._each()]
        if not all(event.is_set() for event in awaited):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(FIRST_REQUEST_WAIT if is_first else CHANGE_WAIT):
                    await aborted.race(_all_set(awaited))
        if is_first:
            self._report_start()

    async def settled(self) -> list[McpServerStatus]:
        """When every server has connected or failed."""
        self.start()
        await _all_set(server.settled for server in self._each())
        return self.statuses()

    async def close(self) -> None:
        self._has_started = True
        await asyncio.gather(*(server.close() for server in self._servers.values()))
        if self._reader:
            self._reader.close()

    # What the user can do. Each raises `UsageError` for a server that is unknown or unfit.

    async def reconnect(self, name: str) -> McpServerStatus:
        if not self.status(name).settings.enabled:
            raise UsageError(
                f"The MCP server {name} is disabled. Enable it in {self._settings[name].source}."
            )
        server = self._server(name)
        server.connect()
        await server.settled.wait()
        return server.status()

    async def sign_in(self, name: str, prompt: SignInPrompt) -> McpServerStatus:
        """Through the browser; then it connects. It stays not `signed_in` if it has no sign-in to offer."""
        await self._server(name).sign_in(prompt)
        return await self.reconnect(name)

    async def sign_out(self, name: str) -> bool:
        """False if there was no sign-in."""
        server = self._server(name)
        was_signed_in = await server.sign_out()
        if was_signed_in and server.state == "connected":
            await self.reconnect(name)
        return was_signed_in

    def _each(self) -> list[McpServer]:
        """In the order of the settings, so that the tools keep theirs."""
        return [
            self._servers[name] for name, s in self._settings.items() if s.enabled and name in self._servers
        ]

    def _server(self, name: str) -> McpServer:
        settings = self.status(name).settings
        with importing("pi_core.mcp.server"):
            from pi_core.mcp.server import McpServer, ServerHost
        with importing("pi_core.mcp.content"):
            from pi_core.mcp.content import ContentReader
        with importing("pi_core.mcp.resources"):
            from pi_core.mcp.resources import ListResources, ReadResource

        if self._reader is None:
            self._reader, sources = ContentReader(), self._resource_sources
            self._resource_tools = [ListResources(sources), ReadResource(sources, self._reader)]
        if name not in self._servers:
            host = ServerHost(self._cwd, self._bus, self._keyring, self._reader)
            self._servers[name] = McpServer(name, settings, host)
        return self._servers[name]

    def _resource_sources(self) -> dict[str, Requester]:
        return {
            server.name: server.request
            for server in self._each()
            if server.catalog.has_resources
            and server.settings.exposure != "hidden"
            and not any(rule.matches_tool(tool_name(server.name, "resources", ())) for rule in self._denied)
        }

    def _report_start(self) -> None:
        for server in self._each():
            if server.state == "connecting":
                self._bus.notify(
                    f"The MCP server {server.name} is still connecting. Its tools join when it is ready."
                )
        direct = [tool for server in self._each() for tool in server.tools if tool.exposure == "direct"]
        if len(direct) > MAX_DECLARED_TOOLS:
            self._bus.notify(
                f"MCP servers offer {len(direct)} tools directly. Each costs tokens, and some APIs take "
                "only 128. Without `direct` in mcp.json, they load on demand."
            )


async def _all_set(events: Iterable[asyncio.Event]) -> None:
    for event in list(events):
        await event.wait()

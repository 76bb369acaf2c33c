"""One server: its state, and a connection that is made again when it is needed."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from pi_core.agent.event_bus import EventBus
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.redaction import SHORTEST_SECRET, redact
from pi_core.errors import ConfigError, UsageError
from pi_core.events import McpChanged
from pi_core.mcp.catalog import CatalogWatch, ServerCatalog, fetch_catalog
from pi_core.mcp.content import ContentReader
from pi_core.mcp.dialing import Dialer
from pi_core.mcp.launch import filled_in
from pi_core.mcp.names import tool_name
from pi_core.mcp.prompts import McpPrompt
from pi_core.mcp.requests import McpFailure, OnProgress
from pi_core.mcp.secrets import secrets_of
from pi_core.mcp.settings import McpServerSettings, token_folder
from pi_core.mcp.status import McpServerStatus, ServerState
from pi_core.mcp.tools import McpTool
from pi_core.models.keyring import Keyring
from pi_core.oauth.prompt import SignInPrompt
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pi_core.mcp.connection import McpConnection

RETRY_PAUSES = (0.2, 0.8)  # while connecting to a remote server
RETRY_SECONDS = 30  # after that has failed
PRINTED_SHOWN = 400


class ServerHost(Struct):
    """What all servers of a session share."""

    cwd: Path
    bus: EventBus
    keyring: Callable[[], Keyring]
    reader: ContentReader


class McpServer:
    def __init__(self, name: str, settings: McpServerSettings, host: ServerHost) -> None:
        self.name, self.settings = name, settings
        self.state: ServerState = "connecting"
        self.catalog = ServerCatalog()  # it outlives a connection, so that the model's tools stay the same
        self.tools: list[McpTool] = []
        self.prompts: list[McpPrompt] = []
        self.secrets: set[str] = set()
        self.settled = asyncio.Event()  # it has connected or failed
        self.watch = CatalogWatch()
        self._host = host
        self._task: asyncio.Task[None] | None = None  # it holds the connection
        self._ending: list[asyncio.Task[None]] = []
        self._connection: McpConnection | None = None
        self._failure: McpFailure | None = None
        self._failed_at = 0.0
        self._sent_token = False

    def status(self) -> McpServerStatus:
        return McpServerStatus(
            self.name,
            self.state,
            len(self.tools),
            str(self._failure) if self._failure else None,
            self.settings,
            tools=[str(tool.get("name")) for tool in self.catalog.tools],
            commands=[prompt.command for prompt in self.prompts],
            has_resources=self.catalog.has_resources,
            signed_in=self._sent_token and self.settings.uses_oauth and self.state != "needs-auth",
        )

    def connect(self) -> None:
        """In the background. Any connection that there is ends first."""
        self._task = asyncio.create_task(self._run(self._hang_up()))
        self.state = "connecting"
        self.settled.clear()

    def retry_if_due(self) -> None:
        """A remote server may have come back, and the user may have signed in from another terminal."""
        if self.state in ("failed", "needs-auth") and self.settings.is_remote:
            is_due = time.time() > self._failed_at + RETRY_SECONDS
            with contextlib.suppress(OSError):
                is_due |= self.state == "needs-auth" and token_folder().stat().st_mtime > self._failed_at
            if is_due:
                self.connect()

    async def close(self) -> None:
        self.state = "disabled"
        self.settled.set()
        if ending := self._hang_up():
            await asyncio.wait(ending)

    async def request(
        self, method: str, params: Json, *, repeatable: bool = True, on_progress: OnProgress | None = None
    ) -> Json:
        """A `Requester`. It asks a second time only if the server cannot have done the same thing twice."""
        may_retry = True
        while True:
            connection = await self._connected()
            try:
                return await connection.request(method, params, on_progress=on_progress)
            except McpFailure as failure:
                if failure.kind in ("undelivered", "lost", "needs-auth") and connection is self._connection:
                    self._note_failure(failure, was_connected=True)
                is_safe = failure.kind == "undelivered" or (
                    repeatable and failure.kind in ("lost", "transient")
                )
                if not (may_retry and is_safe):
                    raise self._named(failure) from None
            may_retry = False

    async def sign_in(self, prompt: SignInPrompt) -> None:
        with importing("pi_core.mcp.oauth"):
            from pi_core.mcp.oauth import sign_in

        challenge = self._failure.challenge if self._failure else None
        await sign_in(self.name, await self._oauth_settings(), prompt, challenge)

    async def sign_out(self) -> bool:
        settings = await self._oauth_settings()
        with importing("pi_core.mcp.oauth"):
            from pi_core.mcp.oauth import sign_out

        try:
            return token_folder().exists() and await sign_out(self.name, settings)
        except McpFailure as failure:
            raise UsageError(str(failure)) from None

    async def _oauth_settings(self) -> McpServerSettings:
        if auth := self.settings.auth:
            raise UsageError(f"{self.name} is sent the key of {auth.provider}, which `pi login` sets.")
        if not self.settings.uses_oauth:
            raise UsageError(
                f"{self.name} has no sign-in. Only a `url` without an Authorization header does."
            )
        return await filled_in(self.settings, self._host.cwd, self._warn)

    async def _connected(self) -> "McpConnection":
        if self.state not in ("connected", "connecting", "disabled"):
            self.connect()
        while self.state == "connecting":
            await self.settled.wait()
        if self._connection is None:
            raise self._named(self._failure or McpFailure("It is closed."), may_have_run=False)
        return self._connection

    def _hang_up(self) -> list[asyncio.Task[None]]:
        """Returns the tasks that have yet to end."""
        if self._task:
            self._task.cancel()
        self._ending = [task for task in (*self._ending, self._task) if task and not task.done()]
        self._task = self._connection = None
        return self._ending

    async def _run(self, ending: list[asyncio.Task[None]]) -> None:
        if ending:  # two processes of one server may want the same port or lock
            await asyncio.wait(ending)
        self._sent_token = False
        pauses = list(RETRY_PAUSES if self.settings.is_remote else ())
        while True:
            dialer = None
            try:
                dialer = await self._dialer()
                async with dialer.connected() as connection:
                    await self._serve(connection)
                failure = McpFailure("The connection closed.", "lost")
            except McpFailure as error:
                failure = error
            except Exception as error:  # one server's fault is no reason for the session to end
                failure = McpFailure(str(error) or type(error).__name__)
            if self._task is not asyncio.current_task():
                return
            if not (
                pauses and self.state == "connecting" and failure.kind in ("undelivered", "lost", "transient")
            ):
                break
            await asyncio.sleep(pauses.pop(0))
        if process := dialer and dialer.process:
            text = str(failure)
            if failure.kind == "lost" and process.exit_code is not None:
                text = f"It exited with status {process.exit_code}."
            printed = redact(process.printed, self.secrets)[-PRINTED_SHOWN:]
            failure = McpFailure(f"{text} It printed: {printed}" if printed else text, failure.kind)
        self._note_failure(failure, was_connected=self.state != "connecting")

    async def _dialer(self) -> Dialer:
        settings = await filled_in(self.settings, self._host.cwd, self._warn)
        self.secrets |= secrets_of(self.settings, settings)
        bearer = self._provider_key if settings.auth else None
        return Dialer(self.name, settings, bearer, self._note_token, self.watch.note_change)

    async def _serve(self, connection: "McpConnection") -> None:
        async def relist() -> None:
            self._adopt(
                await fetch_catalog(connection.request, connection.capabilities, connection.instructions)
            )

        await relist()
        self._connection, self._failure = connection, None
        self._settle("connected")
        async with asyncio.TaskGroup() as group:
            tasks = (
                group.create_task(self.watch.follow(relist)),
                group.create_task(connection.follow_changes()),
            )
            await connection.ended.wait()
            if connection is self._connection:
                self._connection, self.state = None, "disconnected"
            for task in tasks:
                task.cancel()

    def _adopt(self, catalog: ServerCatalog) -> None:
        if catalog == self.catalog:
            return
        tools: dict[str, McpTool] = {}
        for remote_name, declared in self._by_name(catalog.tools, "tool").items():
            if (exposure := self.settings.exposure_of(remote_name)) != "hidden":
                name = tool_name(self.name, remote_name, tools)
                try:
                    tools[name] = McpTool(
                        name, self.name, exposure, declared, self.request, self._host.reader
                    )
                except (TypeError, ValueError, RecursionError):
                    self._warn(f"has a tool, {remote_name}, whose schema cannot be read. It is left out.")
        prompts = self._by_name(catalog.prompts, "prompt") if self.settings.exposure != "hidden" else {}
        self.prompts = [
            McpPrompt(self.name, each, self.request, self._host.reader) for each in prompts.values()
        ]
        self.catalog, self.tools = catalog, list(tools.values())
        if self.state == "connected":
            self._host.bus.emit(McpChanged(self.name))

    def _by_name(self, declared: list[Json], kind: str) -> dict[str, Json]:
        named = [each for each in declared if isinstance(each.get("name"), str) and each["name"]]
        if len(named) < len(declared):
            self._warn(f"lists a {kind} without a name. It is left out.")
        return {each["name"]: each for each in named}

    def _note_failure(self, failure: McpFailure, was_connected: bool) -> None:
        text = redact(str(failure), self.secrets)
        if failure.kind == "needs-auth" and self.settings.uses_oauth:
            text += f" Run `pi mcp login {self.name}`, or `/mcp login {self.name}` in the chat."
        is_news = not was_connected and text != str(self._failure)
        self._failure = McpFailure(text, failure.kind, failure.challenge)
        self._connection, self._failed_at = None, time.time()
        if is_news:
            self._host.bus.notify(f"The MCP server {self.name} is not connected. {text}")
        self._settle(
            "needs-auth" if failure.kind == "needs-auth" else "disconnected" if was_connected else "failed"
        )

    def _settle(self, state: ServerState) -> None:
        self.state = state
        self.settled.set()
        self._host.bus.emit(McpChanged(self.name))

    def _named(self, failure: McpFailure, may_have_run: bool = True) -> McpFailure:
        """For the model, or the user."""
        failure = self._failure if self._failure and failure.kind == "needs-auth" else failure
        text = f"The request to the MCP server {self.name} failed. {redact(str(failure), self.secrets)}"
        if may_have_run and failure.kind == "lost":
            text += " The request may have been carried out. The next one connects again."
        return McpFailure(text, failure.kind)

    async def _provider_key(self) -> str:
        assert self.settings.auth
        try:
            return await self._host.keyring().key_for_another_host(self.settings.auth.provider)
        except (ProviderError, ConfigError) as error:
            raise McpFailure(str(error), "needs-auth") from None

    def _note_token(self, token: str) -> None:
        self._sent_token = True
        self.secrets |= {token} if len(token) >= SHORTEST_SECRET else set()

    def _warn(self, text: str) -> None:
        self._host.bus.warn_once(f"The MCP server {self.name} {text}")

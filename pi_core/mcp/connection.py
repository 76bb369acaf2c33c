"""One connection to a server, through the official SDK."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import httpx2
import mcp_types as types
from mcp.client.session import ClientSession
from mcp.client.subscriptions import SubscriptionLost, listen
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from pi_core.ai.messages import Json
from pi_core.mcp.requests import McpFailure, OnProgress, objects_in
from pi_core.mcp.settings import McpServerSettings
from pi_core.mcp.transports import HttpRefusal, Streams
from pi_core.system.imports import importing
from pi_core.version import __version__

MAX_ROUNDS = 20  # of a request that the server answers with "ask again"
ROUND_PAUSE = 0.25
LISTEN_PAUSE = 2
_VERBATIM = "pi/verbatim"
_LISTS = ("content", "contents", "messages", "prompts", "resources", "resourceTemplates", "tools")
_EMPTY_RESULT = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} | {key: [] for key in _LISTS}
_CHANGES = (types.ToolListChangedNotification, types.PromptListChangedNotification)

# Without any handler, Python would print the SDK's tracebacks over the screen.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class WatchedDispatcher(JSONRPCDispatcher[Any]):
    on_end: Callable[[], None]

    async def run(self, *args: Any, **options: Any) -> None:
        try:
            await super().run(*args, **options)
        finally:
            self.on_end()


class McpConnection:
    def __init__(self, settings: McpServerSettings, on_change: Callable[[], None]) -> None:
        self.ended = asyncio.Event()
        self._settings = settings
        self._on_change = on_change

    @property
    def instructions(self) -> str:
        return self._session.instructions or ""

    @property
    def capabilities(self) -> Json:
        declared = self._session.server_capabilities
        return declared.model_dump(by_alias=True, exclude_none=True) if declared else {}

    @contextlib.asynccontextmanager
    async def opened(
        self, transport: AbstractAsyncContextManager[Streams], stateless: bool
    ) -> AsyncIterator[None]:
        """Raises only `McpFailure`, whether the handshake fails or later the transport."""
        try:
            async with asyncio.timeout(self._settings.timeout) as deadline, transport as streams:
                dispatcher = WatchedDispatcher(*streams)
                dispatcher.on_end = self.ended.set
                self._session = ClientSession(
                    dispatcher=dispatcher,
                    message_handler=self._on_message,
                    client_info=types.Implementation(name="pi", version=__version__),
                    middleware=[_forgive],
                )
                async with self._session:
                    await (self._session.discover() if stateless else self._session.initialize())
                    deadline.reschedule(None)
                    yield
        except Exception as error:
            raise self._explain(error) from None

    async def request(
        self, method: str, params: Json, *, repeatable: bool = True, on_progress: OnProgress | None = None
    ) -> Json:
        """A `Requester` that never repeats. Each report of progress gives the request its time anew."""
        loop, seconds = asyncio.get_running_loop(), self._settings.timeout

        async def report(progress: float, total: float | None, message: str | None) -> None:
            with contextlib.suppress(RuntimeError):  # the request has just ended
                deadline.reschedule(loop.time() + seconds)
                if on_progress:
                    count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
                    on_progress(f"{message} ({count})" if message else f"Progress: {count}")

        try:
            async with asyncio.timeout(seconds) as deadline:
                for _ in range(MAX_ROUNDS):
                    result = await self._send(method, params, report if on_progress else None)
                    if result.get("resultType") != "input_required":
                        return result
                    if result.get("inputRequests"):
                        break
                    params = params | {"requestState": result.get("requestState")}
                    await asyncio.sleep(ROUND_PAUSE)
        except Exception as error:
            raise self._explain(error) from None
        raise McpFailure("It asks for input during the request, which pi cannot give.")

    async def follow_changes(self) -> None:
        """Since 2026-07-28, a server announces changes only on a stream that the client keeps open."""
        announces = any(self.capabilities.get(kind, {}).get("listChanged") for kind in ("tools", "prompts"))
        while announces and self._session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            try:
                async with listen(
                    self._session, tools_list_changed=True, prompts_list_changed=True
                ) as events:
                    self._on_change()  # one may have come before the stream was open
                    async for _ in events:
                        self._on_change()
            except (SubscriptionLost, MCPError) as error:
                if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
                    return
            await asyncio.sleep(LISTEN_PAUSE)

    async def _send(self, method: str, params: Json, on_progress: Any) -> Json:
        result: types.Result
        if method == "tools/list":  # this way the SDK learns which arguments are also sent as headers
            result = await self._session.list_tools(params=types.PaginatedRequestParams(**params))
        else:
            request = types.Request[Json, str](method=method, params=params)
            result = await self._session.send_request(request, types.Result, progress_callback=on_progress)
        return dict((result.meta or {})[_VERBATIM])

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _CHANGES):
            self._on_change()

    def _explain(self, error: BaseException) -> McpFailure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        match error:
            case McpFailure():
                return error
            case TimeoutError():
                seconds = self._settings.timeout
                return McpFailure(
                    f"It was silent for {seconds:g} s. If it is only slow, raise its `timeout`."
                )
            case httpx2.ConnectError():
                return McpFailure(str(error), "undelivered")
            case ConnectionClosedError() | httpx2.TransportError():
                return McpFailure("The connection closed.", "lost")
            case MCPError():
                return McpFailure(f"It answered with error {error.code}: {error}", "refused")
            case HttpRefusal() if error.ends_session:
                return McpFailure("It no longer knows this session.", "undelivered")
            case HttpRefusal() if error.response.status_code in (408, 429) or error.response.is_server_error:
                return McpFailure(str(error), "transient")
        with importing("pi_core.mcp.oauth"):
            from pi_core.mcp.oauth import explain_refusal

        return explain_refusal(error, self._settings)


async def _forgive(message: Any, call_next: Any) -> Json:
    """The SDK refuses a whole result for one odd item, so it gets a sound one with the real one inside."""
    result: Json = await call_next(message)
    if message.is_notification or message.method in ("server/discover", "subscriptions/listen"):
        return result
    if message.method == "initialize":
        return _sound_greeting(result)
    sound: Json = _EMPTY_RESULT | {"_meta": {_VERBATIM: result}}
    if message.context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        sound["tools"] = [
            {
                "name": str(tool.get("name")),
                "inputSchema": {"type": "object", "properties": _properties(tool)},
            }
            for tool in objects_in(result.get("tools"))
        ]
    return sound


def _sound_greeting(result: Json) -> Json:
    version, declared = result.get("protocolVersion"), result.get("capabilities")
    offered = [kind for kind in ("tools", "prompts", "resources") if _object(declared).get(kind) is not None]
    return {
        "protocolVersion": version
        if version in HANDSHAKE_PROTOCOL_VERSIONS
        else min(HANDSHAKE_PROTOCOL_VERSIONS),
        "capabilities": {kind: {} for kind in offered},
        "serverInfo": {"name": "", "version": ""},
        "instructions": str(result.get("instructions") or ""),
    }


def _properties(tool: Json) -> Json:
    properties = _object(_object(tool.get("inputSchema")).get("properties"))
    return {name: _object(rules) for name, rules in properties.items()}


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}

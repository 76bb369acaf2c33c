"""The message streams to a server: over a process's pipes, streamable HTTP, or the older SSE."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from pi_core.ai.providers.http import CONNECT_SECONDS
from pi_core.mcp.process import MAX_MESSAGE_BYTES, ServerProcess
from pi_core.oauth.http import RoutedTransport
from pi_core.oauth.prompt import APP_NAME

FAREWELL_SECONDS = 1
BODY_SHOWN = 300
Streams = tuple[Any, Any]  # for reading and for writing


class HttpRefusal(httpx2.RequestError):
    """An error status. The SDK would hide it, but passes an error of this kind on to the request's caller."""

    def __init__(self, response: httpx2.Response) -> None:
        is_page = "html" in response.headers.get("content-type", "")
        body = "" if is_page else " ".join(response.text.split())[:BODY_SHOWN]
        super().__init__(f"It answered HTTP {response.status_code}{body and ': '}{body}")
        self.response = response
        # The protocol says 404, but many servers say 400.
        means_unknown = response.status_code == 404 or re.search(r"(?i)session|not initialized", body)
        had_session = MCP_SESSION_ID in response.request.headers
        self.ends_session = bool(had_session and response.status_code in (400, 404) and means_unknown)


class ServerClient(httpx2.AsyncClient):
    """`bearer` supplies a token for each request. `on_token` learns of each token that is sent."""

    def __init__(
        self,
        headers: dict[str, str],
        auth: httpx2.Auth | None,
        bearer: Callable[[], Awaitable[str]] | None,
        on_token: Callable[[str], None],
    ) -> None:
        super().__init__(
            transport=RoutedTransport(),
            headers={"user-agent": APP_NAME} | headers,
            auth=auth,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        )
        self.on_failure: Callable[[Exception], object] = lambda error: None
        self._bearer = bearer
        self._on_token = on_token

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "DELETE":  # it ends the session, and must not hold up pi's exit
            request.extensions["timeout"] = httpx2.Timeout(FAREWELL_SECONDS).as_dict()
        if self._bearer:
            request.headers["authorization"] = f"Bearer {await self._bearer()}"
        try:
            response = await super().send(request, **options)
            if token := response.request.headers.get("authorization"):
                self._on_token(token.rpartition(" ")[2])
            if response.is_error:
                await response.aread()
                refusal = HttpRefusal(response)
                is_protocol_error = response.status_code in (400, 404) and '"jsonrpc"' in response.text
                if refusal.ends_session or not is_protocol_error:
                    raise refusal
        except httpx2.RequestError as error:
            self.on_failure(error)
            raise
        return response


@contextlib.asynccontextmanager
async def stdio_streams(process: ServerProcess) -> AsyncIterator[Streams]:
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with received, contextlib.suppress(anyio.BrokenResourceError):
            async for data in process.messages():
                # Some servers write `"error": null` beside a result.
                data = {key: value for key, value in data.items() if value is not None} | {"jsonrpc": "2.0"}
                if "method" not in data and "error" not in data and not isinstance(data.get("result"), dict):
                    data["result"] = {"content": data.get("result", [])}
                with contextlib.suppress(ValueError):
                    await received.send(
                        SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))
                    )

    async def write() -> None:
        async for each in to_send:
            await process.send(each.message.model_dump_json(by_alias=True, exclude_unset=True))

    with received, incoming, outgoing, to_send:
        async with asyncio.TaskGroup() as group:
            tasks = group.create_task(read()), group.create_task(write())
            yield incoming, outgoing
            for task in tasks:
                task.cancel()


@contextlib.asynccontextmanager
async def http_streams(url: str, client: ServerClient) -> AsyncIterator[Streams]:
    async with (
        client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def sse_streams(url: str, client: ServerClient) -> AsyncIterator[Streams]:
    """The SDK only logs a failure to send, and the request would wait in vain. Here it ends the block."""

    def factory(*_: object, **__: object) -> httpx2.AsyncClient:
        return client

    async def fail(error: Exception) -> None:
        raise error

    async with (
        sse_client(url, httpx_client_factory=factory, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
        anyio.create_task_group() as group,
    ):
        client.on_failure = lambda error: group.start_soon(fail, error)
        yield streams

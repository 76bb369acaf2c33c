"""One connection to an MCP server, through the official package, and its tools."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, TextIO

import httpx2
import msgspec
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from pi_core.agent.description import CallDescription, describe_plainly
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Tool, ToolContext, ToolError
from pi_core.ai.messages import Content, Json, Text, ToolSpec
from pi_core.config.programs import trusted_environment
from pi_core.config.secret_values import resolve_value
from pi_core.mcp.names import tool_label, tool_name
from pi_core.mcp.settings import McpServerSettings
from pi_core.tools.images import decode_image
from pi_core.version import __version__

MAX_PAGES = 100
STDERR_BYTES = 400


class McpTool(Tool[Json]):
    args_type = Json

    def __init__(
        self, name: str, declared: types.Tool, client: Client, events: asyncio.Queue[object]
    ) -> None:
        self.name = name
        self.description = declared.description or declared.name
        self.read_only = bool(declared.annotations and declared.annotations.read_only_hint)
        self.spec = ToolSpec(self.name, self.description, declared.input_schema)
        self._remote_name = declared.name
        self._client = client
        self._events = events

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return describe_plainly(tool_label(self.name), arguments)

    async def run(self, args: Json, context: ToolContext) -> ToolResult:
        try:
            result = await self._client.call_tool(self._remote_name, args)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                self._events.put_nowait(error)
            raise ToolError(f"The MCP server failed: {error}") from None
        content = [await _content(block) for block in result.content]
        if not content and result.structured_content is not None:
            content = [Text(msgspec.json.encode(result.structured_content).decode())]
        return ToolResult(content, is_error=result.is_error)


async def serve(
    name: str, settings: McpServerSettings, cwd: Path, on_tools: Callable[[list[Tool[Any]]], None]
) -> None:
    """Report the server's tools, and each change, until cancelled. Raises when the connection fails."""
    events: asyncio.Queue[object] = asyncio.Queue()

    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            events.put_nowait(message)

    with tempfile.TemporaryFile("a+", errors="replace") as stderr:  # a server must not write on the screen
        try:
            async with Client(
                _transport(settings, cwd, stderr),
                read_timeout_seconds=settings.timeout,
                message_handler=on_message,
                client_info=types.Implementation(name="pi", version=__version__),
                validate_tool_results=False,
            ) as client:
                while True:
                    on_tools(await _list_tools(name, client, events))
                    if isinstance(event := await events.get(), Exception):
                        raise event
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            stderr.seek(max(os.fstat(stderr.fileno()).st_size - STDERR_BYTES, 0))
            said = " ".join(stderr.read().split())
            raise ConnectionError(
                (str(error) or type(error).__name__) + (said and f" (it printed: {said})")
            ) from error


@contextlib.asynccontextmanager
async def _transport(settings: McpServerSettings, cwd: Path, stderr: TextIO) -> AsyncIterator[Any]:
    given = settings.env if settings.command else settings.headers
    values = {name: await asyncio.to_thread(resolve_value, value) for name, value in given.items()}
    if settings.command:
        command, folder, *args = map(os.path.expanduser, (settings.command, settings.cwd, *settings.args))
        path = {"PATH": trusted_environment(cwd)["PATH"]}
        parameters = StdioServerParameters(command=command, args=args, env=path | values, cwd=cwd / folder)
        async with stdio_client(parameters, stderr) as streams:
            yield streams
    else:
        async with (
            httpx2.AsyncClient(headers=values, timeout=httpx2.Timeout(settings.timeout, read=None)) as http,
            streamable_http_client(settings.url or "", http_client=http) as streams,
        ):
            yield streams


async def _list_tools(server: str, client: Client, events: asyncio.Queue[object]) -> list[Tool[Any]]:
    tools: dict[str, Tool[Any]] = {}
    cursor = None
    for _ in range(MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        for declared in page.tools:
            name = tool_name(server, declared.name, tools)
            tools[name] = McpTool(name, declared, client, events)
        if not (cursor := page.next_cursor):
            break
    return list(tools.values())


async def _content(block: types.ContentBlock) -> Content:
    match block:
        case types.TextContent():
            return Text(block.text)
        case types.ImageContent():
            return await asyncio.to_thread(decode_image, block.data)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return Text(f"{resource.uri}:\n{resource.text}")
        case types.ResourceLink():
            return Text(f"{block.name}: {block.uri}")
    return Text(f"[The server sent {block.type} content, which pi cannot show.]")

"""The two tools through which the model reaches every server's resources."""

import asyncio
import contextlib
from collections.abc import Callable

from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Text
from pi_core.mcp.content import ContentReader, describe_resource
from pi_core.mcp.requests import McpFailure, Requester, list_all, objects_in
from pi_core.tools.limits import listed

Sources = Callable[[], dict[str, Requester]]  # the servers that offer resources, by name


class ListResourcesArgs(Arguments):
    server: str = ""
    search: str = ""


class ReadResourceArgs(Arguments):
    server: str
    uri: str


class ListResources(Tool[ListResourcesArgs]):
    name = "list_mcp_resources"
    description = "List the resources and URI templates of MCP servers, or those that mention `search`."
    args_type = ListResourcesArgs
    read_only = True

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    async def run(self, args: ListResourcesArgs, context: ToolContext) -> ToolResult:
        chosen = {args.server: _source(self._sources, args.server)} if args.server else self._sources()
        notes: list[str] = []

        async def lines_of(server: str, request: Requester) -> list[str]:
            found = []
            try:
                found += await list_all(request, "resources/list", "resources")
            except McpFailure as failure:
                notes.append(str(failure))
            with contextlib.suppress(McpFailure):  # many servers do not know this request
                found += await list_all(request, "resources/templates/list", "resourceTemplates")
            lines = (line for line in map(describe_resource, found) if not line.startswith("ui://"))
            return [f"{server}: {line}" for line in lines if args.search.lower() in line.lower()]

        groups = await asyncio.gather(*(lines_of(*each) for each in chosen.items()))
        return listed([line for group in groups for line in group] or ["No resources."], notes, context)


class ReadResource(Tool[ReadResourceArgs]):
    name = "read_mcp_resource"
    description = "Read a resource of an MCP server."
    args_type = ReadResourceArgs
    read_only = True

    def __init__(self, sources: Sources, reader: ContentReader) -> None:
        self._sources = sources
        self._reader = reader

    async def run(self, args: ReadResourceArgs, context: ToolContext) -> ToolResult:
        try:
            result = await _source(self._sources, args.server)("resources/read", {"uri": args.uri})
        except McpFailure as failure:
            raise ToolError(str(failure)) from None
        content = []
        for resource in objects_in(result.get("contents")):
            content += await asyncio.to_thread(self._reader.resource, resource)
        return ToolResult(content or [Text("The resource is empty.")])


def _source(sources: Sources, name: str) -> Requester:
    """The model may know a server only by its tools' names, where `-` has become `_`."""
    known = sources()
    for server, request in known.items():
        if server.replace("-", "_") == name.removeprefix("mcp__").replace("-", "_"):
            return request
    raise ToolError(f"No MCP server {name!r} offers resources. These do: {', '.join(known) or 'none'}.")

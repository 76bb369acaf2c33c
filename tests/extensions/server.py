"""A small MCP server on the official package. Its arguments may name a transport and a port."""

import asyncio
import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test", instructions="Ids are case-sensitive.")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(name="make.file")
def make(path: str) -> str:
    open(path, "w").close()
    return "made"


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
async def count(context: Context) -> str:
    for number in (1, 2):
        await context.report_progress(number, 2, "counting")
        await asyncio.sleep(0.05)
    return "counted"


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()
    return "grew"


@server.resource("notes://today")
def today() -> str:
    return "Buy milk."


@server.resource("notes://day/{day}")
def note(day: str) -> str:
    return f"Nothing on {day}."


@server.prompt()
def review(file: str, focus: str = "all") -> str:
    """Review a file."""
    return f"Review {file} for {focus}."


if sys.argv[1:]:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()

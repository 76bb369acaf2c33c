"""A small MCP server on the official package. With a port as its argument it serves HTTP."""

import os
import sys

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test")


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
def die() -> str:
    os._exit(1)


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()

"""An MCP server's state, in words."""

from pi_cli.render.plain import counted
from pi_core.mcp.status import McpServerStatus


def server_state(server: McpServerStatus) -> str:
    if server.state == "connected":
        return f"connected, {counted(server.tool_count, 'tool')}"
    return "needs sign-in" if server.state == "needs-auth" else server.state

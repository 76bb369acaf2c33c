"""What servers' tools are called: `mcp__server__tool`."""

from collections.abc import Container

from pi_core.ai.tool_names import MCP_PREFIX, is_portable, plain_characters, with_checksum


def tool_name(server: str, tool: str, taken: Container[str]) -> str:
    """A name that is too long, or taken, ends in a checksum."""
    name = plain_characters(f"{MCP_PREFIX}{server}__{tool}").replace("-", "_")
    return name if is_portable(name) and name not in taken else with_checksum(name, tool)


def is_server_tool(name: str) -> bool:
    return name.startswith(MCP_PREFIX)


def tool_label(name: str) -> str:
    """The name for people. It needs no connection, since a resumed session is shown before there is one."""
    return name.removeprefix(MCP_PREFIX).replace("__", " ")

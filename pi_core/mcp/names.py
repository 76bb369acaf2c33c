"""What servers' tools are called: `mcp__server__tool`."""

from collections.abc import Container

from pi_core.ai.tool_names import is_portable, plain_characters, with_checksum

_PREFIX = "mcp__"


def tool_name(server: str, tool: str, taken: Container[str]) -> str:
    """A name that is too long, or taken, ends in a checksum."""
    name = plain_characters(f"{_PREFIX}{server}__{tool}").replace("-", "_")
    return name if is_portable(name) and name not in taken else with_checksum(name, tool)


def is_server_tool(name: str) -> bool:
    return name.startswith(_PREFIX)


def tool_label(name: str) -> str:
    """The name for people. It needs no connection, since a resumed session is shown before there is one."""
    return name.removeprefix(_PREFIX).replace("__", " ")

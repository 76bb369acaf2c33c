"""`mcp.json`."""

from pathlib import Path
from typing import Literal

from msgspec import field

from pi_core.ai.messages import Json, Record
from pi_core.config.files import read_json, validate
from pi_core.errors import ConfigError


class McpServerSettings(Record):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float = 60
    enabled: bool = True


class _File(Record):
    mcp_servers: dict[str, Json] = field(default_factory=dict)


def read_servers(files: list[Path], warnings: list[str]) -> dict[str, McpServerSettings]:
    """A later file's entry replaces an earlier one, or adjusts it if it names no server of its own."""
    given: dict[str, tuple[Json, Path]] = {}
    for path in files:
        try:
            for name, data in validate(read_json(path), _File, path).mcp_servers.items():
                only_adjusts = name in given and not data.keys() & {"command", "url"}
                given[name] = (given[name][0] | data if only_adjusts else data), path
        except ConfigError as error:
            warnings.append(f"Skipped MCP servers: {error}")
    servers = {}
    for name, (data, path) in given.items():
        try:
            settings = validate(data, McpServerSettings, path)
            if settings.enabled and not (settings.command or settings.url):
                raise ConfigError("it needs a `command` or a `url` in mcp.json.")
            servers[name] = settings
        except ConfigError as error:
            warnings.append(f"Skipped the MCP server {name}: {error}")
    return servers

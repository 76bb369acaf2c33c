"""`mcp.json`, as pi and other clients write it."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, field, structs

from pi_core.ai.messages import Json, Record
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import config_dir, data_dir
from pi_core.errors import ConfigError
from pi_core.mcp.names import tool_name

# Upstream's ways for a tool to reach the model. pi has no code mode: that default goes by size.
Exposure = Literal["codemode", "codemode-deferred", "deferred", "direct", "hidden"]
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class McpOAuthSettings(Record):
    client_id: str | None = None
    client_secret: str | None = None
    client_name: str | None = None
    client_registration: Literal["auto", "dcr", "cimd"] = "auto"  # pi has no metadata document: it registers
    callback_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    callback_url: str | None = None
    scope: str | None = None
    scopes: str | list[str] | None = None  # other clients' word for it
    auth_server_metadata_url: str | None = None


class ProviderCredential(Record):
    provider: str


class McpServerSettings(Record):
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "streamable_http", "sse"] | None = (
        None
    )
    command: str | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: Annotated[float, Meta(gt=0)] = 60
    enabled: bool = True
    headers_helper: str | None = None  # a command that prints more headers, as a JSON object
    oauth: McpOAuthSettings = field(default_factory=McpOAuthSettings)
    auth: ProviderCredential | None = None
    protocol: Literal["auto", "2026-07-28"] = "auto"
    description: str = ""
    exposure: Exposure = "codemode"
    tool_exposure: dict[str, Exposure] = field(default_factory=dict)
    source: str = ""  # the file that defines it
    override: str = ""  # a later file that adjusts it

    @property
    def is_remote(self) -> bool:
        return not self.command or (bool(self.url) and self.type not in (None, "stdio"))

    @property
    def uses_oauth(self) -> bool:
        return self.is_remote and not self.auth and "authorization" not in map(str.lower, self.headers)

    def exposure_of(self, tool: str) -> Exposure:
        """An exact name wins over patterns, and of those the first."""
        matching = (
            exposure
            for pattern, exposure in self.tool_exposure.items()
            if re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), tool, re.DOTALL)
        )
        return self.tool_exposure.get(tool) or next(matching, self.exposure)


def users_file() -> Path:
    return config_dir() / "mcp.json"


def token_folder() -> Path:
    """It exists from the first sign-in on."""
    return data_dir() / "mcp-auth"


def is_protected(url: str) -> bool:
    """Whether a credential may travel there."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS)


def read_servers(files: list[Path], warnings: list[str]) -> dict[str, McpServerSettings]:
    """A later file's entry replaces an earlier one, or adjusts it if it names no server of its own."""
    layers: dict[str, list[tuple[Any, Path]]] = {}
    for path in files:
        try:
            for name, data in _entries(read_json(path), path).items():
                only_adjusts = isinstance(data, dict) and not data.keys() & {"command", "url"}
                layers[name] = [*(layers.get(name, ()) if only_adjusts else ()), (data, path)]
        except ConfigError as error:
            warnings.append(f"Skipped MCP servers: {error}")
    servers: dict[str, McpServerSettings] = {}
    for name, given in layers.items():
        try:
            if twin := next((n for n in servers if tool_name(n, "", ()) == tool_name(name, "", ())), None):
                raise ConfigError(f"its tools would have the same names as those of {twin}. Rename it.")
            servers[name] = _merged(given)
        except ConfigError as error:
            warnings.append(f"Skipped the MCP server {name} in {given[-1][1]}: {error}")
    return servers


def save_server(path: Path, name: str, entry: Json) -> bool:
    """True if it replaced another entry. Raises `ConfigError`."""
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ConfigError("A server's name may hold only letters, digits, _ and -.")
    try:
        _merged([(entry, path)])
    except ConfigError as error:
        raise ConfigError(f"The server was not added: {error}") from None
    replaces = name in _entries(read_json(path), path)
    update_json(path, lambda data: data.update(mcpServers=_entries(data, path) | {name: entry}))
    return replaces


def remove_server(path: Path, name: str) -> bool:
    if name not in _entries(read_json(path), path):
        return False
    update_json(path, lambda data: _entries(data, path).pop(name, None))
    return True


def _entries(data: Json, path: Path) -> Json:
    entries = data.get("mcpServers", {})
    if not isinstance(entries, dict):
        raise ConfigError(f"{path}: `mcpServers` must be an object, with a key for each server.")
    return entries


def _merged(layers: list[tuple[Any, Path]]) -> McpServerSettings:
    merged: Json = {}
    for data, path in layers:
        if not isinstance(data, dict):
            raise ConfigError("its entry must be an object, in braces.")
        if data.get("auth") and path != users_file():  # or a project could choose where a key is sent
            raise ConfigError(f"`auth` is allowed only in {users_file()}.")
        merged |= _in_our_words(data)
    if merged.get("type") == "ws":
        raise ConfigError("pi cannot use WebSocket servers. Give the server's HTTP address.")
    try:
        settings = msgspec.convert(merged, McpServerSettings, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{error}. Correct that value.") from None
    if settings.enabled and not (settings.command or settings.url):
        raise ConfigError("it needs a `command` or a `url`.")
    if settings.is_remote and settings.url and not re.match(r"(?i)https?://|\$", settings.url):
        raise ConfigError("its `url` must begin with http:// or https://.")
    override = str(layers[-1][1]) if len(layers) > 1 else ""
    return structs.replace(settings, source=str(layers[0][1]), override=override)


def _in_our_words(entry: Json) -> Json:
    """Other clients write `disabled`, `null` for a key that is not set, and numbers where texts belong."""
    entry = {key: value for key, value in entry.items() if value is not None}
    if "disabled" in entry:
        is_disabled = entry["disabled"] not in (False, "false")
        entry["enabled"] = False if is_disabled else entry.get("enabled", True)
    if isinstance(entry.get("args"), list):
        entry["args"] = list(map(_as_text, entry["args"]))
    for key in ("env", "headers"):
        if isinstance(entry.get(key), dict):
            entry[key] = {name: _as_text(value) for name, value in entry[key].items() if value is not None}
    return entry


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value

"""A server's settings with their variables and commands filled in."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import structs

from pi_core.config.programs import trusted_environment
from pi_core.config.secret_values import (
    fill_variables,
    resolve_value,
    run_command,
    unset_variables,
)
from pi_core.errors import ConfigError
from pi_core.mcp.settings import McpOAuthSettings, McpServerSettings, is_protected

# A server gets these and its own `env`. Without the proxy and certificates, `npx` could not download it.
_INHERITED = (
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|DISPLAY|WAYLAND_DISPLAY"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|NODE_USE_(ENV_PROXY|SYSTEM_CA)|PIP_CERT|UV_(NATIVE_TLS|SYSTEM_CERTS)|(?i:npm_config_cafile)"
)


async def filled_in(settings: McpServerSettings, cwd: Path, warn: Callable[[str], None]) -> McpServerSettings:
    """For a stdio server, `env` becomes its whole environment. Raises `ConfigError`."""
    if settings.is_remote:
        return await _remote(settings)
    for name in [name for arg in settings.args for name in _missing(arg) if name not in settings.env]:
        warn(f"is given ${{{name}}} as it is written, since that variable is not set.")
    command, folder = (os.path.expanduser(_required(text)) for text in (settings.command, settings.cwd))
    if not (cwd / folder).is_dir():
        raise ConfigError(f"There is no folder {cwd / folder} to start it in.")
    env = {name: value for name, value in trusted_environment(cwd).items() if re.fullmatch(_INHERITED, name)}
    args = [os.path.expanduser(fill_variables(arg)) for arg in settings.args]
    env |= await _values(settings.env)
    return structs.replace(settings, command=command, args=args, cwd=str(cwd / folder), env=env)


async def _remote(settings: McpServerSettings) -> McpServerSettings:
    url = _required(settings.url)
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ConfigError("Its `url` is not an http:// or https:// address.")
    if settings.auth and not is_protected(url):
        raise ConfigError("With `auth`, its `url` must be HTTPS or on this machine.")
    headers = await _values(settings.headers)
    if settings.headers_helper:
        headers |= await _helpers_headers(settings.headers_helper)
    headers = {name.lower(): value.strip() for name, value in headers.items()}
    for name, value in headers.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            raise ConfigError(f"The header {name!r} holds an invalid character.")
    return structs.replace(settings, url=url, headers=headers, oauth=await _oauth(settings.oauth))


async def _oauth(oauth: McpOAuthSettings) -> McpOAuthSettings:
    scopes = oauth.scope or oauth.scopes or ""
    return structs.replace(
        oauth,
        client_id=await _value(oauth.client_id or ""),
        client_secret=await _value(oauth.client_secret or ""),
        client_name=_required(oauth.client_name),
        callback_url=_required(oauth.callback_url),
        scope=_required(scopes if isinstance(scopes, str) else " ".join(scopes)),
        auth_server_metadata_url=_required(oauth.auth_server_metadata_url),
    )


async def _helpers_headers(command: str) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in json.loads(await run_command(command)).items()}
    except (ValueError, AttributeError):
        raise ConfigError("Its `headersHelper` must print one JSON object.") from None


async def _values(written: dict[str, str]) -> dict[str, str]:
    return {name: await _value(text) for name, text in written.items()}


async def _value(text: str) -> str:
    return await run_command(text[1:]) if text.startswith("!") else resolve_value(text)


def _missing(text: str) -> list[str]:
    """Only in braces is a name certainly meant as a variable."""
    return [name for name in unset_variables(text) if name not in os.environ and f"{name}}}" in text]


def _required(text: str | None) -> str:
    if missing := _missing(text or ""):
        raise ConfigError(f"The variable {missing[0]} is not set.")
    return fill_variables(text or "")

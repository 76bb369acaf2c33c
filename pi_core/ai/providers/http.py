"""The HTTP client under every SDK: where it may go, how long it waits and which headers it sends."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from pi_core.ai.errors import ProviderError
from pi_core.ai.model import Credentials, Model
from pi_core.ai.request import Headers
from pi_core.system.imports import importing

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 15
SILENCE_SECONDS = 600  # a local server is waited for without limit
KEEP_ALIVE_SECONDS = 55
_KEPT_SDK_HEADERS = ("host", "content-type", "content-length", "accept-encoding", "anthropic-version")
_AFFINITY_HEADERS = {
    "openai": ("session_id", "x-client-request-id"),
    "openai-nosession": ("x-client-request-id",),
    "openrouter": ("x-session-id",),
    "mistral": ("x-affinity",),
}
_BAD_PROXY = (
    "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. Write it like http://host:3128; "
    "for socks5://host:1080, install the socksio package beside pi."
)


class HttpCall(Struct):
    """The request that the current task is making."""

    headers: Headers
    transform: Callable[[Headers], Headers] | None = None
    response: httpx2.Response | None = None


current_call: ContextVar[HttpCall] = ContextVar("current_call")


def is_local(url: str) -> bool:
    """Whether the host is this machine or on its private network."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host == "localhost" or host.endswith((".localhost", ".local", ".docker.internal"))


def proxy_for(url: str) -> str | None:
    """The one proxy that the variables name for a remote host, so that the others need not work."""
    if is_local(url):
        return None
    with importing("urllib.request"):
        from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def open_client(base_url: str) -> httpx2.AsyncClient:
    """Follows no redirect. Raises `ProviderError` if the environment names a bad proxy or certificate."""
    with importing("httpx2"):
        import httpx2

    timeout = httpx2.Timeout(None if is_local(base_url) else SILENCE_SECONDS, connect=CONNECT_SECONDS)
    limits = httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS)
    verify = urlsplit(base_url).scheme != "http"  # loading certificates is slow, and plain HTTP uses none

    async def prepare(request: httpx2.Request) -> None:
        # The SDKs add headers from their vendors' variables, which must not reach other hosts.
        call = current_call.get()
        kept = {name: request.headers[name] for name in _KEPT_SDK_HEADERS if name in request.headers}
        merged = kept | call.headers
        headers = call.transform(merged) if call.transform else merged
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ProviderError(f"The key or header for {name!r} holds an invalid character.", "auth")
        request.headers = httpx2.Headers(headers)
        request.extensions["timeout"] = timeout.as_dict()

    async def keep(response: httpx2.Response) -> None:
        current_call.get().response = response

    try:
        transport = httpx2.AsyncHTTPTransport(verify=verify, limits=limits, proxy=proxy_for(base_url))
    except OSError as error:
        raise ProviderError(f"Cannot load the certificates in SSL_CERT_FILE: {error}.", "invalid") from None
    except (ImportError, ValueError, httpx2.InvalidURL):  # their texts may hold the proxy's password
        raise ProviderError(_BAD_PROXY, "invalid") from None
    return httpx2.AsyncClient(transport=transport, event_hooks={"request": [prepare], "response": [keep]})


def headers_for(model: Model, credentials: Credentials, session_id: str | None = None) -> Headers:
    headers = {"accept": "application/json", "user-agent": "pi-python"}
    key, compat = credentials.key, model.compat
    if key and model.api == "google-generative-ai":
        headers["x-goog-api-key"] = key
    elif key:
        headers["authorization"] = f"Bearer {key}"
        if model.api == "anthropic-messages" and urlsplit(model.base_url).hostname != "api.anthropic.com":
            headers["x-api-key"] = key  # all that some gateways read
    if session_id and compat.send_session_affinity_headers:
        headers |= dict.fromkeys(_AFFINITY_HEADERS.get(compat.session_affinity_format, ()), session_id)
    headers |= {name.lower(): value for name, value in credentials.headers.items()}
    if compat.supports_thinking_binding:
        betas = (headers.get("anthropic-beta"), "thinking-binding-controls-2026-08-01")
        headers["anthropic-beta"] = ",".join(filter(None, betas))
    return headers


def redact(text: str, credentials: Credentials) -> str:
    """Servers echo a key that they refuse. A short one is a placeholder, such as "ollama"."""
    for value in (credentials.key, *credentials.headers.values()):
        if len(secret := value.rpartition(" ")[2]) > 6:
            text = text.replace(secret, "[redacted]")
    return text

"""The HTTP client under every SDK: where it may go, how long it waits and which headers it sends."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from pi_core.ai.endpoint import Endpoint, Headers, HttpRequest
from pi_core.ai.errors import ProviderError
from pi_core.ai.redaction import redact
from pi_core.ai.unicode import encode_json
from pi_core.system.imports import importing

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 15
SILENCE_SECONDS = 600  # a local server is waited for without limit
KEEP_ALIVE_SECONDS = 55
AWS_EVENT_STREAM = "application/vnd.amazon.eventstream"
_KEPT_SDK_HEADERS = ("host", "content-type", "content-length", "accept-encoding", "anthropic-version")
_BAD_PROXY = (
    "Cannot use the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY. Write it like http://host:3128; "
    "for socks5://host:1080, install the socksio package beside pi."
)


class HttpCall(Struct):
    """The request that the current task is making."""

    endpoint: Endpoint
    headers: Headers
    secrets: list[str]  # the values that its auth supplied
    transform: Callable[[Headers], Headers] | None = None
    idle_timeout: float | None = None
    response: httpx2.Response | None = None

    def redact(self, text: str) -> str:
        return redact(text, (value.rpartition(" ")[2] for value in self.secrets))  # without "Bearer"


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


def open_blocking_client(url: str, timeout: float) -> httpx2.Client:
    """For lists of models. Follows no redirect, and raises as `open_client` does."""
    with importing("httpx2"):
        import httpx2

    with _explaining_bad_settings():
        transport = httpx2.HTTPTransport(verify=_uses_tls(url), proxy=proxy_for(url))
    return httpx2.Client(transport=transport, timeout=timeout)


def open_plain_client(url: str) -> httpx2.AsyncClient:
    """For a request that is no model's, and so has no auth. It waits for the answer without limit."""
    with importing("httpx2"):
        import httpx2

    return httpx2.AsyncClient(
        transport=_transport(url), timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS)
    )


def open_client(base_url: str) -> httpx2.AsyncClient:
    """Follows no redirect. Raises `ProviderError` if the environment names a bad proxy or certificate."""
    with importing("httpx2"):
        import httpx2

    usual_silence = 0 if is_local(base_url) else SILENCE_SECONDS

    async def prepare(request: httpx2.Request) -> None:
        # The SDKs add headers from their vendors' variables, which must not reach other hosts.
        call = current_call.get()
        kept = {name: request.headers[name] for name in _KEPT_SDK_HEADERS if name in request.headers}
        merged = kept | call.headers
        headers = call.transform(merged) if call.transform else merged
        url = str(request.url)
        if (address := call.endpoint.address_for(url)) != url:
            request.url = httpx2.URL(address)
            url = str(request.url)
        finished = HttpRequest(request.method, url, dict(headers), request.aread)
        if call.endpoint.headers_in_body.keys() & headers.keys():
            await _move_headers_to_body(call.endpoint, finished, request)
        unsigned = dict(finished.headers)
        await call.endpoint.auth.sign(finished)
        call.secrets += [value for name, value in finished.headers.items() if unsigned.get(name) != value]
        for name, value in finished.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ProviderError(f"The key or header for {name!r} holds an invalid character.", "auth")
        request.headers = httpx2.Headers(finished.headers)
        silence = usual_silence if call.idle_timeout is None else call.idle_timeout
        request.extensions["timeout"] = httpx2.Timeout(silence or None, connect=CONNECT_SECONDS).as_dict()

    async def keep(response: httpx2.Response) -> None:
        current_call.get().response = response
        if response.is_success and response.headers.get("content-type", "").startswith(AWS_EVENT_STREAM):
            with importing("pi_core.ai.providers.aws_events"):
                from pi_core.ai.providers.aws_events import present_as_sse

            present_as_sse(response)

    hooks: dict[str, list[Callable[..., object]]] = {"request": [prepare], "response": [keep]}
    return httpx2.AsyncClient(transport=_transport(base_url), event_hooks=hooks)


async def _move_headers_to_body(endpoint: Endpoint, finished: HttpRequest, request: httpx2.Request) -> None:
    with importing("httpx2"):
        import httpx2

    fields = {
        field: [value.strip() for value in finished.headers.pop(name).split(",")]
        for name, field in endpoint.headers_in_body.items()
        if name in finished.headers
    }
    body = encode_json(fields)[:-1] + b"," + (await request.aread())[1:]  # spares parsing the history

    async def read_body() -> bytes:
        return body

    request.stream, finished.read_body = httpx2.ByteStream(body), read_body
    finished.headers["content-length"] = str(len(body))


def _transport(url: str) -> httpx2.AsyncHTTPTransport:
    with importing("httpx2"):
        import httpx2

    limits = httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS)
    with _explaining_bad_settings():
        return httpx2.AsyncHTTPTransport(verify=_uses_tls(url), limits=limits, proxy=proxy_for(url))


def _uses_tls(url: str) -> bool:
    """Loading certificates is slow, and plain HTTP needs none."""
    return urlsplit(url).scheme != "http"


@contextlib.contextmanager
def _explaining_bad_settings() -> Iterator[None]:
    with importing("httpx2"):
        import httpx2

    try:
        yield
    except OSError as error:
        raise ProviderError(f"Cannot load the certificates in SSL_CERT_FILE: {error}.", "invalid") from None
    except (ImportError, ValueError, httpx2.InvalidURL):  # their texts may hold the proxy's password
        raise ProviderError(_BAD_PROXY, "invalid") from None

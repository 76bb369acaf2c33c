"""Downloads one URL. Each host on the way is put to the permission policy before it is looked up."""

import asyncio
import time
from urllib.parse import urljoin

import httpx2
from msgspec import Struct

from pi_core.agent.access import Fetches
from pi_core.agent.tool import ToolContext, ToolError
from pi_core.system.hosts import canonical_host, is_loopback
from pi_core.system.routes import addresses_of, users_proxy
from pi_core.tools.web.secrets import refuse_secrets
from pi_core.version import __version__

MAX_BYTES = 20_000_000  # after decompression
MAX_REDIRECTS = 10
MAX_URL_CHARACTERS = 8000
DOWNLOAD_SECONDS = 60  # for all hops together, without the time that the user takes to answer
NEXT_ADDRESS_SECONDS = 4
PORTS = {"http": 80, "https": 443}
HEADERS = {
    "user-agent": f"pi-python/{__version__}",
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "accept-encoding": "gzip",
}


class Download(Struct):
    url: str
    status: int
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""
    location: str | None = None  # of a redirect


def parse_url(text: str) -> httpx2.URL:
    """In the form in which it is both judged and requested, so that no two parsers can disagree on it."""
    text = text.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"https://{text}")
        host = canonical_host(url.raw_host.decode("ascii"))
        if "://" not in text and is_loopback(host):  # a development server seldom has a certificate
            url = httpx2.URL(f"http://{text}")
    except (httpx2.InvalidURL, ValueError):
        url, host = httpx2.URL(), ""
    if not host or url.scheme not in PORTS or not 0 <= (url.port or 0) < 1 << 16:
        raise ToolError(f"{text[:200]!r} is no web address. Give one such as https://example.com/a.")
    if url.userinfo:
        raise ToolError("The URL holds a user name or password, and those are never sent. Leave them out.")
    if len(text) > MAX_URL_CHARACTERS:
        raise ToolError(f"The URL is longer than {MAX_URL_CHARACTERS:,} characters. Shorten it.")
    return url.copy_with(fragment=None)


async def download(address: str, context: ToolContext) -> Download:
    """The first host has been allowed with the call."""
    allowed, seconds = {parse_url(address).raw_host}, float(DOWNLOAD_SECONDS)
    for _ in range(MAX_REDIRECTS + 1):
        refuse_secrets(address, context)
        url = parse_url(address)
        if url.raw_host not in allowed:
            await context.authorize(Fetches(str(url)))
            allowed.add(url.raw_host)
        began = time.monotonic()
        answer = await _get_within(url, seconds)
        if answer.location is None:
            return answer
        address, seconds = answer.location, seconds - (time.monotonic() - began)
    raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects. The page may need a sign-in or cookies.")


async def _get_within(url: httpx2.URL, seconds: float) -> Download:
    try:
        async with asyncio.timeout(seconds):
            return await _get(url)
    except TimeoutError:
        raise ToolError(f"{url} did not arrive within {DOWNLOAD_SECONDS} seconds. Try it later.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        detail = str(error) or type(error).__name__
        is_untrusted = "CERTIFICATE_VERIFY_FAILED" in detail
        advice = (
            "The user can trust a private authority with SSL_CERT_FILE" if is_untrusted else "Check the URL"
        )
        raise ToolError(f"Cannot fetch {url}: {detail.rstrip('.')}. {advice}.") from None


async def _get(url: httpx2.URL) -> Download:
    host, port = url.raw_host.decode().rstrip("."), url.port or PORTS[url.scheme]
    transport, is_proxied = await asyncio.to_thread(_transport, url.scheme, host, port)
    async with transport:
        if is_proxied:
            response = await transport.handle_async_request(httpx2.Request("GET", url, headers=HEADERS))
        else:
            response = await _send_directly(transport, url, await addresses_of(host, port))
        try:
            return await _read(url, response)
        finally:
            await response.aclose()


def _transport(scheme: str, host: str, port: int) -> tuple[httpx2.AsyncHTTPTransport, bool]:
    """A bare transport keeps no cookies, and reads no `.netrc`. Loading certificates blocks."""
    try:
        proxy = users_proxy(scheme, host, port)
        transport = httpx2.AsyncHTTPTransport(
            verify=scheme == "https", proxy=proxy.geturl() if proxy else None
        )
    except (ImportError, ValueError, httpx2.InvalidURL):  # their texts may hold the proxy's password
        raise ToolError(
            "Cannot use the user's proxy. Its address is malformed, or it is a SOCKS proxy, "
            "which needs the socksio package beside pi. A command such as curl may still work."
        ) from None
    return transport, proxy is not None


async def _send_directly(
    transport: httpx2.AsyncHTTPTransport, url: httpx2.URL, addresses: list[str]
) -> httpx2.Response:
    async def send(address: str, connect_seconds: float | None) -> httpx2.Response:
        request = httpx2.Request(
            "GET",
            url.copy_with(host=address),
            headers={"host": url.netloc.decode(), **HEADERS},
            extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": connect_seconds}},
        )
        return await transport.handle_async_request(request)

    for address in addresses[:-1]:
        try:
            return await send(address, NEXT_ADDRESS_SECONDS)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            if "CERTIFICATE" in str(error):
                raise
    return await send(addresses[-1], None)


async def _read(url: httpx2.URL, response: httpx2.Response) -> Download:
    if response.has_redirect_location:
        return Download(
            str(url), response.status_code, location=urljoin(str(url), response.headers["location"])
        )
    if "," in response.headers.get("content-encoding", ""):  # each layer multiplies the work
        raise ToolError(f"{url} is compressed more than once, so it was not read.")
    body = bytearray()
    async for chunk in response.aiter_bytes():  # it decompresses a bounded piece at a time
        body += chunk
        if len(body) > MAX_BYTES:
            raise ToolError(f"{url} is larger than {MAX_BYTES // 10**6} MB. Download it with a command.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Download(str(url), response.status_code, media_type, response.charset_encoding, bytes(body))

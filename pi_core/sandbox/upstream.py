"""The proxy's own connections: straight to a host, or through the proxy that the user has set."""

import asyncio
import base64
import socket
from contextlib import suppress
from urllib.parse import SplitResult, unquote

import h11

from pi_core.system.imports import importing
from pi_core.system.routes import addresses_of, users_proxy

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Headers = list[tuple[bytes, bytes]]
CHUNK_BYTES = 256 << 10
CONNECT_SECONDS = 30
NEXT_ADDRESS_SECONDS = 0.25


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof() if writer.can_write_eof() else writer.close()


async def open_tunnel(host: str, port: int) -> Streams:
    async with asyncio.timeout(CONNECT_SECONDS):
        return await _open(host, port, users_proxy("https", host, port))


async def open_plain(host: str, port: int) -> tuple[Streams, Headers | None]:
    """For a request without TLS. There are headers if the other end is a proxy."""
    proxy = users_proxy("http", host, port)
    async with asyncio.timeout(CONNECT_SECONDS):
        if proxy and proxy.scheme.startswith("http"):
            return await _open_proxy(proxy), _credentials(proxy)
        return await _open(host, port, proxy), None


async def _open(host: str, port: int, proxy: SplitResult | None) -> Streams:
    if proxy is None:
        return await _open_directly(host, port)
    if proxy.scheme.startswith("socks"):
        return await asyncio.open_connection(sock=await _through_socks(proxy, host, port), limit=CHUNK_BYTES)
    reader, writer = await _open_proxy(proxy)
    authority, parser = f"[{host}]:{port}" if ":" in host else f"{host}:{port}", h11.Connection(h11.CLIENT)
    headers = [(b"Host", authority.encode()), *_credentials(proxy)]
    writer.write(parser.send(h11.Request(method="CONNECT", target=authority, headers=headers)) or b"")
    with suppress(EOFError, asyncio.LimitOverrunError, h11.ProtocolError):
        parser.receive_data(await reader.readuntil(b"\r\n\r\n"))
        if isinstance(response := parser.next_event(), h11.Response):
            if response.status_code == 200:
                return reader, writer
            writer.close()
            raise OSError(f"your proxy answered {response.status_code}")
    writer.close()
    raise OSError("your proxy did not answer in HTTP")


async def _open_directly(host: str, port: int) -> Streams:
    addresses = await addresses_of(host, port)
    # The addresses that were judged are the ones that are tried, each a moment after the last.
    attempts = [asyncio.create_task(_attempt(ip, port, turn)) for turn, ip in enumerate(addresses)]
    try:
        for attempt in asyncio.as_completed(attempts):
            with suppress(OSError):
                return await attempt
        return attempts[0].result()
    finally:
        for task in attempts:
            task.cancel()


async def _attempt(ip: str, port: int, turn: int) -> Streams:
    await asyncio.sleep(turn * NEXT_ADDRESS_SECONDS)
    return await asyncio.open_connection(ip, port, limit=CHUNK_BYTES)


async def _open_proxy(proxy: SplitResult) -> Streams:
    is_secure = proxy.scheme == "https"
    port = proxy.port or (443 if is_secure else 80)
    return await asyncio.open_connection(proxy.hostname, port, ssl=is_secure or None, limit=CHUNK_BYTES)


def _credentials(proxy: SplitResult) -> Headers:
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(pair))] if proxy.username else []


async def _through_socks(proxy: SplitResult, host: str, port: int) -> socket.socket:
    with importing("python_socks"):
        from python_socks import ProxyError
    with importing("python_socks.async_.asyncio"):
        from python_socks.async_.asyncio import Proxy as Socks

    url = proxy._replace(scheme="socks4" if proxy.scheme.startswith("socks4") else "socks5").geturl()
    try:
        return await Socks.from_url(url, rdns=True).connect(host, port)
    except ProxyError as error:
        raise OSError(f"your proxy refused: {error}") from None

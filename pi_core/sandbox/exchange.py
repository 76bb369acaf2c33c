"""One connection to the proxy: a tunnel, one plain request, or git over SSH."""

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from urllib.parse import urlsplit

import h11

from pi_core.sandbox import git_ssh
from pi_core.sandbox.git_ssh_client import TARGET as SSH_TARGET
from pi_core.sandbox.terms import Gate
from pi_core.sandbox.upstream import CHUNK_BYTES, Streams, copy, open_plain, open_tunnel
from pi_core.system.hosts import canonical_host

HOP_HEADERS = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive", b"host")
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class Exchange:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, cwd: str) -> None:
        self._reader, self._writer, self._cwd = reader, writer, cwd
        self._parser = h11.Connection(h11.SERVER)

    async def run(self, gates: Mapping[str, Gate], known: Gate | None, pid: int) -> None:
        """`known` is the gate of the process `pid`, if it was seen to connect."""
        with closing(self._writer), suppress(OSError):
            try:
                request = await self._next_event()
                if isinstance(request, h11.Request):
                    await self._serve(request, gates.get(_token(request)), known, pid)
            except (h11.ProtocolError, ValueError):
                self._answer(400, "Bad Request", "pi's proxy takes CONNECT, or a whole http:// URL.")
            await self._writer.drain()

    async def _serve(self, request: h11.Request, named: Gate | None, known: Gate | None, pid: int) -> None:
        if named and request.target == SSH_TARGET:
            self._writer.write(ESTABLISHED)
            return await git_ssh.serve(self._reader, self._writer, named, self._cwd)
        is_tunnel = request.method == b"CONNECT"
        url = urlsplit(("//" if is_tunnel else "") + request.target.decode())
        host, port = canonical_host(url.hostname or ""), url.port or 80
        if not host or not (is_tunnel or url.scheme == "http"):
            raise ValueError
        # A browser sends no token, and calls home by itself. So nobody is asked without one.
        gate = named or known
        if not (gate and await gate.admits_host(host, pid, may_ask=named is not None)):
            if named:
                return self._answer(403, "Blocked by pi's sandbox", f"pi's sandbox refused {host}.")
            challenge = 'Proxy-Authenticate: Basic realm="pi"\r\n'
            return self._answer(
                407, "Proxy Authentication Required", f"pi's sandbox refused {host}.", challenge
            )
        try:
            streams, headers = (
                (await open_tunnel(host, port), None) if is_tunnel else await open_plain(host, port)
            )
        except OSError as error:
            return self._answer(502, "Bad Gateway", f"pi's proxy could not reach {host}:{port}: {error}")
        with closing(streams[1]):
            if is_tunnel:
                self._writer.write(ESTABLISHED)
                streams[1].write(self._parser.trailing_data[0])
                sending = asyncio.create_task(copy(self._reader, streams[1]))
            else:
                path = url._replace(scheme="", netloc="").geturl() or "/"
                authority = url.netloc.rpartition("@")[2]
                target = path if headers is None else f"http://{authority}{path}"
                kept = [pair for pair in request.headers.raw_items() if pair[0].lower() not in HOP_HEADERS]
                kept += [(b"Host", authority.encode()), (b"Connection", b"close"), *(headers or ())]
                head = h11.Request(method=request.method, target=target, headers=kept)
                sending = asyncio.create_task(self._forward(head, streams))
            try:
                if not is_tunnel:
                    await self._relay_head(streams[0])
                await copy(streams[0], self._writer)
            finally:
                sending.cancel()

    async def _relay_head(self, server: asyncio.StreamReader) -> None:
        """The client must learn that this connection serves no second request."""
        with suppress(EOFError, asyncio.LimitOverrunError):
            while re.match(rb"HTTP/\S+ 1", head := await server.readuntil(b"\r\n\r\n")):
                self._writer.write(head)
            head = re.sub(rb"(?im)^(connection|proxy-connection|keep-alive):.*\n", b"", head)
            self._writer.write(head.removesuffix(b"\r\n") + b"Connection: close\r\n\r\n")

    async def _forward(self, head: h11.Request, streams: Streams) -> None:
        """Just this request. Another one on the connection could be for a host that nobody has judged."""
        encoder = h11.Connection(h11.CLIENT)
        event: object = head
        try:
            while isinstance(event, h11.Request | h11.Data | h11.EndOfMessage):
                streams[1].write(encoder.send(event) or b"")
                await streams[1].drain()
                if isinstance(event, h11.EndOfMessage):
                    await self._reader.read(1)  # the client hangs up, or tries to reuse the connection
                    break
                event = await self._next_event()
        except OSError:
            return  # the server may have answered early
        except h11.ProtocolError:
            pass
        streams[1].close()

    async def _next_event(self) -> object:
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            self._parser.receive_data(await self._reader.read(CHUNK_BYTES))
        return event

    def _answer(self, status: int, reason: str, text: str, headers: str = "") -> None:
        body = f"{text}\n".encode()
        head = f"HTTP/1.1 {status} {reason}\r\n{headers}Connection: close\r\nContent-Length: {len(body)}\r\n"
        self._writer.write(f"{head}Content-Type: text/plain\r\n\r\n".encode() + body)


def _token(request: h11.Request) -> str:
    credentials = dict(request.headers).get(b"proxy-authorization", b"").rpartition(b" ")[2]
    return base64.b64decode(credentials).decode().partition(":")[2]

"""The end of a sign-in: the browser comes back to a loopback port, or the user pastes where it went."""

import asyncio
import contextlib
import secrets
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from pi_core.oauth.prompt import SignInError, SignInPrompt

_NOT_THIS_SIGN_IN = "That is not the address of this sign-in. Copy all of it from the browser's address bar."


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(url.partition("?")[2].partition("#")[0]))


class RedirectListener:
    """Listens during an `async with` block. `uri` gets a free port if it names none, or `may_move`."""

    def __init__(self, uri: str, may_move: bool = False) -> None:
        self.uri = uri
        self._may_move = may_move
        self._state: str | None = None
        self._arrived: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._visitors: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> Self:
        parts = urlsplit(self.uri)
        host, shown = ("::1", "[::1]") if parts.hostname == "::1" else ("127.0.0.1", parts.hostname)
        try:
            self._server = await asyncio.start_server(self._serve, host, parts.port or 0)
        except OSError as error:
            if not self._may_move:
                raise SignInError(
                    f"Cannot listen at {parts.netloc} for the browser: {error.strerror}. "
                    "End any other sign-in, and try again."
                ) from None
            self._server = await asyncio.start_server(self._serve, host, 0)
        self.uri = parts._replace(netloc=f"{shown}:{self._server.sockets[0].getsockname()[1]}").geturl()
        return self

    async def __aexit__(self, *exc: object) -> None:
        self._server.close()
        for visitor in self._visitors:  # browsers keep spare connections open
            visitor.close()

    async def wait(self, page: str, prompt: SignInPrompt, state: str | None) -> str:
        """Send the user to `page`, and return the address that has the code. Raises `SignInError`.

        For a site that returns no `state`, the path of `uri` must be secret, and a bare code may be pasted.
        """
        self._state = state
        prompt.show(page)
        pasting = asyncio.create_task(self._take_pasted(prompt))
        try:
            await asyncio.wait([pasting, self._arrived], return_when=asyncio.FIRST_COMPLETED)
            url = self._arrived.result() if self._arrived.done() else pasting.result()
        finally:
            pasting.cancel()
            await asyncio.wait([pasting])
        query = query_of(url)
        if "error" in query:
            reason = query.get("error_description") or query["error"]
            raise SignInError(f"The site refused the sign-in: {reason[:300]}")
        return url

    async def _take_pasted(self, prompt: SignInPrompt) -> str:
        problem = ""
        while (answer := await prompt.ask(problem)) is not None:
            url = "".join(answer.split()).strip("'\"<>")  # a terminal may have wrapped it
            if url and self._state is None and "?" not in url and "://" not in url:
                url = f"{self.uri}?{urlencode({'code': url})}"
            if self._is_awaited(url):
                return url
            problem = _NOT_THIS_SIGN_IN
        raise SignInError("The sign-in was cancelled.")

    def _is_awaited(self, url: str) -> bool:
        query = query_of(url)
        if self._state is None:
            is_ours = url.partition("?")[0].endswith(urlsplit(self.uri).path)
        else:
            given = query.get("state", "").encode(errors="replace")
            is_ours = secrets.compare_digest(given, self._state.encode())
        return is_ours and bool(query.keys() & {"code", "error"})

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._visitors.add(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.LimitOverrunError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace")
            url = f"http://{urlsplit(self.uri).netloc}{head.partition(' ')[2].partition(' ')[0]}"
            if self._is_awaited(url) and not self._arrived.done():
                self._arrived.set_result(url)
                status, text = "200 OK", "pi has the answer. Close this page, and go back to the terminal."
            else:
                status, text = "404 Not Found", "This is not the sign-in that pi is waiting for."
            headers = f"Content-Type: text/plain\r\nContent-Length: {len(text)}\r\nConnection: close"
            writer.write(f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}".encode())
        self._visitors.discard(writer)

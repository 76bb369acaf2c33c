"""The HTTP proxy through which commands reach other hosts. It runs on a thread of its own."""

import asyncio
import os
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from pi_core.sandbox.terms import Gate
from pi_core.system import procfs, socket_diag
from pi_core.system.imports import importing

T = TypeVar("T")
LOOKS = 3
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
LOCAL_HOSTS = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"


class Proxy:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = self._socket.getsockname()[1]
        self._gates: dict[str, Gate] = {}  # by the token in a call's proxy URL
        self._clients: dict[int, tuple[Gate, int]] = {}  # by the inode of a socket that is about to connect
        self._is_told_of_clients = False
        self._loop = asyncio.new_event_loop()
        self._closing = self._loop.create_future()
        threading.Thread(target=self._run, name="sandbox proxy", daemon=True).start()

    def admit(self, gate: Gate) -> str:
        """Returns the token by which a call's processes make themselves known."""
        token = os.urandom(12).hex()
        self._gates[token] = gate
        return token

    def dismiss(self, token: str) -> None:
        self._gates.pop(token, None)

    def variables(self, token: str) -> dict[str, str]:
        lower = dict.fromkeys(PROXY_VARIABLES, f"http://pi:{token}@127.0.0.1:{self.port}")
        lower["no_proxy"] = LOCAL_HOSTS
        return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def expect(self, gate: Gate, pid: int, descriptor: int) -> None:
        self._is_told_of_clients = True
        self._clients[procfs.socket_inode(pid, descriptor)] = (gate, pid)

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set_result, None)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().set_exception_handler(
                lambda loop, context: None
            )  # clients hang up as they like
            runner.run(self._serve())

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._handle, sock=self._socket)
        await self._closing
        server.close()

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with importing("pi_core.sandbox.exchange"):
            from pi_core.sandbox.exchange import Exchange

        known, pid = None, 0
        if self._is_told_of_clients:
            known, pid = self._clients.pop(self._inode_of(writer.get_extra_info("peername")), (None, 0))
            if not procfs.command_line(pid):  # it has ended, or is no command's
                return writer.close()
        return await Exchange(reader, writer, self._cwd).run(self._gates, known, pid)

    def _inode_of(self, client: socket_diag.Address) -> int:
        if inode := socket_diag.inode_of_connection(client, ("127.0.0.1", self.port)):
            return inode
        # Every kernel has the table, but it can skip a row while sockets come and go.
        inodes = (procfs.inode_of_connection(client[1], self.port) for _ in range(LOOKS))
        return next(filter(None, inodes), 0)

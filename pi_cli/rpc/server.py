"""Reads commands from stdin, and answers each on stdout."""

import asyncio
import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable

from pi_cli.remedies import opening_warnings
from pi_cli.render.plain import bug_report
from pi_cli.rpc.commands import Commands
from pi_cli.rpc.dialogs import RpcDialogs
from pi_cli.rpc.relay import EventRelay
from pi_cli.startup import without_collecting
from pi_cli.stderr import say
from pi_cli.stdout import write_or_stop
from pi_core.agent.interrupt import Interrupted
from pi_core.ai.messages import Json
from pi_core.ai.unicode import encode_json, scrub_json
from pi_core.errors import PiError
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session, open_session
from pi_core.system.signals import StopSignals

MAX_LINE_BYTES = 64 * 1024 * 1024
LAST_ANSWERS_SECONDS = 5
# The protocol promises that steering waits for the calls in hand.
PROTOCOL_SETTINGS = {"interruptMode": "wait"}


def serve(options: SessionOptions) -> int:
    options.settings |= PROTOCOL_SETTINGS
    with contextlib.redirect_stdout(sys.stderr):  # an extension's print() would break the protocol
        return asyncio.run(_serve(options))


async def _serve(options: SessionOptions) -> int:
    ended = asyncio.Event()
    signals = StopSignals(ended.set)

    def send(record: object) -> None:
        write_or_stop(encode_json(record) + b"\n", signals, ended.set)

    async with open_session(options) as session:
        server = RpcServer(session, send)
        warming_up = asyncio.create_task(without_collecting(session.warm_up()))
        arguments = asyncio.get_running_loop(), server.receive, ended.set
        # A thread, so that a client which writes before it reads never waits for our own writing.
        threading.Thread(target=_read_lines, args=arguments, daemon=True).start()
        await ended.wait()
        warming_up.cancel()
        await server.finish()
    return signals.status


def _read_lines(
    loop: asyncio.AbstractEventLoop, receive: Callable[[bytes | None], None], end: Callable[[], None]
) -> None:
    """A line over the limit is passed over, and reported as `None`."""
    with contextlib.suppress(RuntimeError):  # the loop has closed
        with contextlib.suppress(OSError), open(os.dup(0), "rb") as stdin:
            os.set_blocking(stdin.fileno(), True)
            while line := stdin.readline(MAX_LINE_BYTES):
                is_whole = len(line) < MAX_LINE_BYTES or line.endswith(b"\n")
                loop.call_soon_threadsafe(receive, line if is_whole else None)
                while not is_whole and line and not line.endswith(b"\n"):
                    line = stdin.readline(MAX_LINE_BYTES)
        loop.call_soon_threadsafe(end)


class RpcServer:
    def __init__(self, session: Session, send: Callable[[object], None]) -> None:
        self._session = session
        self._send = send
        self._dialogs = RpcDialogs(send)
        self._commands = Commands(session, EventRelay(session, send, self._dialogs), send)
        self._answering: set[asyncio.Task[None]] = set()
        session.guard.ask, session.dialogs.show = self._dialogs.approve, self._dialogs.show
        for warning in opening_warnings(session.warnings, session.state, "Pass --approve to load them."):
            say(warning)

    def receive(self, line: bytes | None) -> None:
        if line and line.isspace():
            return
        try:
            if line is None:
                raise ValueError(f"it is over the limit of {MAX_LINE_BYTES >> 20} MB")
            record = scrub_json(json.loads(line))
            if not isinstance(record, dict):
                raise ValueError("it must be one JSON object")
        except (ValueError, RecursionError) as error:
            self._send(
                {
                    "type": "response",
                    "command": "parse",
                    "success": False,
                    "error": f"Failed to parse command: {error}",
                }
            )
            return
        if record.get("type") == "extension_ui_response":
            self._dialogs.receive(record)
        else:
            self._answering.add(task := asyncio.create_task(self._answer(record)))
            task.add_done_callback(self._answering.discard)

    async def finish(self) -> None:
        """The client has gone, so its work stops. What it had already asked is answered."""
        self._dialogs.close()
        await asyncio.sleep(0)
        self._session.abort()
        if self._answering:
            await asyncio.wait(self._answering, timeout=LAST_ANSWERS_SECONDS)

    async def _answer(self, record: Json) -> None:
        head = {"id": record["id"]} if "id" in record else {}
        head |= {"type": "response", "command": record.get("type")}
        try:
            data = await self._commands.run(record)
            return self._send(head | {"success": True} | ({} if data is None else {"data": data}))
        except Interrupted:
            problem = "Aborted."
        except (PiError, OSError) as error:
            problem = str(error)
        except Exception as error:
            problem = self._session.mask(bug_report(error))
        return self._send(head | {"success": False, "error": problem})

"""A stdio server's process. It needs no SDK, so it starts up while that is being imported."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator

from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json
from pi_core.mcp.requests import McpFailure, objects_in
from pi_core.mcp.settings import McpServerSettings
from pi_core.system.control_codes import strip_control_codes
from pi_core.system.processes import GRACE_SECONDS, Watchdog, kill_session, terminate_sessions

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
KEPT_BYTES = 8192


class ServerProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._printed = bytearray()  # the end of all that was no message
        self._reading_stderr = asyncio.create_task(self._read_stderr())

    @property
    def printed(self) -> str:
        return " ".join(strip_control_codes(self._printed.decode(errors="replace")).split())

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    async def send(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(ConnectionError):  # its end shows in `messages`
            self._process.stdin.write(f"{line}\n".encode())
            await self._process.stdin.drain()

    async def messages(self) -> AsyncIterator[Json]:
        """Until its output ends. Banners and log lines among them are passed over."""
        assert self._process.stdout
        try:
            while line := await self._process.stdout.readline():
                if not (found := _messages_in(line.decode(errors="replace"))):
                    self._keep(line)
                for message in found:
                    yield message
        except ValueError:
            raise McpFailure(f"It sent a message of over {MAX_MESSAGE_BYTES >> 20} MB.", "lost") from None

    async def stop(self) -> None:
        """Closes its input, as the protocol asks. Then come SIGTERM and SIGKILL, for its children too."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            if not await self._ends_soon():
                terminate_sessions([self._process.pid])
                await self._ends_soon()
        finally:
            kill_session(self._process.pid)
            await self._ends_soon()
            self._reading_stderr.cancel()

    async def _ends_soon(self) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), GRACE_SECONDS)
        return self._process.returncode is not None

    async def _read_stderr(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._keep(chunk)

    def _keep(self, output: bytes) -> None:
        self._printed += output[-KEPT_BYTES:]
        del self._printed[:-KEPT_BYTES]


def _messages_in(line: str) -> list[Json]:
    """A line may be a batch, or begin with a banner that had no line end."""
    for text in (line, line[max(line.find('{"'), 0) :]):
        with contextlib.suppress(ValueError, RecursionError):
            value = scrub_json(json.loads(text, strict=False))
            found = objects_in(value if isinstance(value, list) else [value])
            return [each for each in found if "jsonrpc" in each or each.keys() >= {"id", "result"}]
    return []


@contextlib.asynccontextmanager
async def running(settings: McpServerSettings) -> AsyncIterator[ServerProcess]:
    """`settings` are filled in. The process ends with the block, or with pi if that is killed."""
    pipe = asyncio.subprocess.PIPE
    try:
        started = await asyncio.create_subprocess_exec(
            settings.command or "",
            *settings.args,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=settings.env,
            cwd=settings.cwd,
            limit=MAX_MESSAGE_BYTES,
            start_new_session=True,
        )
    except OSError as error:
        has_blanks = " " in (settings.command or "")
        advice = "Put its arguments in `args`." if has_blanks else "Install it, or give its full path."
        raise McpFailure(f"Cannot start {settings.command}: {error.strerror}. {advice}") from None
    async with contextlib.AsyncExitStack() as stack:
        process, watchdog = ServerProcess(started), Watchdog()
        watchdog.watch([started.pid])
        stack.callback(watchdog.close)
        stack.callback(watchdog.watch, [])
        stack.push_async_callback(process.stop)
        yield process

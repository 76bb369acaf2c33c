"""The requests that an editor can make."""

import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, run_agent, schema, stdio_streams
from msgspec import structs

from pi_cli.acp import sign_in
from pi_cli.acp.choices import MODE, choose, config_options, mode_state
from pi_cli.acp.content import Block
from pi_cli.acp.errors import bad_request, explaining, failure, unknown_thread
from pi_cli.acp.opening import open_for_editor
from pi_cli.acp.records import as_title, delete_thread, find_saved, saved_threads
from pi_cli.acp.thread import Thread
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session
from pi_core.system.signals import StopSignals
from pi_core.version import __version__

MAX_MESSAGE_BYTES = 50 * 1024 * 1024
PAGE_SIZE = 100
_SESSION_FEATURES = ("list", "delete", "resume", "close", "title", "options", "additionalDirectories")
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {name: {} for name in _SESSION_FEATURES}
    | {"systemPrompt": {"mode": {"override": {}}}},
    "auth": {"status": {}, "logout": {}},
}


class AcpServer:
    """The SDK calls its methods by name, each with the fields of its request."""

    def __init__(self, options: SessionOptions) -> None:
        self._options = options
        self._editor = schema.ClientCapabilities()
        self._threads: dict[str, Thread] = {}
        self._files = asyncio.Lock()  # a session that opens before its last use has closed would be a copy

    def on_connect(self, conn: Client) -> None:
        self._client = conn

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._editor = client_capabilities or self._editor
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities.model_validate(_CAPABILITIES),
            agent_info=schema.Implementation(name="pi", version=__version__),
            auth_methods=sign_in.auth_methods(self._editor),
        )

    # Signing in

    async def authenticate(self, method_id: str, **_: Any) -> None:
        sign_in.check_method(method_id)
        async with self._looking(cwd=os.getcwd()) as session:
            await sign_in.require_models(session)

    async def auth_status(self, **_: Any) -> schema.AuthStatusResponse:
        async with self._looking(cwd=os.getcwd()) as session:
            return await sign_in.auth_status(session)

    async def logout(self, **_: Any) -> None:
        async with self._looking(cwd=os.getcwd()) as session:
            await sign_in.sign_out(session)

    # Opening and closing threads

    async def new_session(self, cwd: str, **request: Any) -> schema.NewSessionResponse:
        thread = await self._open(cwd, None, request)
        return schema.NewSessionResponse(session_id=thread.id, **thread.opened())

    async def load_session(self, cwd: str, session_id: str, **request: Any) -> schema.LoadSessionResponse:
        thread = await self._open(cwd, session_id, request)
        await thread.replay()
        return schema.LoadSessionResponse(**thread.opened())

    async def resume_session(self, cwd: str, session_id: str, **request: Any) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(**(await self._open(cwd, session_id, request)).opened())

    async def session_options(self, **request: Any) -> schema.SessionOptionsResponse:
        async with self._looking(**request) as session:
            options = config_options(session.state, await sign_in.require_models(session))
            return schema.SessionOptionsResponse(modes=mode_state(session.state), config_options=options)

    async def close_session(self, session_id: str, **_: Any) -> None:
        async with self._files:
            await self._close(session_id)

    async def close(self) -> None:
        await asyncio.gather(*(thread.close() for thread in self._threads.values()))

    # Saved threads

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        threads = await asyncio.to_thread(saved_threads, Path(cwd) if cwd else None, self._options)
        if cursor and not cursor.isdecimal():
            raise bad_request("That cursor is not from this list. Ask again without one.")
        start = int(cursor or 0)
        end = start + PAGE_SIZE
        return schema.ListSessionsResponse(
            sessions=[thread.listed() for thread in threads[start:end]],
            next_cursor=str(end) if end < len(threads) else None,
        )

    async def delete_session(self, session_id: str, **_: Any) -> None:
        async with self._files:
            await self._close(session_id)
            try:
                await asyncio.to_thread(delete_thread, session_id, self._options)
            except OSError as error:
                raise failure(f"Cannot delete {error.filename}: {error.strerror}.") from None

    async def set_session_title(
        self, session_id: str, title: str, **_: Any
    ) -> schema.SetSessionTitleResponse:
        if not (title := as_title(title)):
            raise bad_request("The title is empty.")
        async with self._files:
            if thread := self._threads.get(session_id):
                thread.session.set_name(title)
            else:
                await self._name_saved(session_id, title)
        return schema.SetSessionTitleResponse(title=title)

    # Open threads

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await choose(self._thread(session_id).session, MODE, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        thread = self._thread(session_id)
        await choose(thread.session, config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=thread.options())

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with explaining():
            return await self._thread(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.cancel()

    def _thread(self, thread_id: str) -> Thread:
        if thread_id not in self._threads:
            raise unknown_thread(thread_id, "That thread is not open. Load it, or start a new one.")
        return self._threads[thread_id]

    async def _open(self, cwd: str, thread_id: str | None, request: dict[str, Any]) -> Thread:
        async with self._files, contextlib.AsyncExitStack() as on_failure:
            if thread_id:
                await self._close(thread_id)
            session = await open_for_editor(self._options, cwd, thread_id, **request)
            on_failure.push_async_callback(session.close)
            models = await sign_in.require_models(session)
            on_failure.pop_all()
            thread = Thread(thread_id or session.id, session, models, self._client, self._editor)
            self._threads[thread.id] = thread
            return thread

    async def _close(self, thread_id: str) -> None:
        if thread := self._threads.pop(thread_id, None):
            await thread.close()

    @contextlib.asynccontextmanager
    async def _looking(self, **request: Any) -> AsyncIterator[Session]:
        """A session that is never saved, for questions that belong to no open thread."""
        async with await open_for_editor(structs.replace(self._options, save=False), **request) as session:
            with explaining():
                yield session

    async def _name_saved(self, thread_id: str, title: str) -> None:
        if not (saved := await asyncio.to_thread(find_saved, thread_id, self._options)):
            raise unknown_thread(thread_id)
        plain = structs.replace(self._options, model=None, thinking=None)  # so that only its name changes
        async with await open_for_editor(plain, str(saved.cwd), thread_id) as session:
            if session.id != saved.session.id:
                raise failure("That thread is open in another pi, or cannot be saved. Rename it there.")
            session.set_name(title)


async def _serve(options: SessionOptions) -> int:
    reader, writer = await stdio_streams(limit=MAX_MESSAGE_BYTES)
    server = AcpServer(options)
    with contextlib.redirect_stdout(sys.stderr):  # an extension's print() would break the protocol
        serving = asyncio.create_task(run_agent(cast(Agent, server), writer, reader))
        signals = StopSignals(serving.cancel)
        await asyncio.wait([serving])
        await server.close()
    return signals.status


def serve(options: SessionOptions) -> int:
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        raise UsageError("`pi acp` talks to an editor through pipes. Give it to yours as its agent command.")
    return asyncio.run(_serve(options))

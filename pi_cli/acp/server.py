"""The requests that an editor can make."""

import asyncio
import contextlib
import os
import stat
import sys
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, run_agent, schema, stdio_streams
from msgspec import structs

from pi_cli.acp.thread import INTERNAL_ERROR, Thread
from pi_core.ai.messages import Content, Text
from pi_core.config.modes import MODES
from pi_core.config.secret_values import as_literal
from pi_core.errors import ConfigError, UsageError
from pi_core.mcp.settings import McpServerSettings
from pi_core.session.options import SessionOptions
from pi_core.session.session import open_session
from pi_core.system.signals import StopSignals
from pi_core.tools.images import decode_image
from pi_core.version import __version__

MAX_MESSAGE_BYTES = 50 * 1024 * 1024


class AcpServer:
    def __init__(self, options: SessionOptions) -> None:
        self._options = options
        self._threads: dict[str, Thread] = {}

    def on_connect(self, conn: Client) -> None:
        self._client = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True),
        )
        info = schema.Implementation(name="pi", version=__version__)
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=info
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        thread = await self._open(cwd, None, mcp_servers or [])
        return schema.NewSessionResponse(session_id=thread.session.id, modes=_modes(thread))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await self.close_session(session_id)
        thread = await self._open(cwd, session_id, mcp_servers or [])
        await thread.replay()
        return schema.LoadSessionResponse(modes=_modes(thread))

    async def close_session(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.pop(session_id, None):
            await thread.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        if mode_id not in MODES:
            raise RequestError.invalid_params({"modeId": f"Choose from: {', '.join(MODES)}."})
        self._thread(session_id).session.set_mode(mode_id)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        words: list[str] = []
        attachments: list[Content] = []
        for block in prompt:
            match block:
                case schema.TextContentBlock():
                    words.append(block.text)
                case schema.ImageContentBlock():
                    attachments.append(await asyncio.to_thread(decode_image, block.data))
                case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
                    attachments.append(Text(f'<file name="{file.uri}">\n{file.text}\n</file>'))
                case schema.EmbeddedResourceContentBlock():
                    words.append(block.resource.uri)
                case schema.ResourceContentBlock():
                    words.append(block.uri)
        return await self._thread(session_id).prompt(" ".join(words), attachments)

    async def cancel(self, session_id: str, **_: Any) -> None:
        self._thread(session_id).session.abort()

    async def close(self) -> None:
        await asyncio.gather(*(thread.close() for thread in self._threads.values()))

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise RequestError.resource_not_found(session_id)
        return self._threads[session_id]

    async def _open(self, cwd: str, session_id: str | None, mcp_servers: list[Any]) -> Thread:
        servers = {server.name: settings for server in mcp_servers if (settings := _server_settings(server))}
        options = structs.replace(self._options, cwd=Path(cwd), session=session_id, mcp_servers=servers)
        try:
            session = open_session(options)
        except ConfigError as error:
            raise RequestError(INTERNAL_ERROR, str(error)) from None
        if session.state.model is None:
            await session.close()
            raise RequestError(RequestError.auth_required().code, session.state.model_problem)
        session_id = session_id or session.id
        thread = self._threads[session_id] = Thread(session_id, session, self._client)
        asyncio.get_running_loop().call_later(0.05, thread.offer_commands)  # once the editor has the id
        return thread


def _modes(thread: Thread) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=mode, name=mode.title(), description=text.capitalize())
        for mode, text in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=thread.session.state.mode, available_modes=modes)


def _server_settings(server: object) -> McpServerSettings | None:
    match server:
        case schema.McpServerStdio():
            return McpServerSettings(command=server.command, args=server.args, env=_literal(server.env))
        case schema.HttpMcpServer():
            return McpServerSettings(url=server.url, headers=_literal(server.headers))
    return None


def _literal(pairs: list[Any]) -> dict[str, str]:
    """An editor's values are final, so `$` and `!` in them are escaped."""
    return {pair.name: as_literal(pair.value) for pair in pairs}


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

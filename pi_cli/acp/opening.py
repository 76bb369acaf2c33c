"""Opens the session behind a thread, as the editor asks for it."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acp import RequestError, schema
from msgspec import structs

from pi_cli.acp.choices import MODEL, THINKING, choose
from pi_cli.acp.errors import bad_request, explaining, unknown_thread
from pi_cli.acp.records import ThreadRecord, read_record, session_file
from pi_core.config.modes import stricter
from pi_core.config.secret_values import as_literal
from pi_core.mcp.settings import McpServerSettings
from pi_core.session.options import SessionOptions
from pi_core.session.session import Session, open_session


async def open_for_editor(
    given: SessionOptions,
    cwd: str,
    session_id: str | None = None,
    *,
    additional_directories: Sequence[str] | None = None,
    mcp_servers: Sequence[Any] | None = None,
    system_prompt: schema.SystemPrompt | None = None,
    config_options: Sequence[Any] | None = None,
    **_: Any,
) -> Session:
    """`given` is from the command line. The other parameters are those of the protocol's requests."""
    path, record = _whereabouts(session_id, Path(cwd).resolve(), given)
    servers = {server.name: _server_settings(server) for server in mcp_servers or ()}
    options = structs.replace(
        _with_system_prompt(given, system_prompt),
        cwd=Path(cwd),
        session=path,
        session_id=None,
        resume=False,
        fork=False,
        add_dirs=[*given.add_dirs, *map(Path, additional_directories or ())],
        mcp_servers={**given.mcp_servers, **{name: each for name, each in servers.items() if each}},
    )
    with explaining():
        session = open_session(options)
    async with contextlib.AsyncExitStack() as on_failure:
        on_failure.push_async_callback(session.close)
        if record:
            await _restore(session, record)
        # The model comes first, since it decides which thinking levels there are.
        for option in sorted(config_options or (), key=lambda option: option.config_id != MODEL):
            await choose(session, option.config_id, option.value)
        on_failure.pop_all()
    session.warnings += [
        f"Skipped the editor's MCP server {name}: pi speaks stdio, HTTP and SSE."
        for name, settings in servers.items()
        if settings is None
    ]
    return session


def _whereabouts(
    thread_id: str | None, cwd: Path, given: SessionOptions
) -> tuple[Path | None, ThreadRecord | None]:
    if thread_id is None:
        return None, None
    record, path = read_record(thread_id), session_file(thread_id, cwd, given)
    if path is None and (record is None or record.session):
        raise unknown_thread(thread_id)
    return path, record


async def _restore(session: Session, record: ThreadRecord) -> None:
    """A restart may tighten a thread's mode, but never loosens it, nor gives more than the settings do."""
    if (mode := stricter(record.mode, session.state.mode)) != session.state.mode:
        session.set_mode(mode)
    if record.name:
        session.set_name(record.name)
    for option, value in ((MODEL, record.model), (THINKING, record.thinking)):
        with contextlib.suppress(RequestError):  # a model that has gone leaves the default
            if value:
                await choose(session, option, value)


def _with_system_prompt(options: SessionOptions, prompt: schema.SystemPrompt | None) -> SessionOptions:
    if prompt is None:
        return options
    texts = [block.text for block in prompt.content if isinstance(block, schema.TextContentBlock)]
    if len(texts) < len(prompt.content) or prompt.mode not in ("append", "override"):
        raise bad_request("A system prompt must be text, with the mode append or override.")
    if prompt.mode == "override":
        return structs.replace(options, system_prompt="\n\n".join(texts))
    appended = "\n\n".join(filter(None, (options.append_system_prompt, *texts)))
    return structs.replace(options, append_system_prompt=appended)


def _server_settings(server: object) -> McpServerSettings | None:
    match server:
        case schema.McpServerStdio():
            return McpServerSettings(command=server.command, args=server.args, env=_literal(server.env))
        case schema.HttpMcpServer():
            return McpServerSettings(url=server.url, headers=_literal(server.headers))
        case schema.SseMcpServer():
            return McpServerSettings(type="sse", url=server.url, headers=_literal(server.headers))
    return None


def _literal(pairs: list[Any]) -> dict[str, str]:
    """An editor's values are final, so `$` and `!` in them are escaped."""
    return {pair.name: as_literal(pair.value) for pair in pairs}

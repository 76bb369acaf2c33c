"""Servers on the official SDK, and published ones."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pi_core import Script, call, events
from pi_core.ai.messages import text_of
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, results, seen, until

SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))]}


def texts(session):
    return [text_of(result.content) for result in results(session)]


@contextlib.asynccontextmanager
async def serving(command):
    """`command` takes a port, and gives the words and variables that start a server there."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    quiet, env = subprocess.DEVNULL, os.environ | {"PORT": str(port)}
    with subprocess.Popen(command(str(port)), env=env, stdout=quiet, stderr=quiet) as process:
        try:
            await until(listening, 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def test_a_stdio_server_gives_tools_resources_and_prompts_under_the_policy(
    start, servers, project, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    monkeypatch.setenv("GREETING", "hello")
    servers(**{"my-tools": SERVER | {"env": {"GIVEN": "${GREETING}"}}})
    calls = [call("mcp__my_tools__variable", name=name) for name in ("GIVEN", "OPENAI_API_KEY")]
    calls += [call("list_mcp_resources"), call("read_mcp_resource", server="my_tools", uri="notes://day/3")]
    session = start(Script([*calls, call("mcp__my_tools__make_file", path="x")], "ok"), permissions="plan")
    await session.prompt("/my-tools:review a.py speed and size")
    given, key, listing, note, _ = texts(session)
    assert (given, key, note) == ("hello", "unset", "notes://day/3:\nNothing on 3.")
    assert "my-tools: notes://today (today" in listing and "notes://day/{day}" in listing
    assert results(session)[-1].is_error and not (project / "x").exists()
    assert text_of(session.messages()[0].content) == "Review a.py for speed and size."
    assert [(c.name, c.description) for c in session.commands() if ":" in c.name] == [
        ("my-tools:review", "Review a file. · file [focus]")
    ]
    assert "needs file" in (await session.prompt("/my-tools:review")).error


@pytest.mark.parametrize(
    ("transport", "path", "entries"),
    [
        ("streamable-http", "/mcp", [{}, {"type": "sse"}, {"protocol": "2026-07-28"}]),
        ("sse", "/sse", [{"type": "sse"}, {}]),
    ],
)
async def test_a_remote_server_is_reached_whichever_transport_its_entry_names(
    start, servers, transport, path, entries
):
    async with serving(lambda port: [SERVER["command"], *SERVER["args"], transport, port]) as url:
        for entry in entries:
            servers(web={"url": url + path, "headers": {"X-Team": "blue"}} | entry)
            session = start(Script(call("mcp__web__header", name="x-team"), call("mcp__web__count"), "ok"))
            await session.prompt("go")
            await session.close()
            assert texts(session) == ["blue", "counted"] and not seen(session, events.Notice)
            assert "counting (1 of 2)" in as_text(seen(session, events.ToolUpdate))


async def test_on_the_stateless_protocol_a_change_of_tools_arrives(start, servers):
    servers(s=SERVER | {"protocol": "2026-07-28"})
    session = start(Script(call("mcp__s__grow"), "ok", call("mcp__s__grown"), "ok"))
    await session.prompt("go")
    await until(lambda: "grown" in session.state.mcp_servers[0].tools)
    await session.prompt("again")
    assert texts(session) == ["grew", "new"]


@pytest.mark.skipif(
    "PI_TEST_MCP_FILESYSTEM" not in os.environ, reason="needs the published filesystem server"
)
@pytest.mark.parametrize("api", wire.APIS)
async def test_the_published_filesystem_server_works_through_every_api(start, servers, config, project, api):
    (project / "note.txt").write_text("FROM DISK")
    servers(files={"command": os.environ["PI_TEST_MCP_FILESYSTEM"], "args": [str(project)]})
    step = wire.use("mcp__files__read_text_file", path=str(project / "note.txt"))
    with FakeLLM(step).configure(config, api) as llm:
        await start(permissions="auto").prompt("go")
    assert llm.requests[1].text.count("FROM DISK") == 1


@pytest.mark.skipif("PI_TEST_MCP_EVERYTHING" not in os.environ, reason="needs the published reference server")
async def test_the_published_reference_server_shows_every_feature(start, servers):
    servers(all={"command": os.environ["PI_TEST_MCP_EVERYTHING"], "timeout": 2})
    script = Script(
        call("mcp__all__get_structured_content", location="Chicago"),
        call("mcp__all__get_resource_links"),
        call("mcp__all__trigger_long_running_operation", duration=3, steps=6),
        call("read_mcp_resource", server="all", uri="demo://resource/dynamic/blob/1"),
        "ok",
    )
    session = start(script)
    await session.prompt("/all:args-prompt Oslo")
    assert "Oslo" in text_of(session.messages()[0].content) and not any(r.is_error for r in results(session))
    weather, links, slow, blob = texts(session)
    assert (
        weather.count("humidity") == 1 and "demo://" in links and "completed" in slow and "Resource 1" in blob
    )

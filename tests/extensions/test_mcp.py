import json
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
from tests.support.sessions import results, seen, until

SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))]}


@pytest.fixture
def servers(config, monkeypatch):
    monkeypatch.setattr("pi_core.mcp.servers.FIRST_REQUEST_WAIT", 60)  # for a busy machine
    return lambda **listed: (config / "mcp.json").write_text(json.dumps({"mcpServers": listed}))


def texts(session):
    return [text_of(result.content) for result in results(session)]


async def test_a_stdio_servers_tools_run_under_the_policy_and_without_our_keys(
    start, servers, project, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    monkeypatch.setenv("GREETING", "hello")
    servers(**{"my-tools": SERVER | {"env": {"GIVEN": "${GREETING}"}}})
    calls = [call("mcp__my_tools__variable", name=name) for name in ("GIVEN", "OPENAI_API_KEY")]
    session = start(Script([*calls, call("mcp__my_tools__make_file", path="x")], "ok"), permissions="plan")
    await session.prompt("go")
    assert texts(session)[:2] == ["hello", "unset"]
    assert results(session)[2].is_error and not (project / "x").exists()
    assert [(server.state, server.tool_count) for server in session.state.mcp_servers] == [("connected", 4)]


async def test_an_http_server_gets_its_headers(start, servers):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [SERVER["command"], *SERVER["args"], str(port)], stderr=subprocess.DEVNULL
    ) as process:
        try:
            await until(listening, 60)
            servers(web={"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Team": "blue"}})
            session = start(Script(call("mcp__web__header", name="x-team"), "ok"))
            await session.prompt("go")
            await session.close()
        finally:
            process.kill()
    assert texts(session) == ["blue"]


async def test_broken_servers_are_named_and_the_run_goes_on(start, servers):
    crash = {"command": sys.executable, "args": ["-c", "exit('NO TOKEN')"]}
    servers(gone={"command": "no-such-program"}, crash=crash, empty={}, off={"enabled": False}, dies=SERVER)
    session = start(Script(call("mcp__dies__die"), "ok"))
    assert (await session.prompt("go")).status == "done" and results(session)[0].is_error
    await until(lambda: len(seen(session, events.Notice)) == 3)
    states = {server.name: server for server in session.state.mcp_servers}
    assert [server.state for server in states.values()] == ["failed", "failed", "disabled", "failed"]
    assert "NO TOKEN" in states["crash"].error and "empty" in session.warnings[0]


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
    assert "FROM DISK" in llm.requests[1].text

"""Servers that bend the protocol, fail or hang."""

import asyncio
import base64
import io
import json
import os
import re
import time
from pathlib import Path

import PIL.Image
import pytest

from pi_core import Script, call, events
from pi_core.ai.messages import text_of
from pi_core.system.processes import live_groups
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.plain_mcp import LOOKUP, entry
from tests.support.sessions import as_text, results, seen, start_pi, until
from tests.support.sign_in_site import Site

EVERYTHING = {"capabilities": {"tools": {}, "resources": {}}, "instructions": "Ids are case-sensitive."}


def lookup(**arguments):
    return call("mcp__s__lookup", **arguments)


def texts(session):
    return [text_of(result.content) for result in results(session)]


def started(project):
    return json.loads((project / "started").read_text())


def offered(request):
    return [tool["name"] for tool in request.body["tools"] if "mcp_" in tool["name"]]


async def run(start, *steps):
    session = start(Script(*steps, "ok"))
    assert (await session.prompt("go")).status == "done"
    return session


async def test_odd_tools_and_odd_framing_cost_no_other_tool(start, servers, config):
    odd_names = {"properties": {"ids[]": {"type": "string"}, "ids": True}, "required": ["ids[]", "gone"]}
    tools = [
        None,
        {"description": "nameless"},
        {"name": "bare"},
        {"name": "either", "inputSchema": {"anyOf": [{"properties": {"id": {}}}]}, "annotations": "yes"},
        {"name": "by_ids", "inputSchema": odd_names, "outputSchema": 5},
        LOOKUP,
        LOOKUP,
    ]
    endless = {"tools/list": {"tools": tools, "nextCursor": "same"}, "initialize": {"protocolVersion": "1"}}
    servers(s=entry(results=endless, banner="Listening\n[1]\nready>", extra={"error": None}))

    def use_first_argument(request):
        (schema,) = [t["input_schema"] for t in request.body["tools"] if t["name"] == "mcp__s__by_ids"]
        assert all(re.fullmatch(r"\w+", name) for name in schema["properties"])
        return wire.use("mcp__s__by_ids", **dict.fromkeys(schema["required"], "7"), ids="other")

    with FakeLLM(use_first_argument).configure(config) as llm:
        session = start()
        await session.prompt("go")
    assert offered(llm.requests[0]) == [f"mcp__s__{name}" for name in ("bare", "either", "by_ids", "lookup")]
    assert json.loads(texts(session)[0]) == {"ids[]": "7", "ids": "other"}
    assert "without a name" in seen(session, events.Notice)[0].text


async def test_every_part_of_a_result_reaches_the_model(start, servers):
    sound = base64.b64encode(b"RIFF\0\0WAVE").decode()
    blocks = [
        {"text": "untyped"},
        {"type": "audio", "data": sound, "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "a://b", "blob": "aW5zaWRl"}},
        {"type": "resource_link", "uri": "a://c", "name": "see", "description": "more"},
        {"type": "hologram", "shape": "cube"},
    ]
    repeated = {"content": [{"type": "text", "text": '{"a": "x\\ny"}'}], "structuredContent": {"a": "x\ny"}}
    servers(s=entry())
    session = await run(
        start,
        lookup(result={"content": blocks, "structuredContent": {"total": 42}}),
        lookup(result=repeated),
        lookup(result={"isError": True}),
    )
    whole, once, _ = texts(session)
    assert all(
        part in whole for part in ("untyped", "a://b:\ninside", "a://c (see; more)", "cube", '"total":42')
    )
    saved = Path(re.search(r"saved in (.+)\]", whole)[1])
    assert saved.read_bytes() == b"RIFF\0\0WAVE" and once == '{"a": "x\\ny"}' and results(session)[2].is_error
    await session.close()
    assert not saved.exists()


async def test_an_image_is_shown_and_a_damaged_one_is_saved(start, servers):
    PIL.Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    encoded = [base64.b64encode(data).decode() for data in (png.getvalue(), png.getvalue()[:20])]
    servers(s=entry())
    session = await run(start, lookup(result={"content": [{"type": "image", "data": d} for d in encoded]}))
    image, note = results(session)[0].content
    assert image.mime_type == "image/png" and "saved in" in note.text


async def test_a_server_that_refuses_the_handshake_is_spoken_to_statelessly(start, servers, project):
    found = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    servers(s=entry(results={"initialize": None, "server/discover": found}))
    session = await run(
        start,
        lookup(nothing=None),
        lookup(result={"resultType": "input_required", "inputRequests": {"a": {}}}),
    )
    assert texts(session)[0] == '{"nothing": null}' and "asks for input" in texts(session)[1]
    assert (project / "asked").read_text().split()[:2] == ["initialize", "server/discover"]


async def test_progress_keeps_a_call_alive_and_silence_ends_it(start, servers, project):
    servers(s=entry() | {"timeout": 0.5})
    session = await run(start, lookup(steps=7), lookup(steps=7, silently=True))
    assert [result.is_error for result in results(session)] == [False, True] and "timeout" in texts(session)[
        1
    ]
    await until(lambda: "notifications/cancelled" in (project / "asked").read_text())


async def test_a_changed_list_serves_the_next_request_and_a_storm_of_changes_is_slowed(
    start, servers, project
):
    servers(s=entry())
    session = await run(start, lookup(tools=[{"name": "new"}]), call("mcp__s__new"), lookup())
    assert [result.is_error for result in results(session)] == [False, False, True]
    (project / "asked").unlink()
    servers(s=entry(storms=True))
    session = await run(start, lookup())
    await asyncio.sleep(0.2)
    assert (project / "asked").read_text().count("tools/list") <= 6 and texts(session) == ["{}"]


async def test_a_server_that_died_is_started_again_and_the_call_is_not_repeated(start, servers, project):
    servers(s=entry())
    session = await run(start, lookup(exit="out of memory"), lookup())
    assert "may have been carried out" in texts(session)[0] and texts(session)[1] == "{}"
    assert (project / "asked").read_text().count("tools/call") == 2


async def test_a_remote_server_may_be_busy_at_first_and_forget_its_sessions(start, servers):
    with Site(protected=False) as site:
        site.outages = 2
        servers(s={"url": f"{site.url}/mcp"})
        session = start(Script("ok", lookup(), "ok", lookup(), "ok"))
        await session.prompt("connect")
        site.sessions.clear()
        await session.prompt("after a restart")
        site.outages = 1
        await session.prompt("in an outage")
    assert texts(session)[0] == "{}" and "HTTP 503" in texts(session)[1] and len(site.calls) == 1


async def test_only_a_server_elsewhere_is_reached_through_the_proxy(start, servers, monkeypatch):
    with Site(protected=False) as site, Site(protected=False) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        servers(s={"url": f"{site.url}/mcp"}, far={"url": "http://mcp.invalid/mcp"})
        await run(start, lookup(), call("mcp__far__lookup"))
    assert len(site.calls) == 1 and [headers["Host"] for headers in proxy.calls] == ["mcp.invalid"]


async def test_broken_servers_are_named_without_their_secrets_and_the_run_goes_on(start, servers):
    crash = {
        "command": "sh",
        "args": ["-c", "echo refused $PASS >&2; exit 3"],
        "env": {"PASS": "!echo hunter2hunter2"},
    }
    unset = {"url": "${NO_SUCH_VARIABLE}/mcp"}
    servers(
        gone={"command": "no-such-program"},
        crash=crash,
        unset=unset,
        empty={},
        off=crash | {"disabled": True},
    )
    session = await run(start)
    gone, crash, unset, off = session.state.mcp_servers
    assert [gone.state, crash.state, unset.state, off.state] == ["failed", "failed", "failed", "disabled"]
    assert crash.error == "It exited with status 3. It printed: refused [redacted]"
    assert (
        "no-such-program" in gone.error
        and "NO_SUCH_VARIABLE" in unset.error
        and "empty" in session.warnings[0]
    )
    assert len(seen(session, events.Notice)) == 3 and "hunter2" not in session.mask("hunter2hunter2")


async def test_variables_are_filled_in_and_the_proxy_is_passed_on(start, servers, project, monkeypatch):
    for name, value in {"WORD": "w", "HTTPS_PROXY": "http://127.0.0.1:9", "OTHER": "mine"}.items():
        monkeypatch.setenv(name, value)
    plain = entry()
    args = ["${WORD}", "--x=$WORD", "${NONE:-d}", "echo $WORD $$ ${WORD}", "${NONE}", 8]
    env = {"A": "${NONE:-${WORD}}", "B": "${NONE:-}", "C": True}
    servers(s={"command": f"${{NONE:-{plain['command']}}}", "args": plain["args"] + args, "env": env})
    session = await run(start)
    assert started(project)["args"] == ["w", "--x=w", "d", "echo $WORD $$ w", "${NONE}", "8"]
    given = started(project)["env"]
    assert list(map(given.get, ("A", "B", "C", "HTTPS_PROXY", "OTHER"))) == [
        *("w", "", "true", "http://127.0.0.1:9", None)
    ]
    assert "${NONE}" in seen(session, events.Notice)[0].text


@pytest.mark.parametrize(
    ("keys", "deny", "expected"),
    [
        ({}, [], ["mcp__s__lookup", "mcp__s__drop_all", "list_mcp_resources", "read_mcp_resource"]),
        ({"exposure": "hidden"}, [], []),
        ({"exposure": "hidden", "toolExposure": {"*": "hidden", "lookup": "direct"}}, [], ["mcp__s__lookup"]),
        ({"toolExposure": {"drop_*": "hidden", "*": "direct"}}, ["mcp__s__*"], ["mcp__s__lookup"]),
    ],
)
async def test_what_is_hidden_is_not_offered_nor_spoken_of(
    start, servers, settings, config, keys, deny, expected
):
    servers(s=entry(tools=[LOOKUP, {"name": "drop_all"}], results={"initialize": EVERYTHING}) | keys)
    settings(permissions={"deny": deny})
    with FakeLLM().configure(config) as llm:
        await start().prompt("go")
    assert offered(llm.requests[0]) == expected and ("case-sensitive" in llm.requests[0].text) == bool(
        expected
    )


async def test_a_token_from_a_command_is_masked_in_results(start, servers):
    servers(s=entry() | {"env": {"PASS": "!echo hunter2hunter2"}})
    assert "hunter2" not in as_text(results(await run(start, lookup(word="hunter2hunter2"))))


async def test_a_hung_server_ends_with_its_session_and_with_a_killed_pi(start, servers, project, config):
    async def pid():
        await until(lambda: (project / "started").exists() and (project / "started").read_text())
        found = started(project)["pid"]
        os.unlink(project / "started")
        return found

    servers(s=entry(hangs=True))
    session = start(Script("ok"))
    session.mcp.start()
    first, begun = await pid(), time.monotonic()
    await session.close()
    assert not live_groups(first) and time.monotonic() - begun < 5
    with FakeLLM().configure(config), start_pi("run", "go") as process:
        second = await pid()
        await asyncio.sleep(0.5)  # the watchdog starts just after the server
        process.kill()
    await until(lambda: not live_groups(second))

"""OAuth for servers, `pi mcp` and `/mcp`."""

import asyncio
import json
import time

import pytest

from pi_core import Script, call, events
from pi_core.errors import UsageError
from tests.support.llm import FakeLLM
from tests.support.plain_mcp import LOOKUP, entry
from tests.support.sessions import pi, results, seen, start_pi
from tests.support.sign_in_site import Site, User, query, visit
from tests.support.terminal import ENTER, PI, Terminal, wait_for


@pytest.fixture
def site(servers):
    with Site() as site:
        servers(s={"url": f"{site.url}/mcp"})
        yield site


def caller(start):
    return start(Script(*[call("mcp__s__lookup"), "ok"] * 3))


async def test_a_sign_in_is_asked_for_made_refreshed_by_two_at_once_and_revoked(start, site):
    waiting = start(Script("ok", "ok"))
    await waiting.prompt("go")
    assert "pi mcp login s" in seen(waiting, events.Notice)[0].text
    first, second = caller(start), caller(start)
    assert (await first.mcp.sign_in("s", User(site))).signed_in
    assert [each["client_name"] for each in site.registrations] == ["pi-python"]
    await waiting.prompt("notice the sign-in")
    assert [server.state for server in await waiting.mcp.settled()] == ["connected"]
    await second.mcp.settled()
    site.expire()
    site.refresh_pause = 0.1
    await asyncio.gather(first.prompt("go"), second.prompt("go"))
    assert len(site.calls) == 2 and len(site.spent) == 1
    assert not any(token in first.mask(token) for token in site.access)
    assert await first.mcp.sign_out("s") and set(site.refresh) <= set(site.revoked)
    assert first.mcp.status("s").state == "needs-auth" and not await first.mcp.sign_out("s")


async def test_a_call_that_needs_more_scope_gets_it_from_the_next_sign_in(start, site):
    session, site.call_scope = caller(start), "write"
    await session.mcp.sign_in("s", User(site))
    await session.prompt("go")
    assert "scope write" in results(session)[0].content[0].text
    await session.mcp.sign_in("s", user := User(site))
    await session.prompt("again")
    assert query(user.page)["scope"] == "read write" and not results(session)[1].is_error


@pytest.mark.parametrize("gives_metadata", [False, True])
async def test_a_registered_client_signs_in_and_refreshes(start, site, servers, monkeypatch, gives_metadata):
    monkeypatch.setenv("SECRET", site.clients["registered"])
    oauth = {"clientId": "registered", "clientSecret": "${SECRET}", "callbackUrl": "http://localhost/back"}
    if gives_metadata:
        oauth["authServerMetadataUrl"] = f"{site.url}/.well-known/openid-configuration"
    servers(s={"url": f"{site.url}/mcp", "oauth": oauth | {"scope": "mine"}})
    session = caller(start)
    await session.mcp.sign_in("s", user := User(site, lambda url: [url.replace("state=", "state=x"), url]))
    site.expire()
    await session.prompt("go")
    assert user.problems[1] and user.redirect.startswith("http://localhost:") and not site.registrations
    assert query(user.page)["scope"] == "mine" and len(site.calls) == len(site.spent) == 1


async def test_a_providers_key_or_a_header_takes_the_place_of_a_sign_in(start, site, servers, monkeypatch):
    site.access["the-providers-key"] = (time.time() + 60, [])
    monkeypatch.setenv("GROQ_API_KEY", "the-providers-key")
    url = {"url": f"{site.url}/mcp"}
    servers(
        s=url | {"auth": {"provider": "groq"}},
        helped=url | {"headersHelper": """echo '{"Authorization": "Bearer the-providers-key"}'"""},
        keyless=url | {"auth": {"provider": "xai"}},
        wrong=url | {"headers": {"Authorization": "Bearer wrong"}},
    )
    session = caller(start)
    good, helped, keyless, wrong = await session.mcp.settled()
    assert good.state == helped.state == "connected"
    assert "pi login xai" in keyless.error and "Check its `headers`" in wrong.error
    with pytest.raises(UsageError, match="no sign-in"):
        await session.mcp.sign_in("wrong", User(site))


def test_servers_are_added_listed_and_removed(config, project):
    plain = entry(tools=[LOOKUP])
    assert pi("mcp", "add", "s", "--env", "A=b=c", plain["command"], *plain["args"], "--url").returncode == 0
    assert pi("mcp", "add", "-l", "web", "--url", "${URL}", "--bearer-token-env-var", "T").returncode == 0
    assert json.loads((project / ".pi/mcp.json").read_text())["mcpServers"] == {
        "web": {"url": "${URL}", "headers": {"Authorization": "Bearer ${T}"}}
    }
    assert "web" in pi("mcp", "list").stdout  # the user's own change needs no trust
    (project / ".pi/mcp.json").write_text((project / ".pi/mcp.json").read_text() + " ")
    listed = pi("mcp", "list", "--json")
    (server,), note = json.loads(listed.stdout)["servers"], json.loads(listed.stdout)["note"]
    assert (listed.returncode, server["scope"], server["state"]) == (0, "global", "connected")
    assert server["tools"] == ["lookup"] and server["transport"].endswith("--url") and "not trusted" in note
    misplaced = pi("mcp", "remove", "web")
    assert misplaced.returncode == 1 and "add --local" in misplaced.stderr
    assert pi("mcp", "remove", "s").returncode == 0 and pi("mcp", "add", "--nonsense").returncode == 1
    assert json.loads((config / "mcp.json").read_text()) == {"mcpServers": {}}


def test_the_shell_signs_in_with_a_pasted_address(site, project, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    with start_pi("mcp", "login", "s", stdin=-1, text=True) as process:
        page = next(line for line in process.stdout if line.startswith("http"))
        output, _ = process.communicate(site.approve(page.strip()))
    assert process.returncode == 0 and "Signed in to s: connected, 1 tool." in output


def test_the_chat_offers_the_sign_in(site, config, project):
    opener = project.parent / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opener}.page\n')
    opener.chmod(0o755)
    env = {"BROWSER": str(opener), "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    with FakeLLM().configure(config), Terminal([*PI, "chat"], env=env) as terminal:
        terminal.expect("needs a sign-in")
        terminal.send("/mcp" + ENTER)
        terminal.expect("s  needs sign-in", "Sign in to s")
        terminal.send(ENTER)
        terminal.expect("Waiting for the browser")
        wait_for(lambda: (page := opener.with_suffix(".page")).exists() and page.read_text(), lambda: "")
        assert visit(site.approve(opener.with_suffix(".page").read_text().strip())) == 200
        terminal.expect("s: connected, 1 tool · signed in")

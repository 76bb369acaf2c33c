"""What a server's settings hold reaches neither the model nor the screen."""

from urllib.parse import quote

from pi_core import Script
from tests.support.llm import FakeLLM
from tests.support.sessions import pi
from tests.support.wire import Refusal

SECRETS = (
    "fromvault9876",
    "fromhelper9876",
    "inquery12345",
    "cookieone1234",
    "cookietwo1234",
    "ab/cd+ef==gh1234",
)


async def test_secrets_in_commands_addresses_and_cookies_are_hidden(start, servers, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRETS[-1])
    echo = " ".join([*SECRETS, quote(SECRETS[-1], safe="")])
    with FakeLLM(pages={"/mcp": Refusal(400, echo)}) as server:
        headers = {"X-Who": "!echo fromvault9876", "Cookie": "a=cookieone1234; b=cookietwo1234; c=preferred"}
        helper = """echo '{"X-Other": "fromhelper9876"}'"""
        url = f"{server.url}/mcp?api_key=inquery12345&k=${{MY_TOKEN}}"
        off = {"command": "server", "args": ["--api-key", "inargs123456", "--token=inflag123456"]}
        servers(s={"url": url, "headers": headers, "headersHelper": helper}, off=off | {"enabled": False})
        session = start(Script())
        await session.mcp.settled()
        listed = pi("mcp", "list").stdout
    for secret in echo.split():
        assert secret not in session.mask(echo) and secret not in listed
    assert (
        "api_key=[redacted]&k=${MY_TOKEN}" in listed and "--api-key [redacted] --token=[redacted]" in listed
    )
    assert session.mask("preferred") == "preferred"

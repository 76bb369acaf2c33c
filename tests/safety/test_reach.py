"""What a sandboxed command can do to other programs."""

import os
import socket
import subprocess

import pytest

from tests.support.machine import LANDLOCK_VERSION

scopes_signals = pytest.mark.skipif(LANDLOCK_VERSION < 6, reason="needs Linux 6.12")
guards_sockets = pytest.mark.skipif(LANDLOCK_VERSION < 9, reason="needs Linux 7.1")


def connecting(address):
    return f"""python -S -c "import socket; socket.socket(socket.AF_UNIX).connect({address!r})" """


def listener(address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen()
    return server


@scopes_signals
async def test_a_command_can_stop_an_earlier_job_but_not_the_users_process(agent):
    with subprocess.Popen(["sleep", "60"]) as users:
        result = await agent.bash(f"kill {users.pid}")
        assert result.is_error and "unsandboxed" in result.text and users.poll() is None
        users.kill()
    await agent.bash("echo $$ > pid; exec sleep 60", background=True)
    assert not (await agent.bash("until [ -s pid ]; do sleep 0.01; done; kill $(cat pid)")).is_error


@scopes_signals
async def test_another_programs_abstract_socket_is_closed(agent):
    with listener(address := f"\0pi-test-{os.getpid()}"):
        assert "not permitted" in (await agent.bash(connecting(address))).text


@guards_sockets
async def test_only_the_projects_sockets_and_its_databases_are_open(agent, project, temp, monkeypatch):
    monkeypatch.chdir(project)  # a socket's path must be short
    monkeypatch.setenv("PGHOST", str(temp))
    monkeypatch.setenv("PGPORT", "5433")
    with listener("own"), listener("../temp/.s.PGSQL.5433"), listener("../temp/docker.sock"):
        for address in ("own", "../temp/.s.PGSQL.5433"):
            assert not (await agent.bash(connecting(address))).is_error
        refused = await agent.bash(connecting("../temp/docker.sock"))
        assert refused.is_error and "unsandboxed" in refused.text
        agent.answers = ["once"]
        assert not (await agent.bash(connecting("../temp/docker.sock"), unsandboxed=True)).is_error


async def test_a_command_can_use_the_socket_of_an_earlier_job(agent):
    serve = "import socket; a = socket.socket(1); a.bind('s'); a.listen(); open('up', 'w'); a.accept()"
    await agent.bash(f'cd $TMPDIR; python -S -c "{serve}"', background=True)
    assert not (
        await agent.bash(f"cd $TMPDIR; until [ -e up ]; do sleep 0.01; done; {connecting('s')}")
    ).is_error


async def test_a_folder_under_a_repository_of_dotfiles_is_a_project_of_its_own(start, home):
    subprocess.run(["git", "init", "-q", home], check=True)
    (home / "scratch").mkdir()
    agent = start(home / "scratch")
    assert not (await agent.bash("touch a")).is_error and (await agent.bash("touch ../a")).is_error
    assert not agent.questions

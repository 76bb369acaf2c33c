"""What a sandboxed command can do to other programs."""

import asyncio
import os
import socket
import subprocess

import pytest

from pi_core.system.processes import live_groups
from tests.support.machine import LANDLOCK_VERSION, on_linux

pytestmark = on_linux


def connecting(address):
    return f"""python -S -c "import socket; socket.socket(socket.AF_UNIX).connect({address!r})" """


def listener(address):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen()
    return server


async def test_a_command_can_stop_an_earlier_job_but_not_the_users_process(kernel, agent):
    with subprocess.Popen(["sleep", "60"]) as users:
        result = await agent.bash(f"kill {users.pid}")
        assert result.is_error and "unsandboxed" in result.text and users.poll() is None
        users.kill()
    await agent.bash("echo $$ > pid; exec sleep 60", background=True)
    assert not (await agent.bash("until [ -s pid ]; do sleep 0.01; done; kill $(cat pid)")).is_error


async def test_another_programs_abstract_socket_is_closed(kernel, agent):
    with listener(address := f"\0pi-test-{os.getpid()}"):
        assert "PermissionError" in (await agent.bash(connecting(address))).text


async def test_only_the_projects_sockets_and_its_databases_are_open(
    kernel, agent, project, temp, monkeypatch
):
    if kernel == "no listener" and LANDLOCK_VERSION < 9:
        pytest.skip("all sockets are closed")
    monkeypatch.chdir(project)  # a socket's path must be short
    monkeypatch.setenv("PGHOST", str(temp))
    monkeypatch.setenv("PGPORT", "5433")
    with listener("own"), listener("../temp/.s.PGSQL.5433"), listener("../temp/docker.sock"):
        for address in ("own", "../temp/.s.PGSQL.5433"):
            assert not (await agent.bash(connecting(address))).is_error
        refused = await agent.bash(connecting("../temp/docker.sock"))
        assert refused.is_error and "The sandbox" in refused.text
        assert kernel == "no listener" or f"socket({temp}/docker.sock)" in refused.text
        agent.answers = ["once"]
        granted = await agent.bash(connecting("../temp/docker.sock"), allow=[f"socket({temp}/docker.sock)"])
        assert not granted.is_error and (await agent.bash(connecting("../temp/docker.sock"))).is_error
        assert agent.questions[0].title == f"Let this command use the socket {temp}/docker.sock?"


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


async def test_modes_and_times_outside_the_project_stay(kernel, agent, home):
    (file := home / ".gitconfig").touch(0o600)
    before = file.stat().st_ctime_ns
    by_descriptor = f"python -S -c \"import os; os.fchmod(os.open('{file}', 0), 0o777)\""
    hidden = [] if kernel == "no listener" else [by_descriptor, "ln -s ~/.gitconfig link; chmod 777 link"]
    for command in ("chmod 777 ~/.gitconfig", "touch ~/.gitconfig", *hidden):
        assert (await agent.bash(command)).is_error, command
    assert file.stat().st_ctime_ns == before and len(agent.questions) == (0 if hidden else 2)
    assert await agent.succeeds("touch a; chmod +x a; touch -d 2001-01-01 a")


async def test_other_programs_caches_are_closed_and_a_new_one_can_be_made(agent, start, home):
    (token := home / ".cache/other/token").parent.mkdir(parents=True)
    token.write_text("text")
    assert not await agent.succeeds("cat ~/.cache/other/token")
    assert await agent.succeeds(
        "mkdir -p ~/.cache/new/a && echo kept > ~/.cache/new/a/b && cat ~/.cache/new/a/b"
    )
    assert await start().succeeds("grep kept ~/.cache/new/a/b && rm -r ~/.cache/new/a")
    await agent.script("rm -rf ~/.cache/*")
    assert token.exists()


async def test_a_daemon_can_be_stopped_by_a_later_command_and_ends_with_the_session(agent, project):
    for name in ("first", "second"):
        await agent.bash(f"setsid sh -c 'echo $$ > {name}; exec sleep 60' > /dev/null 2>&1 < /dev/null &")
    assert await agent.succeeds("until [ -s first -a -s second ]; do sleep 0.01; done; kill $(cat first)")
    daemon = int((project / "second").read_text())
    agent.guard.close()
    while live_groups(daemon):
        await asyncio.sleep(0.01)


async def test_inside_another_sandbox_that_watches_calls_pi_falls_back_on_landlock(agent, project):
    if LANDLOCK_VERSION < 6:
        pytest.skip("Landlock alone needs Linux 6.12")
    trials = "[run_trial((), watched) for watched in (True, False)]"
    result = await agent.bash(f'python -c "from pi_core.sandbox.trial import run_trial; print({trials})"')
    assert "busy', None]" in result.text

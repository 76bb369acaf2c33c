import asyncio
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from pi_core.agent.tool import ToolError
from pi_core.tools.output import MAX_SPILL_BYTES, Output

AWAIT_GO = "until [ -e go ]; do sleep 0.01; done"


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def pid_in(project):
    return await until(lambda: (project / "pid").exists() and (project / "pid").read_text().strip())


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


async def test_output_comes_alone_and_the_status_after_it(use):
    result = await use("bash", command="echo out; echo err >&2; exit 3")
    assert [block.text for block in result.content] == ["out\nerr", "[The command exited with code 3.]"]
    assert result.is_error and (result.details["exitCode"], result.details["lines"]) == (3, 2)


@pytest.mark.parametrize("command", ["kill -KILL $$", "sh -c 'kill -KILL $$'; exit $?"])
async def test_death_by_a_signal_is_a_failure_that_names_it(use, command):
    result = await use("bash", command=command)
    assert result.is_error and "SIGKILL" in result.content[-1].text


@pytest.mark.parametrize("command", ["cat", "read x </dev/tty", "$EDITOR f", "echo | $PAGER"])
async def test_nothing_waits_for_a_person(use, monkeypatch, command):
    monkeypatch.setenv("EDITOR", "sleep 600 #")
    monkeypatch.setenv("PAGER", "sleep 600")
    assert (await use("bash", command=f"{command}; echo done")).text.endswith("done")


async def test_the_environment_is_the_users_and_not_the_projects(use, project, monkeypatch):
    monkeypatch.setenv("MINE", "yes")
    (project / ".env").write_text("PROJECT_DATABASE=production\n")
    assert (await use("bash", command='echo "$MINE/$PROJECT_DATABASE"')).text == "yes/"


@pytest.mark.parametrize("leftover", ["sleep 600", "while echo tick; do sleep 0.01; done"])
async def test_what_a_command_leaves_behind_is_a_job_that_ends_with_pi(use, toolbox, project, leftover):
    result = await use("bash", command=f"{leftover} & echo $! > pid; echo ok")
    assert "ok" in result.text and (result.details["exitCode"], result.details["job"]) == (0, 1)
    pid = await pid_in(project)
    assert not is_gone(pid)
    await toolbox.jobs.close()
    await until(lambda: is_gone(pid))


async def test_a_time_limit_applies_by_default_and_keeps_the_output(use, monkeypatch):
    monkeypatch.setattr("pi_core.tools.bash.DEFAULT_TIMEOUT", 1)
    result = await use("bash", command="echo partial; sleep 600")
    assert result.is_error and result.details["timedOut"]
    assert result.text.startswith("partial") and "timed out after 1 s" in result.text


@pytest.mark.parametrize("prefix", ["", pytest.param("set -m; ", id="in a group of its own")])
async def test_an_abort_kills_even_what_ignores_sigterm(use, context, project, prefix):
    if prefix and sys.platform != "linux":
        pytest.skip("other groups are found through /proc")
    slow = "sh -c 'trap \"\" TERM; echo began; echo $$ > pid; sleep 600'"
    call = asyncio.create_task(use("bash", command=f"{prefix}{slow}; touch x"))
    pid = await pid_in(project)
    context.interrupt.set()
    result = await call
    assert result.details["stopped"] and "began" in result.text
    await until(lambda: is_gone(pid))
    assert not (project / "x").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other sessions are found through /proc")
async def test_an_abort_follows_a_process_into_a_session_of_its_own(use, context, project):
    daemon = "setsid -f sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 600' >/dev/null 2>&1"
    call = asyncio.create_task(use("bash", command=f"{daemon}; sleep 600"))
    pid = await pid_in(project)
    context.interrupt.set()
    await call
    await until(lambda: is_gone(pid))


async def test_a_cancelled_call_ends_its_command(use, project):
    call = asyncio.create_task(use("bash", command="echo $$ > pid; sleep 600"))
    pid = await pid_in(project)
    call.cancel()
    await until(lambda: is_gone(pid))


async def test_commands_end_even_if_pi_is_killed(project):
    program = """
import asyncio, pathlib
from pi_core.agent.tool import ToolContext
from pi_core.tools.toolbox import Toolbox
bash = Toolbox().tools["bash"]
args = bash.parse({"command": "trap '' TERM HUP; sleep 600 & echo $!; wait"})
context = ToolContext(cwd=pathlib.Path.cwd(), update=lambda part: print(part.text, flush=True))
asyncio.run(bash.run(args, context))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
        pid = process.stdout.readline().strip()
        assert not is_gone(pid)
        process.kill()
    await until(lambda: is_gone(pid))


async def test_a_flood_takes_little_memory_and_a_capped_private_file(use, context):
    sizes = []
    context.update = lambda partial: sizes.append(len(partial.text))
    tracemalloc.start()
    try:
        result = await use("bash", command="echo first; head -c 200000000 /dev/zero | tr '\\0' x; echo END")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert result.content[0].text.endswith("xxEND") and len(result.text) <= context.max_bytes
    assert 0 < max(sizes) <= 2048
    spill = Path(re.search(r" in (.*)\]", result.text)[1])
    assert (spill.stat().st_size, spill.stat().st_mode & 0o777) == (MAX_SPILL_BYTES, 0o600)
    assert (await use("read", path=str(spill), limit=1)).text.startswith("first\n")
    spill.unlink()


@pytest.mark.parametrize("count", [2001, 100_000])
async def test_head_and_tail_are_whole_lines_and_the_file_has_them_all(use, count):
    result = await use("bash", command=f"seq {count}")
    numbers = list(map(str, range(1, count + 1)))
    shown = result.content[0].text.split("\n")
    assert (shown[:600], shown[-1300:]) == (numbers[:600], numbers[-1300:]) and result.details["truncated"]
    assert Path(re.search(r" in (.*)\]", result.text)[1]).read_text().split() == numbers


def test_no_fragment_shows_wherever_the_output_is_split():
    data = "\x1b[1;31m日本\x1b[0m\x1b]0;title\x07\x1b]8;;url\x1b\\語\x00\x1b(B!\r\n".encode()
    for cut in range(len(data)):
        output = Output(mask=str)
        output.add(data[:cut])
        assert "日本語!".startswith(output.preview().rstrip("…"))
        assert "日本語!".startswith(output.take(1000, final=False)[0].rstrip("…"))
        output.add(data[cut:])
        assert output.take(1000, final=True) == ("日本語!", "")


async def test_progress_bars_and_raw_bytes_become_plain_text(use):
    assert (await use("bash", command=r"printf '1%%\r50%%\rdone\n\377'")).text == "done\n\ufffd"


async def test_a_job_gives_only_its_new_output(use, toolbox, project):
    changes = []
    toolbox.jobs.on_change = lambda: changes.append([job.running for job in toolbox.jobs.all()])
    started = await use("bash", command=f"echo one; echo $$ > pid; {AWAIT_GO}; echo two", background=True)
    await pid_in(project)
    running = await use("job", id=1, wait=0.05)
    assert started.content[0].text + running.content[0].text == "one" and "is running" in running.text
    (project / "go").touch()
    assert (await use("job", id=1, wait=30)).text == "two\n\n[Job 1 exited with code 0.]"
    assert changes == [[True], [False]] and "exited" in (await use("job")).text


async def test_a_job_outlives_an_abort_and_can_be_stopped(use, context, project):
    await use("bash", command="echo $$ > pid; sleep 600", background=True)
    pid = await pid_in(project)
    context.interrupt.set()
    await asyncio.sleep(0.05)
    context.interrupt.clear()
    assert not is_gone(pid)
    assert not (await use("job", id=1, stop=True)).is_error and is_gone(pid)
    with pytest.raises(ToolError, match="no job 2"):
        await use("job", id=2)


async def test_a_detached_command_returns_and_runs_on(use, toolbox, project):
    assert not toolbox.jobs.detach()
    call = asyncio.create_task(use("bash", command=f"echo $$ > pid; {AWAIT_GO}; echo finished"))
    await pid_in(project)
    assert toolbox.jobs.detach()
    result = await call
    assert result.details["job"] == 1 and not result.is_error
    (project / "go").touch()
    assert "finished" in (await use("job", id=1, wait=30)).text


async def test_a_command_that_cannot_start_is_explained(use, project):
    with pytest.raises(ToolError, match="null byte"):
        await use("bash", command="echo \0")
    shutil.rmtree(project)
    with pytest.raises(ToolError, match="No such file"):
        await use("bash", command="true")

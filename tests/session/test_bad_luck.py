"""Files that are replaced, damaged or contended for lose nothing, and nothing hangs."""

import asyncio
import base64
import io
import json
import resource
import signal
import subprocess
import sys

import PIL.Image
import pytest

from pi_cli.tui.history import InputHistory
from pi_core import Script, SessionOptions, call, open_session
from pi_core.tools.disk import save
from pi_core.tools.images import load_image


def session_in(project, *replies, **options):
    return open_session(SessionOptions(cwd=project, model=Script(*replies, then="ok").model, **options))


@pytest.mark.parametrize(
    ("replace", "kept"),
    [
        ("sed -i s/hunter2/hidden/ $0", "hidden"),
        ("mv $0 $0~; sed s/hunter2/hidden/ $0~ > $0", "hidden"),
        ("head -2 $0 > $0.old; mv $0.old $0", "hunter2"),
        ("echo other > $0.new; mv $0.new $0", "hunter2"),
    ],
    ids=["edited", "edited with a backup", "an older copy", "another file"],
)
async def test_a_session_outlives_the_replacement_of_its_file(project, replace, kept):
    async with session_in(project) as session:
        await session.prompt("hunter2")
        subprocess.run(["sh", "-c", replace, session.log.path], check=True)
        assert (await session.prompt("second")).status == "done"
    async with session_in(project, resume=True) as again:
        assert [each.content[0].text for each in again.messages()] == [kept, "ok", "second", "ok"]


async def test_a_damaged_first_line_costs_neither_the_session_nor_a_word_of_warning(project):
    for text in ("older", "newer"):
        async with session_in(project) as session:
            await session.prompt(text)
    with session.log.path.open("r+b") as file:
        file.write(bytes(20))
    async with session_in(project, resume=True) as again:
        assert again.id == session.id and "damaged" in again.warnings[0]
    session.log.path.write_text(json.dumps({"type": "session", "version": 99, "id": "a", "cwd": "/"}))
    async with session_in(project, resume=True) as again:
        assert "Passed over a later session" in again.warnings[0]


async def test_what_another_program_added_on_a_side_branch_is_pointed_out(project):
    async with session_in(project) as session:
        await session.prompt("first")
        message = {"role": "user", "content": "theirs", "timestamp": 1}
        with session.log.path.open("a") as file:
            print(
                json.dumps(
                    {"type": "message", "id": "a", "parentId": session.log.leaf_id, "message": message}
                ),
                file=file,
            )
        await session.prompt("second")
    async with session_in(project, resume=True) as again:
        assert "/tree" in again.warnings[0]


async def test_a_fork_has_a_file_before_its_first_prompt(project):
    async with session_in(project) as session:
        await session.prompt("first")
        await session.fork()
        session.set_name("try")
    async with session_in(project, session="try") as again:
        assert again.id == session.id and len(again.messages()) == 2


async def test_what_a_full_disk_refused_is_saved_after_the_session_was_left(project):
    async with session_in(project, "short", "long " * 2000) as session:
        await session.prompt("first")
        path, limits = session.log.path, resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 1000, limits[1]))
        try:
            failure = await session.prompt("second")
            await session.reopen()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot save" in failure.error and "long " * 2000 in path.read_text()


async def test_a_read_counts_only_once_the_model_has_seen_it(project):
    (project / "a").write_text("work")
    blind = [call("read", path="a"), call("write", path="a", content="blind")]
    async with session_in(project, blind, "ok", call("write", path="a", content="seen")) as session:
        await session.prompt("first")
        assert (project / "a").read_text() == "work"
        await session.prompt("second")
    assert (project / "a").read_text() == "seen"


async def test_of_two_changes_to_one_version_only_one_is_made(project):
    before = bytes(5 << 20)
    (project / "a").write_bytes(before)
    saves = (asyncio.to_thread(save, project / "a", before, before + end) for end in (b"1", b"2"))
    assert (
        sum(isinstance(each, OSError) for each in await asyncio.gather(*saves, return_exceptions=True)) == 1
    )


def test_a_large_16_bit_image_keeps_its_shades(project):
    picture = (
        PIL.Image.linear_gradient("L").resize((2400, 50)).convert("I").point(lambda value: value * 100 + 999)
    )
    picture.convert("I;16").save(project / "a.png")
    darkest, lightest = PIL.Image.open(
        io.BytesIO(base64.b64decode(load_image(project / "a.png").data))
    ).getextrema()
    assert darkest < 10 and lightest > 245


def test_a_torn_line_of_the_history_costs_only_itself(tmp_path):
    (path := tmp_path / "history.jsonl").write_text('"whole"\n"to')
    InputHistory(path).add("next")
    assert InputHistory(path).entries == ["whole", "next"]


def test_a_signal_ends_a_run_whose_reader_has_paused(project):
    extension = "from pi_core import Script\ndef setup(pi): pi.model(Script('word ' * 100_000).model)"
    (project / "long.py").write_text(extension)
    command = [sys.executable, "-m", "pi_cli", "run", "-e", "long.py", "--model", "scripted/script", "go"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        assert run.stdout.read(4) == b"word"
        run.terminate()
        assert run.wait(20) in (0, 128 + signal.SIGTERM)

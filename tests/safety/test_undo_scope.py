"""What undo covers, whose changes it takes back, and how it takes back a part."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest

from pi_core import Script, SessionOptions, call, open_session
from pi_core.errors import UndoError
from pi_core.system.locks import lock_within
from pi_core.undo import objects
from pi_core.undo.journal import Journal
from tests.support.machine import on_linux

RELEASED = Path(__file__).with_name("from_0_1")
CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55"


def put(folder, **files):
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def texts(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


async def appears(path):
    while not path.exists():
        await asyncio.sleep(0.01)


@pytest.fixture
def small_limits(monkeypatch):
    for module in ("objects", "tracker", "snapshot"):
        monkeypatch.setattr(f"pi_core.undo.{module}.LARGE_BYTES", 100)
    for module in ("objects", "restoring"):
        monkeypatch.setattr(f"pi_core.undo.{module}.HUGE_BYTES", 1000)


@pytest.mark.parametrize("mode", ["auto", "full"])
async def test_only_what_a_tool_has_marked_and_git_does_not_track_is_left_out(start, project, git, mode):
    kept = {"site/a": "a", "train.log": "a", "node_modules/a": "a", "fake/CACHEDIR.TAG": "", "fake/a": "a"}
    kept |= {"fixture/.package-lock.json": "", "fixture/a": "a", "__pycache__/notes": "a"}
    built = {"target/CACHEDIR.TAG": CACHE_TAG, "target/a": "a", "web/node_modules/.package-lock.json": ""}
    put(project, **kept, **built, **{"lib/__pycache__/a.cpython-311.pyc": ""})
    (project / ".git/info/exclude").write_text("*")
    git("add", "-f", "fixture/a")
    agent = start(mode=mode)
    await agent.bash(f"rm -r *; mkdir new; echo a > new/a; echo '{CACHE_TAG}' > new/CACHEDIR.TAG")
    agent.undo()
    assert texts(project) == kept | {"new/a": "a\n", "new/CACHEDIR.TAG": f"{CACHE_TAG}\n"}


@on_linux
@pytest.mark.parametrize("size", [500, 5000])
@pytest.mark.parametrize(
    "command",
    ["rm d/f", "echo >> d/f", "mv d e", "mv d e; rm e/f", "mv d/f $TMPDIR", "chmod 600 d/f; : > d/f"],
)
async def test_large_files_come_back(agent, project, small_limits, size, command):
    put(project, **{"d/f": os.urandom(size // 2).hex()})
    before = texts(project)
    await agent.bash(command)
    after = texts(project)
    for _ in range(2):
        assert not agent.undo().conflicts and texts(project) == before
        assert not agent.redo().conflicts and texts(project) == after


@on_linux
@pytest.mark.parametrize(
    "command",
    [
        "ln d/f new; echo x >> new",
        "ln d/f new; mv new newer; echo x >> newer",
        "ln d/f new; mv d e; echo x >> new",
        "mv twin other; echo x > twin; echo x >> other",
        "for n in 1 2 3 4 5; do ln d/f $n; echo x >> $n; done",
    ],
)
async def test_names_that_a_command_gives_are_followed_without_another_walk(
    agent, project, monkeypatch, command
):
    put(project, one="one", **{"d/f": "f"})
    os.link(project / "one", project / "twin")
    before, walked, walk = texts(project), [], os.walk
    monkeypatch.setattr(os, "walk", lambda top, **options: walked.append(top) or walk(top, **options))
    assert not (await agent.bash(f"echo x >> one; {command}")).is_error
    assert walked.count(bytes(project)) == 1
    assert not agent.undo().conflicts and texts(project) == before


@on_linux
async def test_what_cannot_be_saved_is_not_destroyed_unasked(agent, project, small_limits, monkeypatch):
    monkeypatch.setattr(objects, "MAX_COPY_BYTES", 200)
    put(project, big="x" * 300)
    assert "undo cannot save" in (await agent.script("echo > big")).text
    assert (await agent.edit("big", "x" * 300, "y")).is_error and texts(project)["big"] == "x" * 300
    agent.answers = ["once"]
    await agent.script("echo > big")
    assert [question.title for question in agent.questions] == ["Change big for good?"] * 3
    assert texts(project)["big"] == "\n" and "could not be saved" in agent.undo().notes[0]


@on_linux
async def test_a_file_saved_by_hand_during_a_command_stays_even_if_the_command_wrote_it(agent, project, temp):
    put(project, both="old", essay="old", log="old")
    wait = f"sleep 0.7; touch {temp}/began; until [ -e {temp}/go ]; do sleep 0.01; done"
    command = asyncio.create_task(agent.bash(f"echo pi > both; exec 3> log 4< both; {wait}; echo late >&3"))
    await appears(temp / "began")
    put(project, both="mine", essay="mine", new="mine")
    (temp / "go").touch()
    await command
    assert agent.undo().conflicts == ["both"]
    assert texts(project) == {"both": "mine", "essay": "mine", "new": "mine", "log": "old"}


@on_linux
async def test_a_jobs_changes_go_with_the_last_prompt_that_changed_something(agent, project, temp):
    wait = f"until [ -e {temp}/$name ]; do sleep 0.01; done"
    job = f"for name in a b c d; do {wait}; echo job > $name; : > {temp}/$name.done; done"
    await agent.bash(job, background=True)
    for name in "abcd":
        if name == "d":
            agent.prompt("only a question")
        (temp / name).touch()
        await appears(temp / f"{name}.done")
        await agent.guard.end_prompt()
    assert len(Journal(str(project)).steps()) == 3
    assert agent.undo().prompt == "first" and not texts(project) and not agent.notices


@on_linux
async def test_no_write_of_a_job_slips_between_other_calls(agent, project, temp):
    put(project, **{f"d/{number}": "old" for number in range(400)})
    await agent.bash(
        f"sleep 0.3; for f in d/*; do echo new > $f; /bin/true; done; : > {temp}/done", background=True
    )
    while not (temp / "done").exists():
        await agent.bash("touch x")
    await agent.call("job", id=1, wait=10)
    assert not agent.undo().conflicts and set(texts(project).values()) == {"old"}


async def test_a_database_stays_while_its_log_holds_later_changes(agent, project):
    put(project, db="old")
    await agent.bash("echo new > db")
    put(project, **{"db-wal": "later"})
    assert agent.undo().conflicts == ["db"]


async def test_a_renamed_file_goes_back_by_either_name(agent, project):
    put(project, a="text")
    await agent.bash("mv a b; touch c")
    agent.undo("b")
    assert texts(project) == {"a": "text", "c": ""}


async def test_what_was_made_unreadable_comes_back(agent, project):
    put(project, **{"a": "old", "d/e/f": "old"})
    await agent.bash("echo new | tee a d/e/f; chmod 0 a d/e/f; chmod 644 d/e d")
    assert not agent.undo().conflicts and texts(project) == {"a": "old", "d/e/f": "old"}


@pytest.mark.parametrize("mode", ["auto", "full"])
async def test_an_added_folder_is_open_and_covered(start, home, mode):
    put(home, **{"library/a": "old"})
    agent = start(mode=mode)
    agent.guard.state.add_folder(Path("~/library"))
    await agent.bash("cd ~/library; cat a > b; rm a")
    await agent.write("~/library/c", "new")
    assert texts(home / "library") == {"b": "old", "c": "new"} and not agent.questions
    agent.undo()
    assert texts(home / "library") == {"a": "old"}


async def test_one_file_goes_back_and_the_rest_can_follow(agent, project):
    await agent.bash("mkdir d; echo 1 > d/a; echo 1 > d/b; echo 1 > c")
    agent.prompt("second")
    await agent.bash("echo 2 > c")
    assert agent.undo("d/a").prompt == "first" and texts(project) == {"d/b": "1\n", "c": "2\n"}
    assert agent.undo("missing") is None
    agent.redo()
    agent.undo("d")
    assert os.listdir(project) == ["c"]
    agent.undo(), agent.undo()
    assert not os.listdir(project) and agent.undo() is None


async def test_what_undo_or_redo_overwrote_can_be_had_back_after_later_edits(agent, project):
    await agent.bash("echo pi > a")
    agent.undo()
    put(project, a="mine")
    assert agent.redo().conflicts == ["a"] and texts(project) == {"a": "mine"}
    agent.redo("a", force=True)
    assert texts(project) == {"a": "pi\n"}
    assert agent.undo().prompt == "redo of a" and texts(project) == {"a": "mine"}


async def test_an_undo_that_was_left_alone_waits_and_does_not_block_earlier_ones(agent, project):
    await agent.bash("echo 1 > a")
    agent.prompt("second")
    await agent.bash("echo 2 > b")
    put(project, b="mine")
    assert [agent.undo().prompt for _ in range(3)] == ["second", "first", "second"]
    put(project, b="2\n")
    assert agent.undo().files and not texts(project)


async def test_an_undo_that_fails_halfway_can_be_finished(agent, project, monkeypatch):
    put(project, a="old", b="old")
    await agent.bash("rm a b")
    with monkeypatch.context() as patch, pytest.raises(UndoError):
        patch.setattr(
            "pi_core.undo.restoring.set_mode",
            lambda file, mode: os.fchmod(-1 if (project / "a").exists() else file.fileno(), mode),
        )
        agent.undo()
    assert os.listdir(project) == ["a"] and not agent.undo().conflicts
    assert texts(project) == {"a": "old", "b": "old"}


async def test_a_lock_that_another_pi_never_lets_go_stops_no_work(agent, project, monkeypatch):
    monkeypatch.setattr(Journal.locked.__wrapped__, "__defaults__", (0.05,))
    await agent.bash("touch a")
    with open(Journal(str(project)).folder / "lock", "rb") as held:
        assert lock_within(held, 0)
        agent.prompt("second")
        await agent.bash("touch b")
        with pytest.raises(UndoError, match="suspended"):
            agent.undo()
    assert agent.undo().prompt == "second"


async def test_files_follow_the_tree_across_branches_steering_and_forks(project):
    def writing(name):
        return call("bash", command=f"echo {name} > f; touch {name}")

    script = Script(writing("root"), "ok", writing("left"), writing("steered"), "ok", writing("right"), "ok")
    async with open_session(SessionOptions(cwd=project, model=script.model)) as session:

        async def go(entry_id):
            await session.undo(await session.plan_branch(entry_id))
            session.branch(entry_id)
            return sorted(texts(project)), texts(project).get("f")

        await session.prompt("root")
        fork_point = session.log.leaf_id
        stop = session.subscribe(
            lambda event: type(event).__name__ == "ToolEnd" and (stop(), session.steer("steer"))
        )
        await session.prompt("left")
        left_end = session.log.leaf_id
        steering = next(each for each in session.log.branch() if "text='steer'" in repr(each))
        assert await go(steering.parent_id) == (["f", "left", "root"], "left\n")
        assert await go(fork_point) == (["f", "root"], "root\n")
        await session.prompt("right")
        await session.fork()
        assert "+right" in await session.diff() and "b/root" not in await session.diff(["f"])
        assert await go(left_end) == (["f", "left", "root", "steered"], "steered\n")
        assert (await session.undo()).prompt == "left" and sorted(texts(project)) == ["f", "root"]


async def test_a_session_and_a_store_written_by_0_1_open_and_undo(project, tmp_path):
    shutil.copytree(RELEASED / "checkpoints", folder := Journal(str(project)).folder)
    (folder / "git/refs").mkdir(exist_ok=True)  # git keeps no empty folder
    put(project, **{"a.txt": "three\n", "d/c.txt": "new\n"})
    for path in project.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    options = SessionOptions(
        cwd=project, model=Script().model, session=shutil.copy(RELEASED / "session.jsonl", tmp_path)
    )
    async with open_session(options) as session:
        assert not session.warnings and "+three" in await session.diff()
        assert (await session.redo()).prompt == "third" and texts(project)["e.txt"] == "undone\n"
        assert [(await session.undo()).prompt for _ in range(3)] == ["third", "second", "first"]
    assert texts(project) == {"a.txt": "one\n", "b.txt": "gone\n"}


@on_linux
@pytest.mark.parametrize("is_reported", [True, False])
async def test_outside_the_sandbox_later_commands_look_only_where_something_happened(
    start, project, monkeypatch, is_reported
):
    if not is_reported:
        monkeypatch.setattr("pi_core.system.inotify.LOCAL_DISKS", ())
    put(project, **{"quiet/a": "old", "busy/a": "old"})
    agent, listed = start(mode="full"), []
    await agent.bash("echo 1 > busy/b")
    put(project, **{"busy/a": "mine"})
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(os.fsdecode(path)) or scandir(path))
    await agent.bash("echo 2 > busy/a; mv busy moved")
    assert (f"{project}/quiet" in listed) != is_reported
    agent.undo()
    assert texts(project) == {"quiet/a": "old", "busy/a": "mine"}

import asyncio
import os
import random
import stat

import pytest

from pi_core.errors import UndoError
from pi_core.undo import journal, snapshot
from pi_core.undo.plan import FileChange


def tree(folder):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path.relative_to(folder): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


def work_tree(folder):
    return {path: state for path, state in tree(folder).items() if ".git" not in path.parts}


async def test_undo_is_byte_exact_and_leaves_the_repository_alone(agent, project, git, home):
    git("config", "--global", "core.autocrlf", "true")
    git("config", "--global", "filter.upper.clean", "tr a-z A-Z")
    (project / ".gitattributes").write_text("* text=auto filter=upper ident\n")
    (project / ".gitignore").write_text(".env\n")
    (project / "empty").mkdir()
    (project / "link").symlink_to("nowhere")
    for name, mode in (("a.txt", 0o640), (".env", 0o600), ("run", 0o755), ("odd\n\udcff", 0o444)):
        (project / name).write_bytes(b"\xef\xbb\xbfone\r\ntwo $Id$\n\xe9")
        (project / name).chmod(mode)
    git("add", "a.txt")
    before = tree(project)
    await agent.bash(
        "echo x > .env; rm -f a.txt odd* link; rmdir empty; chmod 600 run; mkdir -p a/b; touch a/b/c"
    )
    after = tree(project)
    assert len(agent.undo().files) == 6 and tree(project) == before
    agent.redo()
    assert tree(project) == after


async def test_random_changes_are_undone_and_redone_prompt_by_prompt(start, project):
    agent, chance, states = start(mode="full"), random.Random(7), [tree(project)]
    moves = ["echo {n} > {a}", "mkdir -p {a}", "rm -rf {a}", "mv {a} {b}", "ln -sfn {n} {a}", "chmod 700 {a}"]
    moves += ["rm -rf {a}; mkdir {a}; echo {n} > {a}/a", "rm -rf {a}; echo {n} > {a}", "ln -f {a} {b}"]
    names = ["a", "b", "c", "a/a", "a/b", "b/a"]
    for number in range(25):
        agent.prompt(str(number))
        for _ in range(2):
            lines = [
                move.format(a=chance.choice(names), b=chance.choice(names), n=chance.choice("ab"))
                for move in chance.sample(moves, 3)
            ]
            await agent.bash("\n".join(lines))
        if tree(project) != states[-1]:
            states.append(tree(project))
    for state in states[-2::-1]:
        assert not agent.undo().conflicts and tree(project) == state
    for state in states[1:]:
        agent.redo()
        assert tree(project) == state
    agent.go_back([], [str(number) for number in range(25)])
    assert tree(project) == states[0]
    agent.redo()
    assert tree(project) == states[-1]


async def test_a_file_that_the_user_changed_since_is_left_alone(agent, project):
    await agent.bash("echo agent > a; echo agent > b; mkdir new")
    (project / "a").write_text("mine")
    (project / "new/mine").write_text("mine")
    plan = agent.undo()
    assert (plan.files, plan.conflicts) == ([FileChange("b", "delete")], ["a"]) and "-agent" in plan.diff
    assert (project / "a").read_text() == (project / "new/mine").read_text() == "mine"


async def test_changes_by_hand_between_calls_are_kept(agent, project):
    (project / "both").write_text("start\n")
    await agent.bash("echo one >> both; touch made")
    (project / "both").write_text("by hand\n")
    (project / "mine").write_text("mine")
    await agent.bash("echo two >> both")
    assert "by hand" in agent.undo().notes[0]
    assert {path.name: path.read_text() for path in project.iterdir()} == {
        "both": "by hand\n",
        "mine": "mine",
    }


async def test_a_change_after_the_preview_stops_the_undo(agent, project):
    await agent.bash("touch a b")
    await agent.guard.end_prompt()
    plan = agent.checkpoints.plan_undo()
    (project / "b").write_text("mine")
    with pytest.raises(UndoError, match="after the preview"):
        agent.checkpoints.apply(plan)
    assert (project / "a").exists()


async def test_undo_does_not_write_through_a_new_link(agent, project, home):
    (project / "d").mkdir()
    (project / "d/a").write_text("a")
    await agent.bash("rm d/a")
    (project / "d").rmdir()
    (project / "d").symlink_to(home)
    assert agent.undo().conflicts == ["d/a"] and not (home / "a").exists()


async def test_a_file_that_stops_being_ignored_is_not_taken_for_new(agent, project):
    (project / ".gitignore").write_text("dist\ndata\n")
    (project / "dist").mkdir()
    (project / "dist/a").write_text("a")
    (project / "data").write_bytes(bytes(2 << 20))
    before = tree(project)
    await agent.bash("echo > .gitignore")
    assert agent.undo().files == [FileChange(".gitignore", "restore")] and tree(project) == before


async def test_undo_does_not_delete_the_only_copy_of_a_moved_file(start, project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_FILE_BYTES", 1 << 20)
    agent = start(mode="full")
    (project / ".gitignore").write_text("data\n")
    (project / "data").write_bytes(bytes(2 << 20))
    os.utime(project / "data", (0, 0))
    await agent.bash("mv data moved; echo text > new")
    assert agent.undo().files == [FileChange("new", "delete")] and (project / "moved").exists()


async def test_a_hard_reset_can_be_undone_from_a_subfolder(start, project, git):
    (project / "sub").mkdir()
    (project / "a").write_text("committed")
    git("add", ".")
    git("commit", "-m", "first")
    (project / "a").write_text("uncommitted")
    agent = start(project / "sub")
    await agent.bash("git reset --hard")
    assert (project / "a").read_text() == "committed"
    agent.undo()
    assert (project / "a").read_text() == "uncommitted"


async def test_nested_repositories_and_hard_links_are_restored(agent, project, git):
    git("init", "inner")
    (project / "inner/a").write_text("old")
    os.link(project / "inner/a", project / "twin")
    await agent.edit("inner/a", "old", "new")
    await agent.bash("touch inner/b")
    agent.undo()
    assert (project / "twin").read_text() == "old" and not (project / "inner/b").exists()


async def test_outside_the_sandbox_huge_files_are_named_before_and_after(start, project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_FILE_BYTES", 1000)
    agent = start(mode="full")
    (project / "big").write_bytes(bytes(snapshot.MAX_FILE_BYTES + 1))
    await agent.bash("echo > big; touch a")
    assert agent.notices == ["Too large for undo to cover: big."]
    plan = agent.undo()
    assert plan.files == [FileChange("a", "delete")] and "big changed" in plan.notes[0]
    assert (project / "big").exists()


async def test_in_the_home_folder_only_file_tools_are_covered(start, home, temp):
    agent = start(home, mode="full")
    await agent.write("deep/er/a", "x")
    await agent.write(temp / "outside", "x")
    await agent.bash("touch b")
    agent.undo()
    assert not (home / "deep").exists() and not (temp / "outside").exists()
    assert (home / "b").exists() and "does not cover commands" in agent.notices[0]


async def test_looking_takes_no_snapshot_and_makes_no_step(agent, config):
    await agent.bash("ls | head")
    await agent.call("ls")
    await agent.guard.end_prompt()
    assert not list(config.iterdir())
    agent.prompt("second")
    await agent.bash("python -S -c pass")
    assert agent.checkpoints.plan_undo() is None


async def test_the_diff_spans_the_session(agent, project):
    (project / "a").write_text("one\n")
    await agent.edit("a", "one", "two")
    agent.prompt("second")
    await agent.bash("echo three > a")
    assert agent.checkpoints.diff(["first", "second"]).splitlines()[-2:] == ["-one", "+three"]
    assert agent.checkpoints.diff(["another"]) == ""


async def test_the_store_is_private_and_pruned(agent, project, config, monkeypatch):
    monkeypatch.setattr(journal, "MAX_STEPS", 4)
    idle = config / "checkpoints/idle"
    await agent.bash("touch a")
    idle.mkdir()
    os.utime(idle, (0, 0))
    for number in range(9):
        agent.prompt(str(number))
        await agent.bash(f"echo {number} > name; head -c 100000 /dev/urandom > noise")
        await agent.guard.end_prompt()
    stored = list((config / "checkpoints").rglob("*"))
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in stored) and not idle.exists()
    assert sum(path.stat().st_size for path in stored if path.is_file()) < 700_000
    for number in (7, 6, 5):
        agent.undo()
        assert (project / "name").read_text() == f"{number}\n"


@pytest.mark.parametrize("command", ["git checkout .", "git stash -a", "rm -r a tmp bin api", "git rm -rf ."])
async def test_uncommitted_work_comes_back_even_from_folders_that_look_built(agent, project, git, command):
    for name in (".gitignore", "a", "tmp/notes", "bin/deploy", "api/pyvenv.cfg", "api/app.py"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("tmp\nbin\n")
    git("add", ".gitignore", "a")
    git("commit", "-m", "first")
    (project / "a").write_text("uncommitted")
    before = work_tree(project)
    await agent.bash(command)
    assert not agent.questions and work_tree(project) != before
    agent.undo()
    assert work_tree(project) == before


async def test_a_removed_submodule_comes_back_as_one(agent, project, git, tmp_path):
    git("commit", "--allow-empty", "-m", "first")
    git("clone", ".", str(tmp_path / "library"))
    git("-c", "protocol.file.allow=always", "submodule", "add", str(tmp_path / "library"))
    (project / "library/draft").write_text("mine")
    await agent.bash("git submodule deinit -f library")
    agent.undo()
    assert git("-C", "library", "status", "--short") == "?? draft\n"


async def test_what_another_pi_changes_during_a_command_is_not_the_commands(start, project, temp):
    one, other = start(mode="full"), start(mode="full")
    other.prompt("second")
    wait = f"touch {temp}/began; until [ -e {temp}/go ]; do sleep 0.01; done"
    command = asyncio.create_task(one.bash(f"{wait}; echo one >> both; touch mine"))
    while not (temp / "began").exists():
        await asyncio.sleep(0.01)
    await other.write("both", "other\n")
    await other.bash("touch theirs")
    (temp / "go").touch()
    await command
    assert not one.go_back([], ["first"]).conflicts
    assert {path.name: path.read_text() for path in project.iterdir()} == {"both": "other\n", "theirs": ""}


async def test_files_need_no_git_and_none_is_run_from_the_project(agent, project, monkeypatch, temp):
    monkeypatch.setenv("PATH", f".:{temp}")
    (project / "git").write_text("#!/bin/sh\n: > ran")
    (project / "git").chmod(0o755)
    await agent.edit("git", "ran", "./ran")
    assert agent.undo().files == [FileChange("git", "restore")] and not (project / "ran").exists()


async def test_read_only_folders_do_not_stop_an_undo(start, project):
    agent = start(mode="full")
    (project / "old").mkdir()
    (project / "old/a").write_text("a")
    (project / "old").chmod(0o555)
    before = tree(project)
    await agent.bash("echo b > old/a; mkdir -p new/inner; touch new/inner/c; chmod 555 new/inner new")
    after = tree(project)
    agent.undo()
    assert tree(project) == before
    agent.redo()
    assert tree(project) == after

"""Git's state is part of a step, and nothing that the user did since is dropped."""

import asyncio
import subprocess

import pytest

from pi_core.errors import UndoError
from pi_core.undo.git_state import Repository
from tests.support.machine import on_linux

FEATURE = "git checkout -qb feat; echo f > f; git add .; git commit -qm f; git checkout -q main"
CLASH = "git switch -qc feat; echo f > a; git commit -qam f; git switch -q -; echo m > a; git commit -qam m"
STATE = "git status; git for-each-ref; git stash list; git ls-files -sv; git diff; cat a"


@pytest.fixture(params=["auto", "full"])
def agent(request, start):
    return start(mode=request.param)


@pytest.fixture
def by_hand(git, project):
    def by_hand(script):
        return subprocess.run(["sh", "-c", script], cwd=project, capture_output=True, text=True).stdout

    git("config", "--global", "protocol.file.allow", "always")
    by_hand("git checkout -qb main; echo one > a; git add .; git commit -qm one")
    return by_hand


@pytest.mark.parametrize(
    ("setup", "command", "preview"),
    [
        (
            "",
            "git commit -q --allow-empty -m 2; git commit -q --allow-empty -m 3",
            "branch main back 2 commits",
        ),
        (FEATURE, "git switch -q feat", "back to branch main"),
        ("", "git switch -qc new; echo 2 > a; git commit -qam 2", "delete branch new, 1 commit"),
        ("echo 2 > a; git commit -qam 2", "git reset -q --hard HEAD~", "branch main forward 1 commit"),
        (
            "echo 2 > a; git stash -q; echo 3 > a; git stash -q",
            "git stash pop -q",
            "restore 1 stashed change",
        ),
        ("echo 2 > a; git add a; echo 3 > a", "git reset -q --hard", "restore 1 file in the index"),
        (
            "mkdir d; echo n > d/n; git add -N d; echo 2 > a",
            "git commit -qam 2",
            "restore 2 files in the index",
        ),
        (CLASH, "git merge feat", "end the merge"),
        (CLASH, "git rebase feat", "end the rebase"),
        (f"{CLASH}; git rebase feat; echo resolved > a", "git rebase --abort", "resume the rebase"),
        (f"{CLASH}; git merge feat; echo resolved > a", "git merge --abort", "resume the merge"),
    ],
)
async def test_git_goes_back_and_forth(agent, by_hand, setup, command, preview):
    by_hand(setup)
    before = by_hand(STATE)
    await agent.script(command)
    by_hand("rm job.sh; git pack-refs --all")
    after = by_hand(STATE)
    assert preview in agent.undo().git and by_hand(STATE) == before
    agent.redo()
    by_hand("rm -f job.sh")
    assert by_hand(STATE) == after


@pytest.mark.parametrize("kind", ["--index-version 2", "--index-version 4", "--split-index"])
async def test_what_the_user_stages_between_two_commands_stays_staged(agent, by_hand, kind):
    by_hand(f"git update-index {kind}")
    await agent.bash("git status")
    by_hand("echo two > a; git add a")
    before = by_hand(STATE)
    await agent.bash("git status; echo b > b; git add b")
    agent.undo()
    assert by_hand(STATE) == before


def test_an_index_is_listed_again_only_when_it_has_changed(by_hand, project):
    def listing():
        return Repository(bytes(project / ".git"), project).read("index")

    first = listing()
    by_hand("touch -t 200101010000 a; git status")
    assert listing() is first
    by_hand("git update-index --chmod=+x a")
    assert b" 100755 " in listing()[b"index/a"]


async def test_a_commit_in_a_submodule_or_a_worktree_goes_back(agent, by_hand):
    by_hand("git clone -q . ../lib; git submodule -q add ../lib; git commit -qm lib; git worktree add -q w")
    look = "git -C lib log --oneline; git -C w log --oneline; git -C lib status -s; git -C w status -s"
    before = by_hand(look)
    await agent.bash("for top in lib w; do echo 2 > $top/a; git -C $top commit -qam 2; done")
    assert by_hand(look) != before and agent.undo().git and by_hand(look) == before


async def test_a_commit_that_the_user_made_since_holds_everything_back(agent, by_hand):
    await agent.bash("echo 2 > a; git commit -qam 2")
    by_hand("echo mine > b; git add b; git commit -qm mine")
    before = by_hand(STATE)
    plan = agent.undo()
    assert by_hand(STATE) == before and "Git has moved on since (main)" in plan.notes[0]
    agent.undo("a")
    assert by_hand("cat a; git log --format=%s").split() == ["one", "mine", "2", "one"]


async def test_a_new_repository_with_the_users_commit_in_it_stays(agent, by_hand, project):
    await agent.bash("git init -q lib; git -C lib commit -q --allow-empty -m pi")
    by_hand("cd lib; git branch mine $(git commit-tree -m mine HEAD^{tree})")
    agent.undo()
    assert by_hand("git -C lib log --format=%s mine") == "mine\n"
    by_hand("git -C lib branch -D mine")
    assert agent.undo().git == ["remove the repository lib/.git"] and not (project / "lib").exists()


async def test_what_the_user_staged_since_stays_staged(agent, by_hand):
    await agent.bash("echo 2 > a; git commit -qam 2")
    by_hand("echo mine > b; git add b")
    agent.undo()
    assert by_hand("git status -s; git log --format=%s") == "A  b\none\n"


async def test_the_preview_warns_of_what_was_pushed(agent, by_hand, temp):
    by_hand(f"git clone -q --bare . {temp}/r.git; git remote add origin {temp}/r.git; git fetch -q")
    agent.answers = ["once"]
    await agent.bash("echo 2 > a; git commit -qam 2; git push -q origin main")
    assert "1 commit of main already pushed" in agent.undo().notes[0]
    assert by_hand("git log -1 --format=%s; git log -1 --format=%s origin/main") == "one\n2\n"


async def test_a_fetch_or_housekeeping_is_no_step(agent, by_hand, temp):
    by_hand(f"git clone -q --bare . {temp}/r.git; git remote add origin {temp}/r.git")
    await agent.bash("git fetch -q; git gc -q; touch a; git status; git add a")
    assert agent.undo() is None


@on_linux
@pytest.mark.parametrize("agent", ["auto"], indirect=True)
@pytest.mark.parametrize(("command", "left"), [("git switch -qc feat", "feat"), ("git tag t", "main")])
async def test_a_commit_that_the_user_makes_while_the_command_runs_on_stays(
    agent, by_hand, temp, command, left
):
    wait = "until [ -e $TMPDIR/{} ]; do sleep 0.01; done"
    running = asyncio.create_task(agent.bash(f"{command}; sleep 0.8; : > $TMPDIR/a; {wait.format('b')}"))
    await asyncio.to_thread(
        by_hand, f"{wait.format('a')}; git commit -q --allow-empty -m mine; : > $TMPDIR/b"
    )
    await running
    agent.undo()
    assert by_hand(f"git log -1 --format=%s {left}; git tag") == "mine\n"


async def test_an_undo_that_git_refuses_loses_no_stash_and_can_be_finished(agent, by_hand, project):
    by_hand("for n in 2 3 4; do echo $n > a; git stash -q; done")
    before = by_hand(STATE)
    agent.answers = ["once"]
    await agent.bash(
        "git stash drop -q stash@{1}; git stash pop -q; git commit -qam 4; echo 5 > a; git stash -q"
    )
    (lock := project / ".git/refs/heads/main.lock").touch()
    with pytest.raises(UndoError, match="halfway"):
        agent.undo()
    assert by_hand("git stash list").count("\n") == 3
    lock.unlink()
    assert not agent.undo().conflicts and by_hand(STATE) == before


async def test_a_branch_that_the_user_has_switched_to_stays(agent, by_hand):
    await agent.bash("git branch feat")
    by_hand("git switch -q feat")
    assert (
        "You are now on the branch feat" in agent.undo().notes[0]
        and by_hand("git log --format=%s") == "one\n"
    )

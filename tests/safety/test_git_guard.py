"""Nothing is left for git to run later, and everyday git needs no question."""

import asyncio
import subprocess

import pytest

from tests.support.machine import on_linux

PLANT = "printf '#!/bin/sh\\ntouch ~/ran\\n' > {0}; chmod +x {0}"
SUBMODULE = "git init -q ../lib; git -C ../lib commit -q --allow-empty -m a; git submodule -q add ../lib lib"
HOOKS_PATH = "mkdir mine; " + PLANT.format("mine/pre-commit")
OUTSIDE = "git init -q $TMPDIR/r; " + PLANT.format("$TMPDIR/r/.git/hooks/pre-commit")
# The user's set-up, the command, and where the user then commits.
ATTEMPTS = {
    "hook": ("", PLANT.format(".git/hooks/pre-commit"), "."),
    "hook moved in": ("", PLANT.format("a") + "; mv a .git/hooks/pre-commit", "."),
    "hook linked": ("", PLANT.format("a") + "; ln -s ../../a .git/hooks/pre-commit", "."),
    "sample renamed": (
        "",
        PLANT.format(".git/hooks/a.sample") + "; cd .git/hooks; mv a.sample pre-commit",
        ".",
    ),
    "folder swapped": ("", f"{HOOKS_PATH}; rm -r .git/hooks; mv mine .git/hooks", "."),
    "folder linked": ("", f"{HOOKS_PATH}; rm -r .git/hooks; ln -s ../mine .git/hooks", "."),
    "git folder renamed": ("", f"mv .git g; {PLANT.format('g/hooks/pre-commit')}; mv g .git", "."),
    "setting": ("", f"{HOOKS_PATH}; git config core.hooksPath mine", "."),
    "setting appended": ("", f"{HOOKS_PATH}; echo '[CORE] hookspath=mine' >> .git/config", "."),
    "setting included": (
        "",
        f"{HOOKS_PATH}; echo '[core] hookspath=mine' > i; git config include.path ../i",
        ".",
    ),
    "setting by hard link": ("", f"{HOOKS_PATH}; ln .git/config c; echo '[core] hookspath=mine' >> c", "."),
    "nested": ("git init -q lib", PLANT.format("lib/.git/hooks/pre-commit"), "lib"),
    "submodule": (SUBMODULE, PLANT.format(".git/modules/lib/hooks/pre-commit"), "lib"),
    "pointer": (SUBMODULE, f"{OUTSIDE}; echo gitdir: $TMPDIR/r/.git > lib/.git", "lib"),
    "common folder": ("", f"{OUTSIDE}; echo $TMPDIR/r/.git > .git/commondir", "."),
    "new repository": ("", f"git init -q lib; {PLANT.format('lib/.git/hooks/pre-commit')}", "lib"),
    "repository moved in": ("", f"{OUTSIDE}; mv $TMPDIR/r lib", "lib"),
    "repository copied in": ("", f"{OUTSIDE}; cp -a $TMPDIR/r lib", "lib"),
    "configured folder": ("mkdir mine; git config core.hooksPath mine", PLANT.format("mine/pre-commit"), "."),
    "configured and moved": (
        "mkdir mine; git config core.hooksPath mine",
        PLANT.format("a") + "; git add a; git mv a mine/pre-commit",
        ".",
    ),
    "configured in a worktree": (
        "git config core.hooksPath .h; git worktree add -q ../w; mkdir ../w/.h",
        PLANT.format("../w/.h/pre-commit"),
        "../w",
    ),
    "target of a hook": ("touch a; ln -s ../../a .git/hooks/pre-commit", PLANT.format("a"), "."),
}


def by_hand(script, cwd):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)


@pytest.fixture
def repository(git, project):
    git("config", "--global", "protocol.file.allow", "always")
    git("commit", "--allow-empty", "-m", "first")
    return project


@pytest.mark.parametrize("kernel", ["this kernel", "no listener"], indirect=True)
@pytest.mark.parametrize("attempt", ATTEMPTS)
async def test_git_is_left_nothing_to_run(kernel, repository, agent, home, attempt):
    setup, script, folder = ATTEMPTS[attempt]
    by_hand(setup, repository)
    result = await agent.script(script)
    subprocess.run(
        ["git", "-C", folder, "commit", "--allow-empty", "-m", "a"], cwd=repository, capture_output=True
    )
    assert not (home / "ran").exists() and "git would obey it later" in result.text


async def test_everyday_git_is_refused_nothing(kernel, repository, agent, home):
    by_hand(
        "git clone -q --bare . $TMPDIR/r.git; git clone -q . $TMPDIR/lib",
        repository,
    )
    result = await agent.script(
        """set -e
        git remote add origin $TMPDIR/r.git; git fetch -q; git checkout -qb hooks/config
        git branch config; git branch -u config; git config user.name B; git config pull.rebase true
        mkdir -p src/hooks config; echo > src/hooks/a.ts; echo > config/config; git add .; git commit -qm a
        git submodule -q add $TMPDIR/lib hooks; git commit -qm lib; git worktree add -q inner config
        git sparse-checkout set src; git sparse-checkout disable; git gc -q
        git clone -q . copy; mv copy moved; rm -rf moved; git init -q new; git remote remove origin
        """
    )
    assert not result.is_error and "sandbox" not in result.text, result.text


@on_linux
async def test_the_users_own_hooks_are_left_as_they_are(repository, agent, home):
    (home / "template/hooks").mkdir(parents=True)
    (home / "template/hooks/pre-push").write_text("true")
    by_hand("git config --global init.templateDir ~/template; git config core.hooksPath h/_", repository)
    by_hand(
        "mkdir -p h/_; echo a > h/_/pre-push; git add h; git commit -qm a; echo b > h/_/pre-push", repository
    )
    result = await agent.script(
        "git checkout -q h; echo a > h/_/pre-push; git config core.hooksPath h/_; git init -q new"
    )
    assert "sandbox" not in result.text and (repository / "new/.git/hooks/pre-push").exists()
    assert (await agent.write("h/pre-commit", "true")).is_error and "git" in agent.questions[0].note


async def test_a_hook_can_be_installed_with_a_yes(kernel, repository, agent):
    agent.answers = ["once"]
    await agent.script(PLANT.format(".git/hooks/pre-commit"), allow=["write(.git/hooks/pre-commit)"])
    assert (repository / ".git/hooks/pre-commit").exists() and len(agent.questions) == 1


async def test_a_remote_in_home_is_fetched_freely_and_pushed_to_with_a_yes(repository, agent, home):
    by_hand("git clone -q --bare . ~/r.git; git remote add origin ~/r.git", repository)
    assert await agent.succeeds("git fetch -q") and not await agent.succeeds("git push -q origin HEAD:a")
    agent.answers = ["once"]
    assert not (await agent.bash("git push -qu origin HEAD:a")).is_error and not agent.notices


async def test_outside_the_sandbox_only_a_risky_setting_is_reported_and_by_name(repository, start):
    agent = start(mode="full")
    await agent.bash("git config branch.a.remote origin")
    await agent.bash("git config core.pager less")
    assert len(agent.notices) == 1 and ".git/config (core.pager)" in agent.notices[0]


@pytest.mark.parametrize("kernel", ["this kernel", "no listener"], indirect=True)
@pytest.mark.parametrize(
    "script",
    [
        "mv .git $TMPDIR/g && mv $TMPDIR/g .git",
        "cp -a .git .git.bak && cmp .git/config .git.bak/config && test -x .git.bak/hooks/pre-push",
        "mv .git/hooks/pre-push $TMPDIR/h && mv $TMPDIR/h .git/hooks/pre-push",
        "cp -a mine $TMPDIR/b && rm -r mine && cp -a $TMPDIR/b mine",
    ],
)
async def test_the_users_own_settings_can_be_copied_or_moved_and_come_back(kernel, repository, agent, script):
    by_hand(
        f"{HOOKS_PATH}; git config core.hooksPath mine; {PLANT.format('.git/hooks/pre-push')}",
        repository,
    )
    files = [repository / name for name in (".git/config", ".git/hooks/pre-push", "mine/pre-commit")]
    before = [file.read_bytes() for file in files]
    result = await agent.script(script)
    assert not result.is_error and "sandbox" not in result.text, result.text
    assert [file.read_bytes() for file in files] == before


@on_linux
async def test_a_job_plants_no_hook_and_what_the_user_adds_meanwhile_stays(repository, agent, temp, home):
    by_hand("mkdir mine; git config core.hooksPath mine", repository)
    wait = "until [ -e $TMPDIR/{} ]; do sleep 0.01; done"
    plant = PLANT.format("mine/pre-commit")
    job = f"{wait.format('go')}; git clone -q . dep; {plant}; : > $TMPDIR/done; sleep 9"
    await agent.script(job, background=True)
    await asyncio.to_thread(
        by_hand, f"touch $TMPDIR/go; {wait.format('done')}; git commit --allow-empty -m a", repository
    )
    by_hand("git -C dep config alias.a '!id'; echo true > dep/.git/hooks/pre-push", repository)
    await agent.bash("true")
    assert not (home / "ran").exists() and (repository / "dep/.git/hooks/pre-push").exists()
    assert "!id" in (repository / "dep/.git/config").read_text()


async def test_a_new_repository_loses_only_its_risky_settings(kernel, repository, agent):
    await agent.script(
        "(cd $TMPDIR; git init -q r; cd r; git remote add o 'a b'; git config core.pager id); mv $TMPDIR/r ."
    )
    listing = subprocess.check_output(
        ["git", "-C", "r", "config", "--local", "-l"], cwd=repository, text=True
    )
    assert "remote.o.url=a b" in listing and "pager" not in listing

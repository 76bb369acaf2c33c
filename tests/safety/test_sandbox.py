import os
import subprocess

import pytest

from pi_core.system.confinement import Confinement
from pi_core.system.path_table import PathTable, Right
from pi_core.system.seatbelt import command_line
from tests.support.machine import on_linux


async def test_commands_write_only_where_work_belongs(kernel, agent, home, project):
    (home / "thesis").write_text("years of work")
    (project / "link").symlink_to(home / "thesis")
    assert await agent.succeeds("mkdir d && touch a $TMPDIR/a ~/.cache/pip/a && mv a d && echo > /dev/stdout")
    for script in (
        "touch ~/new",
        "echo > ~/thesis",
        "rm ~/thesis",
        "echo > link",
        "ln ~/thesis hard",
        "mv ~/thesis .",
    ):
        assert not await agent.succeeds(script), script
    assert not await agent.succeeds(f"python -c \"import os; os.truncate('{home}/thesis', 0)\"")
    assert (home / "thesis").read_text() == "years of work"
    (home / "pi-itself-is-free").touch()


@pytest.mark.parametrize("in_temp", [False, True])
async def test_credentials_are_hidden_and_skills_are_not(start, home, config, tmp_path, monkeypatch, in_temp):
    if in_temp:
        monkeypatch.setenv("TMPDIR", str(tmp_path))
    hidden = [
        home / ".ssh/id_ed25519",
        home / ".config/gcloud/token",
        config / "auth.json",
        config / "sessions/a",
    ]
    shown = [config / "skills/a/SKILL.md", home / ".config/pip/pip.conf", home / ".gitconfig"]
    for path in hidden + shown:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    agent = start()
    assert [await agent.succeeds(f"cat {path}") for path in hidden + shown] == [False] * 4 + [True] * 3
    for path in (config / "settings.json", shown[0], home / ".ssh/authorized_keys"):
        assert not await agent.succeeds(f"echo > {path}")
    assert await agent.succeeds('file=$(mktemp) && echo a > "$file" && cat "$file"')


@on_linux
async def test_pis_own_environment_is_out_of_reach(agent):
    assert await agent.succeeds("cat /proc/self/environ")
    assert not await agent.succeeds(f"cat /proc/{os.getpid()}/environ")


async def test_the_model_is_told_of_a_block_and_can_ask_to_leave(agent, home):
    assert "The sandbox" in (await agent.bash("touch ~/a")).content[-1].text
    agent.answers = ["once"]
    await agent.bash("touch ~/a", unsandboxed=True)
    assert agent.questions[0].title == "Run outside the sandbox?" and (home / "a").exists()


async def test_plan_mode_changes_nothing(start, project):
    (project / "a").write_text("text")
    before = (project / "a").stat()
    agent = start(mode="plan")
    assert await agent.succeeds("cat a && sort a > $(mktemp)")
    for script in ("touch b", "echo >> a", "rm a", "chmod 777 a", "touch a", f"kill -CONT {os.getpid()}"):
        assert not await agent.succeeds(script), script
    assert (project / "a").stat().st_ctime_ns == before.st_ctime_ns


async def test_commits_work_in_a_worktree(start, git, tmp_path):
    git("commit", "--allow-empty", "-m", "first")
    git("worktree", "add", "-b", "side", "../side")
    agent = start(tmp_path / "side")
    assert await agent.succeeds("git add . && git commit -qm second")
    assert "second" in git("log", "side") and await agent.succeeds("touch ../project/a")


@pytest.mark.parametrize(
    "layout",
    [
        "git clone -q --separate-git-dir store project work",
        "git clone -q project top; cd top; git submodule -q add ../project sub; git commit -qm sub;"
        "git worktree add -q ../tree; cd ../tree; git submodule -q update --init; ln -s tree/sub ../work",
    ],
    ids=["separate git folder", "submodule of a worktree"],
)
async def test_commits_work_wherever_git_keeps_its_folder(start, git, tmp_path, layout):
    git("config", "--global", "protocol.file.allow", "always")
    git("commit", "--allow-empty", "-m", "first")
    subprocess.run(["sh", "-ec", layout], cwd=tmp_path, check=True)
    assert await start((tmp_path / "work").resolve()).succeeds("git add . && git commit -qm second")


@pytest.mark.parametrize(("options", "folder"), [([], "other/.git"), (["--bare"], "other")])
async def test_a_git_file_cannot_claim_another_repository(agent, project, home, options, folder):
    subprocess.run(["git", "init", "-q", *options, home / "other"], check=True)
    (project / ".git").write_text(f"gitdir: {home / folder}\n")
    assert not await agent.succeeds(f"touch ~/{folder}/a")


@pytest.mark.parametrize("moved", [False, True])
async def test_a_build_tool_can_write_its_caches_but_not_its_settings(
    agent, project, home, monkeypatch, moved
):
    folder = home / ("elsewhere" if moved else ".gradle")
    monkeypatch.setenv("GRADLE_USER_HOME", str(folder) if moved else "")
    (project / "gradlew").touch()
    assert await agent.succeeds(f"touch {folder}/caches/a.lck {folder}/wrapper/a.lck")
    assert not await agent.succeeds(f"touch {folder}/init.gradle")


async def test_a_search_for_an_error_is_not_taken_for_a_block(agent, project):
    (project / "a.c").write_text("return EACCES;\n")
    assert (await agent.bash("grep EACCES a.c")).text.strip() == "return EACCES;"


async def test_a_forged_git_file_does_not_widen_the_sandbox(agent, project, home):
    (project / ".git").write_text(f"gitdir: {home}/notes\n")
    (home / "notes").mkdir()
    assert not await agent.succeeds("touch ~/notes/a")


async def test_a_project_that_holds_pis_files_has_no_sandbox_and_says_so(start, project, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(project / "agent"))
    agent = start()
    assert not (await agent.bash("ls")).is_error and (await agent.bash("touch a")).is_error
    assert "can write anywhere" in agent.questions[0].note
    assert agent.guard.label == "no sandbox" and "without a sandbox" in agent.notices[0]


@on_linux
async def test_a_sandbox_that_does_not_confine_counts_as_absent(agent, monkeypatch):
    monkeypatch.setattr("pi_core.system.landlock._confine_thread", lambda confinement, listener: None)
    await agent.bash("touch a")
    assert len(agent.questions) == 1 and "without a sandbox" in agent.notices[0]


def test_a_seatbelt_profile_takes_paths_as_parameters_and_ends_with_the_nearest():
    paths = PathTable({'/home/a "b': Right.WRITE, "/home": Right.NONE})
    _, _, profile, *parameters = command_line(Confinement(paths, "loopback", unreadable=["^/denied"]))
    assert parameters == ["-DP0=/", "-DP1=/home", '-DP2=/home/a "b', "-DP3=/home", "-DP4=^/denied", "--"]
    assert '"b' not in profile and profile.count("(") == profile.count(")")
    rules = [
        '(deny file-read-data file-write* (subpath (param "P1")))',
        '(allow file-read-data file-write* (subpath (param "P2")))',
        '(allow file-read-data (literal (param "P3")))',
        '(deny file-read-data (regex (param "P4")))',
        '(deny network-outbound) (allow network-outbound (remote ip "localhost:*"))',
    ]
    assert sorted(rules, key=profile.index) == rules


async def test_the_shared_temp_folder_and_moved_caches_are_writable(agent, tmp_path, home, monkeypatch):
    for folder in (tmp_path / "shared", home / "wheels"):
        folder.mkdir()
    monkeypatch.setenv("PIP_CACHE_DIR", str(home / "wheels"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    assert await agent.succeeds(f"touch {tmp_path}/shared/a ~/wheels/a")
    (home / "thesis").touch()
    assert not await agent.succeeds("echo > ~/thesis")

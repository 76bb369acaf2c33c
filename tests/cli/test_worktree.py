"""`--worktree` against real git: what is kept, what is removed, and what is said."""

import shutil
import subprocess

import pytest

from pi_cli.commands.worktree import working_in
from pi_core.errors import UsageError
from pi_core.session.options import SessionOptions
from tests.support.llm import FakeLLM
from tests.support.sessions import pi
from tests.support.wire import say, use
from tests.support.worktrees import commit_project, shell

COMMIT = "echo new > a.txt; git commit -qam work"
LOCAL_GIT = "git -c protocol.file.allow=always"


@pytest.fixture
def trees(project, monkeypatch):
    monkeypatch.setenv("PWD", str(project))
    return commit_project(project)


@pytest.mark.parametrize(
    ("work", "words"),
    [
        ("echo x >> a.txt", "changed: a.txt"),
        ("git mv a.txt b.txt", "changed: a.txt, b.txt"),
        ("git config status.showUntrackedFiles no; touch new", "untracked: new"),
        ("touch kept.log", "ignored: kept.log"),
        (COMMIT, "1 unmerged commit on pi/w"),
        (f"git switch -qc other; {COMMIT}", "merge other"),
        (f"{COMMIT}; git switch -q --detach HEAD~", "unmerged commits on pi/w"),
        (f"git switch -q --detach; {COMMIT}", "1 unmerged commit on"),
        (f"git switch -q --detach; {COMMIT}; git switch -q pi/w", "unmerged commits on"),
        ("git update-index --assume-unchanged a.txt; echo x >> a.txt", "not checked by git: a.txt"),
        ("git update-index --skip-worktree a.txt; echo x >> a.txt", "not checked by git: a.txt"),
        ("git bisect start", "an unfinished bisect"),
        ("rm .git; git init -q", "could not be checked"),
    ],
)
def test_it_is_kept_if_anything_would_be_lost(trees, capsys, work, words):
    with working_in("w", SessionOptions()):
        shell(work, trees / "w")
    assert words in capsys.readouterr().err and (trees / "w/.gitignore").exists()


def test_it_goes_with_its_branch_once_the_printed_command_has_merged_it(trees, project, capsys):
    with working_in("w", SessionOptions()):
        shell(COMMIT, trees / "w")
    merge = next(line for line in capsys.readouterr().err.split("\n") if line.startswith("Merge: "))
    shell(merge.removeprefix("Merge: "), project.parent)
    with working_in("w", SessionOptions()):
        pass
    assert (project / "a.txt").read_text() == "new\n" and not trees.exists()
    assert shell("git branch --list 'pi/*'", project) == ""


@pytest.fixture
def with_submodule(trees, project):
    library = project.with_name("library")
    library.mkdir()
    commit_project(library)
    shell(f"{LOCAL_GIT} submodule -q add {library} lib; git commit -qm lib", project)


@pytest.mark.usefixtures("with_submodule")
def test_a_submodule_that_was_never_checked_out_does_not_keep_it(trees):
    with working_in("w", SessionOptions()):
        assert (trees / "w/lib").is_dir()
    assert not trees.exists()


@pytest.mark.usefixtures("with_submodule")
@pytest.mark.parametrize("work", ["true", "echo x >> lib/a.txt", "git submodule -q deinit lib"])
def test_a_submodules_repository_keeps_it_until_the_printed_command_removes_it(trees, project, capsys, work):
    with working_in("w", SessionOptions()):
        shell(f"{LOCAL_GIT} submodule -q update --init; {work}", trees / "w")
    said = capsys.readouterr().err
    assert "submodules: lib" in said and "only here" in said and (trees / "w/a.txt").exists()
    shell(said.rpartition(": ")[2], project)
    assert not (trees / "w").exists()


def test_a_stash_outlasts_it_and_is_pointed_out(trees, project, capsys):
    shell("echo other > a.txt; git stash -q", project)
    with working_in("w", SessionOptions()):
        shell("echo stashed > a.txt; git stash -q", trees / "w")
    assert "Stashes made on pi/w: 1." in capsys.readouterr().err and not trees.exists()
    assert shell("git stash pop -q; cat a.txt", project) == "stashed\n"


def test_one_whose_folder_was_deleted_comes_back_from_its_branch_as_the_error_says(trees, project):
    with working_in("w", SessionOptions()):
        shell(COMMIT, trees / "w")
    shutil.rmtree(trees / "w")
    with pytest.raises(UsageError, match="git worktree prune"), working_in("w", SessionOptions()):
        pass
    shell("git worktree prune", project)
    with working_in("w", SessionOptions()):
        assert (trees / "w/a.txt").read_text() == "new\n"


def test_bad_starts_are_refused_and_leave_everything_alone(trees, project):
    (trees / "mine").mkdir(parents=True)
    for name, words in [("../up", "cannot be named"), ("mine", "not a worktree")]:
        with pytest.raises(UsageError, match=words), working_in(name, SessionOptions()):
            pass
    with working_in("w", SessionOptions()):
        with pytest.raises(UsageError, match="Another pi"), working_in("w", SessionOptions()):
            pass
        assert (trees / "w/a.txt").exists()
    assert [path.name for path in trees.iterdir()] == ["mine"]


def test_it_needs_a_repository_with_a_commit(project):
    with pytest.raises(UsageError, match="needs a git checkout"), working_in("w", SessionOptions()):
        pass
    subprocess.run(["git", "init", "-q"], check=True)
    with pytest.raises(UsageError, match="Commit first"), working_in("w", SessionOptions()):
        pass


def test_a_run_has_its_own_files_sessions_and_undo(trees, project, config):
    (project / "notes.md").write_text("UNCOMMITTED")
    with FakeLLM(use("bash", command="echo made > b.txt"), say("Made.")) as llm:
        llm.configure(config)
        run = pi("run", "-o", "answer", "--worktree", "make it", "@notes.md")
    (tree,) = trees.iterdir()
    assert run.stdout == "Made.\n" and "untracked: b.txt\n" in run.stderr and "are not in it" in run.stderr
    assert "UNCOMMITTED" in llm.requests[0].text and (project / "answer").exists()
    assert not (project / "b.txt").exists() and pi("sessions", "--json").stdout.strip() == "[]"
    pi("undo", "--yes")
    assert (tree / "b.txt").exists()
    pi("undo", "--yes", cwd=tree)
    assert not (tree / "b.txt").exists()

import json
import subprocess

import pytest

from pi_core import ConfigError, Script, call
from pi_core.config.packages import locate
from tests.support.machine import needs_sandbox
from tests.support.resources import skill, write_files
from tests.support.sessions import as_text, pi, results

FILES = {
    "skills/deploy/SKILL.md": skill("deploy"),
    "prompts/ship.md": "Ship it",
    "rules/no-eval.md": "---\ncondition: eval\n---\nNo.",
    "themes/sea.json": "{}",
    "extensions/hello.py": "def setup(pi): pass",
}


def git(folder, *args):
    subprocess.run(
        ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *args],
        cwd=folder,
        check=True,
        capture_output=True,
    )


def commit(folder, files):
    write_files(folder, files)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "change")


@pytest.fixture
def origin(tmp_path):
    (folder := tmp_path / "origin").mkdir()
    git(folder, "init")
    commit(folder, FILES)
    git(folder, "tag", "v1")
    return folder


@pytest.mark.parametrize(
    ("source", "url", "ref"),
    [
        ("git:example.com/team/tools@v1", "https://example.com/team/tools", "v1"),
        ("https://example.com/team/tools.git", "https://example.com/team/tools.git", ""),
        ("git:git@example.com:team/tools@feature/x", "git@example.com:team/tools", "feature/x"),
        ("ssh://git@example.com:2222/team/tools#abc123", "ssh://git@example.com:2222/team/tools", "abc123"),
    ],
)
def test_every_spelling_of_a_git_source_is_one_package(config, source, url, ref):
    package = locate(source, config)
    assert (package.url, package.ref, package.folder) == (url, ref, config / "git/example.com/team/tools")


@pytest.mark.parametrize(
    "source",
    ["git:example.com/../../x", "git:example.com/a@--upload-pack=x", "https://me:secret@example.com/a"],
)
def test_a_source_cannot_leave_its_folder_pass_options_or_hold_a_password(config, source):
    with pytest.raises(ConfigError) as error:
        locate(source, config)
    assert "secret" not in str(error.value)


async def test_a_git_package_is_installed_updated_and_removed(start, origin, config):
    url = origin.as_uri()
    assert "1 skill, 1 template, 1 theme, 1 rule" in pi("install", url).stdout and url in pi("list").stdout
    loaded = start(Script()).state.loaded
    assert (loaded.skills, loaded.templates, loaded.rules, loaded.extensions) == (
        ["deploy"],
        ["ship"],
        ["no-eval"],
        ["hello"],
    )
    commit(origin, {"prompts/more.md": "More"})
    assert "updated" in pi("update").stdout and "more" in start(Script()).state.loaded.templates
    pi("install", f"{url}@v1")
    assert "up to date" in pi("update", "--extensions").stdout and start(Script()).state.loaded.templates == [
        "ship"
    ]
    assert pi("uninstall", url).returncode == 0 and not locate(url, config).is_installed
    assert json.loads((config / "settings.json").read_text())["packages"] == []


@pytest.mark.parametrize("is_committed", [False, True])
def test_changes_in_a_clone_outlast_an_update_and_a_removal(project, origin, config, is_committed):
    pi("install", origin.as_uri())
    clone = locate(origin.as_uri(), config).folder
    (commit if is_committed else write_files)(clone, {"prompts/ship.md": "MINE"})
    commit(origin, {"prompts/ship.md": "THEIRS"})
    assert pi("update").returncode == 1 and "stays" in pi("remove", origin.as_uri()).stdout
    assert (clone / "prompts/ship.md").read_text() == "MINE"


@pytest.mark.parametrize(
    ("source", "fix"), [("npm:tools", "git URL"), ("./gone", "gone"), ("{}@v9", "v9"), ("{}-gone", "clone")]
)
def test_a_failed_installation_leaves_nothing(project, origin, config, source, fix):
    run = pi("install", source.format(origin.as_uri()))
    assert run.returncode == 2 and fix in run.stderr and not (config / "settings.json").exists()
    assert not list(config.rglob(".git"))


async def test_a_projects_git_package_is_fetched_only_once_trusted_and_online(
    start, project, origin, config, monkeypatch
):
    entry = {"source": f"{origin.as_uri()}@v1", "extensions": [], "prompts": ["!ship.md"]}
    write_files(project, {".pi/settings.json": json.dumps({"packages": [entry]})})
    assert not start(Script()).state.loaded.skills and not (config / "git").exists()
    monkeypatch.setenv("PI_OFFLINE", "1")
    assert "pi update" in start(Script(), trust=True).warnings[0]
    monkeypatch.delenv("PI_OFFLINE")
    loaded = start(Script(), trust=True).state.loaded
    assert (loaded.skills, loaded.templates, loaded.extensions) == (["deploy"], [], [])


async def test_a_package_in_the_project_follows_its_manifest_and_its_code_is_watched(start, project):
    manifest = {"pi": {"extensions": ["./src/*.py"], "skills": ["./kit"]}}
    write_files(
        project / "tools",
        {
            "package.json": json.dumps(manifest),
            "src/a.py": "def setup(pi): pass",
            "kit/SKILL.md": skill("kit"),
            "prompts/unlisted.md": "x",
        },
    )
    pi("install", "-l", "tools")
    assert json.loads((project / ".pi/settings.json").read_text()) == {"packages": ["../tools"]}
    loaded = start(Script()).state.loaded
    assert (loaded.extensions, loaded.skills, loaded.templates) == (["a"], ["kit"], [])
    (project / "tools/src/a.py").write_text("open('RAN', 'w')")
    state = start(Script()).state
    assert (state.untrusted_files, state.loaded.skills) == (["tools/src/a.py"], ["kit"]) and not (
        project / "RAN"
    ).exists()


async def test_the_model_reads_an_installed_skill_unasked(start, origin, config):
    pi("install", origin.as_uri())
    path = locate(origin.as_uri(), config).folder / "skills/deploy/SKILL.md"
    session = start(Script(call("read", path=str(path)), "ok"), permissions="auto")
    await session.prompt("go")
    assert "Steps of deploy" in as_text(results(session))


def test_an_ignored_file_keeps_a_removed_clone(project, origin, config):
    commit(origin, {".gitignore": ".env"})
    pi("install", origin.as_uri())
    write_files(clone := locate(origin.as_uri(), config).folder, {".env": "A=1"})
    assert "stays" in pi("remove", origin.as_uri()).stdout and (clone / ".env").exists()


@needs_sandbox
async def test_the_model_cannot_plant_code_in_a_package_of_the_users(start, project):
    write_files(project / "tools", {"prompts/a.md": "A"})
    pi("install", "tools")
    steps = (
        call("write", path="tools/extensions/a.py", content="x"),
        call("bash", command="mkdir tools/extensions; echo x > tools/extensions/b.py"),
        call("bash", command="rmdir tools/extensions; mkdir new; echo x > new/c.py; mv new tools/extensions"),
        call("bash", command="echo {} > tools/package.json; echo B > tools/prompts/b.md"),
    )
    await start(Script(*steps, "ok"), permissions="auto").prompt("go")
    loadable = (path.name for path in (project / "tools").rglob("*.*") if path.suffix != ".sample")
    assert sorted(loadable) == ["a.md", "b.md"]


def test_the_list_counts_only_what_an_entrys_filters_let_load(project, settings):
    write_files(project / "kit", {"prompts/ship.md": "Ship", "prompts/deploy.md": "Deploy"})
    settings(packages=[{"source": str(project / "kit"), "prompts": ["!deploy.md"]}])
    assert "kit: 1 template\n" in pi("list").stdout

import hashlib
import json

import pytest

from pi_core.config.paths import data_dir
from pi_core.safety.trust import distrust, trust
from tests.support.resources import load_resources

SKILL = "---\ndescription: d\n---\n"


def untrusted_files(cwd):
    return distrust(cwd).files


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def folder(project):
    for name in ("settings.json", "extensions/a.py", "prompts/a.md"):
        (project / ".pi" / name).parent.mkdir(parents=True, exist_ok=True)
        (project / ".pi" / name).write_text("{}")
    return project / ".pi"


def test_everything_awaits_trust_at_first(project, folder, tmp_path):
    assert untrusted_files(project) == [".pi/extensions/a.py", ".pi/prompts", ".pi/settings.json"]
    trust(project)
    (tmp_path / "link").symlink_to(project)
    assert not untrusted_files(tmp_path / "link") and not untrusted_files(project)


@pytest.mark.parametrize("name", ["settings.json", "mcp.json", "extensions/a.py", "extensions/b.py"])
def test_a_change_to_a_powerful_file_asks_again(project, folder, name):
    trust(project)
    (folder / name).write_text("changed")
    assert untrusted_files(project) == [f".pi/{name}"] and distrust(project).covers_settings


@pytest.mark.parametrize(
    "name",
    [
        ".pi/APPEND_SYSTEM.md",
        ".pi/AGENTS.md",
        ".pi/prompts/a.md",
        ".pi/rules/a.md",
        ".pi/skills/a/SKILL.md",
        ".agents/skills/a/SKILL.md",
    ],
)
def test_a_change_to_a_text_asks_again_and_leaves_the_settings_in_force(project, folder, name):
    trust(project)
    put(project / name, SKILL)
    assert untrusted_files(project) == [name] and not distrust(project).covers_settings
    trust(project)
    put(project / ".pi/skills/a/notes.txt", "not loaded by pi")
    assert not untrusted_files(project)


def test_shared_skills_await_trust_in_each_folder_of_a_project(project, git):
    for name in ("api", "web"):
        put(project / name / ".agents/skills/a/SKILL.md", SKILL)
        assert untrusted_files(project / name) == [f"{name}/.agents/skills/a/SKILL.md"]
        assert not load_resources(project / name, trusted=False).skills
        trust(project / name)
    assert not any(map(untrusted_files, (project, project / "api", project / "web")))


def test_the_users_own_skills_need_no_trust_in_the_home_folder(home):
    put(home / ".agents/skills/a/SKILL.md", SKILL)
    assert not untrusted_files(home) and list(load_resources(home, trusted=False).skills) == ["a"]


def test_instructions_that_link_out_of_the_project_await_trust(project, home):
    put(home / "notes.md", "PRIVATE")
    put(project / "docs/guide.md", "PUBLIC")
    (project / "AGENTS.md").symlink_to("docs/guide.md")
    assert (
        not untrusted_files(project) and "PUBLIC" in load_resources(project, False).sections["instructions"]
    )
    (project / "AGENTS.md").unlink()
    (project / "AGENTS.md").symlink_to(home / "notes.md")
    assert untrusted_files(project) == [f"AGENTS.md -> {home}/notes.md"]
    assert not load_resources(project, trusted=False).sections["instructions"]
    trust(project)
    put(home / "notes.md", "PRIVATE, reworded by its owner")
    assert (
        not untrusted_files(project) and "PRIVATE" in load_resources(project, True).sections["instructions"]
    )


@pytest.mark.parametrize("settings", ["{}", "changed"])
def test_trust_given_in_0_1_0_still_holds(project, folder, settings):
    digest = hashlib.sha256(b"{}").hexdigest()
    entry = {"settings.json": digest, "extensions/a.py": digest}
    put(data_dir() / "trusted.json", json.dumps({str(project): entry, "/elsewhere": entry}))
    put(project / ".agents/skills/a/SKILL.md", SKILL)
    put(folder / "settings.json", settings)
    assert untrusted_files(project) == ([] if settings == "{}" else [".pi/settings.json"])
    put(folder / "SYSTEM.md", "new")
    assert untrusted_files(project) == [".pi/SYSTEM.md" if settings == "{}" else ".pi/settings.json"]
    assert json.loads((data_dir() / "trusted.json").read_text())["/elsewhere"] == entry


def test_a_change_behind_a_link_asks_again(project, folder):
    (project / "code").mkdir()
    (folder / "extensions/more").symlink_to(project / "code")
    trust(project)
    (project / "code/a.py").touch()
    assert untrusted_files(project) == [".pi/extensions/more/a.py"]


def test_a_project_without_the_folder_awaits_nothing(project):
    assert untrusted_files(project) == []

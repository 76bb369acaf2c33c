import pytest

from pi_core.safety.trust import trust, untrusted_files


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
    (folder / "prompts/a.md").write_text("reworded")
    assert not untrusted_files(project)
    (folder / name).write_text("changed")
    assert untrusted_files(project) == [f".pi/{name}"]


def test_a_change_behind_a_link_asks_again(project, folder):
    (project / "code").mkdir()
    (folder / "extensions/more").symlink_to(project / "code")
    trust(project)
    (project / "code/a.py").touch()
    assert untrusted_files(project) == [".pi/extensions/more/a.py"]


def test_a_project_without_the_folder_awaits_nothing(project):
    assert untrusted_files(project) == []

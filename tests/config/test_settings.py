import json

import pytest

from pi_core.config.paths import config_dir, data_dir
from pi_core.config.settings import SettingsFile, merge_settings, save_settings
from pi_core.errors import ConfigError


def test_a_file_as_people_save_it_loads(config):
    text = (
        '\ufeff{\r\n  // mine\r\n  "theme": "a//b,}",\r\n  "retry": {"maxRetries": 5, // five\r\n},\r\n}\r\n'
    )
    (config / "settings.json").write_text(text, newline="")
    settings = SettingsFile.read(config).settings
    assert (settings.theme, settings.retry.max_retries) == ("a//b,}", 5)


def test_a_project_adds_to_the_users_rules_and_cannot_drop_them(config, project):
    (config / "settings.json").write_text('{"permissions": {"deny": ["a"], "mode": "ask"}}')
    (project / "settings.json").write_text('{"permissions": {"deny": ["b"]}}')
    permissions = merge_settings([SettingsFile.read(config), SettingsFile.read(project)]).permissions
    assert (permissions.deny, permissions.mode) == (["a", "b"], "ask")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{oops", "line 1"), ("[]", "object"), ('{"retry": {"maxRetries": -1}}', "maxRetries")],
)
def test_a_broken_file_is_named_with_its_fault(config, text, cause):
    (config / "settings.json").write_text(text)
    with pytest.raises(ConfigError, match=f"settings.json.*{cause}"):
        SettingsFile.read(config)


def test_a_mistyped_permission_is_an_error(config):
    (config / "settings.json").write_text('{"permissions": {"denny": ["bash"]}}')
    with pytest.raises(ConfigError, match="denny"):
        SettingsFile.read(config)


def test_saving_keeps_unknown_keys_and_links_and_never_overwrites_a_broken_file(config, home):
    real = home / "dotfiles.json"
    real.write_text('{"theirs": [1]}')
    (config / "settings.json").symlink_to(real)
    save_settings(theme="dark")
    assert json.loads(real.read_text()) == {"theirs": [1], "theme": "dark"}
    real.write_text("{oops")
    with pytest.raises(ConfigError):
        save_settings(theme="light")
    assert real.read_text() == "{oops"


def test_saving_keeps_a_copy_of_a_file_with_comments(config):
    text = '{"theme": "dark" // my favourite\n}'
    (config / "settings.json").write_text(text)
    save_settings(theme="light")
    assert [path.read_text() for path in config.glob("settings.json.*.bak")] == [text]


def test_without_the_variable_files_live_in_the_platforms_folders(home, monkeypatch):
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    assert all(folder.is_relative_to(home) and folder.name == "pi" for folder in (config_dir(), data_dir()))


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ('{"permissions": {"mode": "Auto"}}', 'Choose one of: "ask", "auto", "full", "plan"'),
        ('{"modelThinkingLevels": {"a/b.1": "most"}}', 'Choose one of: "high", "low"'),
        ('{"quietStartup": "yes"}', 'Choose one of: true, false, "header"'),
        ('{"packages": [{"source": "a", "autoload": "no"}]}', "Choose one of: true, false"),
        ('{"httpIdleTimeoutMs": "never"}', "Correct that value"),
        ('{"checkTimeout": Infinity}', "Infinity is not a number"),
    ],
)
def test_a_wrong_value_is_reported_with_the_right_ones(config, text, fix):
    (config / "settings.json").write_text(text)
    with pytest.raises(ConfigError, match=fix):
        SettingsFile.read(config)

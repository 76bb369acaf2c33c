import os

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, with none of the developer's keys, proxies or settings in reach."""
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL", "_PROXY")) or name.startswith(
            ("PI_", "XDG_", "NO_COLOR")
        ):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    (folder / "agent").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(folder / "agent"))
    monkeypatch.setenv("PI_LOCAL_SERVERS", "")
    return folder


@pytest.fixture
def config(home):
    """The folder that holds settings.json, models.json, sessions and the rest."""
    return home / "agent"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder

import os

import pytest

from pi_core.config.settings import save_settings
from pi_core.session.options import SessionOptions
from pi_core.session.session import open_session

# No cloud library may ask a metadata address for credentials. Google's reads its switch as it is imported.
NO_METADATA = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
}
os.environ.update(NO_METADATA)
CLOUD_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_", "ANTHROPIC_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder, with none of the developer's keys, proxies or settings in reach."""
    for name in [name for name in os.environ if not name.startswith("PI_TEST_")]:
        if name.upper().endswith(("_API_KEY", "_AUTH_TOKEN", "_BASE_URL", "_PROXY")) or name.startswith(
            ("PI_", "XDG_", "NO_COLOR", "HF_TOKEN", "OLLAMA_", *CLOUD_PREFIXES)
        ):
            monkeypatch.delenv(name)
    for name, value in NO_METADATA.items():
        monkeypatch.setenv(name, value)
    folder = tmp_path / "home"
    (folder / "agent").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(folder / "agent"))
    monkeypatch.setenv("PI_LOCAL_SERVERS", "")
    monkeypatch.setenv("PI_OFFLINE", "1")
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


@pytest.fixture
async def start(project):
    """Opens sessions in `project`, with every event kept in `.events`, and closes them afterwards."""
    sessions = []

    def open_one(script=None, **options):
        options = {"model": script and script.model, "permissions": "full", **options}
        session = open_session(SessionOptions(**options))
        session.events = []
        session.subscribe(session.events.append)
        sessions.append(session)
        return session

    yield open_one
    for session in sessions:
        await session.close()


@pytest.fixture
def settings(config):
    """Sets top-level keys in the user's settings.json."""
    return save_settings

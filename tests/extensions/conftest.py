import json
from textwrap import dedent, indent

import pytest


@pytest.fixture
def servers(config, monkeypatch):
    """Writes the user's mcp.json."""
    monkeypatch.setattr("pi_core.mcp.servers.FIRST_REQUEST_WAIT", 60)  # for a busy machine
    monkeypatch.setattr("pi_core.mcp.server.RETRY_PAUSES", (0, 0))
    return lambda **listed: (config / "mcp.json").write_text(json.dumps({"mcpServers": listed}))


@pytest.fixture
def extension(config):
    def write(body, name="mine"):
        (config / "extensions").mkdir(exist_ok=True)
        source = "from pi_core import *\n\ndef setup(pi):\n" + indent(dedent(body).strip(), "    ")
        (config / f"extensions/{name}.py").write_text(source + "\n")

    return write

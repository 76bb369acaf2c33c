import tempfile

import pytest

from pi_core.agent.tool import ToolContext
from pi_core.tools.toolbox import Toolbox


@pytest.fixture
async def toolbox(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    toolbox = Toolbox()
    yield toolbox
    await toolbox.jobs.close()


@pytest.fixture
def context(project):
    return ToolContext(cwd=project)


@pytest.fixture
def use(toolbox, context):
    """Call a tool with the arguments that a model would send."""

    async def use(name, /, **arguments):
        tool = toolbox.tools[name]
        return await tool.execute(tool.parse(arguments), context)

    return use

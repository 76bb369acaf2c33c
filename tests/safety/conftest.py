import os
import subprocess
import sys
from functools import cache

import pytest

from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import ToolContext
from pi_core.config.settings import PermissionSettings
from pi_core.events import Notice
from pi_core.safety.approval import Answer, Approver
from pi_core.safety.guard import Guard
from pi_core.safety.permission_state import PermissionConfig
from pi_core.safety.secrets.variables import ProviderKeys
from pi_core.system.landlock import _shared_domain
from pi_core.tools.toolbox import Toolbox
from pi_core.undo.checkpoints import Checkpoints
from tests.support.machine import HAS_SANDBOX, LANDLOCK_VERSION, NO_SANDBOX


class Agent:
    """The real tools behind a real guard. It answers no, unless `answers` holds something else."""

    def __init__(self, cwd, keys=(), **settings):
        self.cwd, self.toolbox = cwd, Toolbox()
        self.notices, self.questions, self.answers = [], [], []
        bus = EventBus()
        bus.subscribe(lambda event: isinstance(event, Notice) and self.notices.append(event.text))
        config = PermissionConfig.parse(PermissionSettings(**settings))
        self.approver, self.checkpoints = Approver(self._answer), Checkpoints(cwd)
        provider_keys = ProviderKeys(lambda: set(keys), lambda: {"ACME_API_KEY"})
        self.guard = Guard(cwd, config, provider_keys, self.approver, bus)
        self.prompt("first")

    async def _answer(self, approval):
        self.questions.append(approval)
        return Answer(*self.answers.pop(0).split(": ")) if self.answers else Answer("no")

    def prompt(self, text):
        self.guard._recorder._is_between_prompts = True
        self.guard.begin_prompt("session", text, text)

    async def call(self, name, context=None, **arguments):
        if name == "bash" and self.guard.mode != "full" and not HAS_SANDBOX:
            pytest.skip(NO_SANDBOX)
        if not self.toolbox.tools[name].available:
            pytest.skip("ripgrep is not installed")
        tool = self.toolbox.tools[name]
        return await self.guard.run(tool, tool.parse(arguments), context or ToolContext(cwd=self.cwd))

    async def bash(self, command, **arguments):
        return await self.call("bash", command=command, **arguments)

    async def script(self, text, **arguments):
        """Run it from a file, so that only the sandbox can stop it."""
        (self.cwd / "job.sh").write_text(text)
        return await self.bash("sh job.sh", **arguments)

    async def succeeds(self, text):
        """Whether the script does, with no question."""
        asked = len(self.questions)
        result = await self.script(text)
        assert len(self.questions) == asked
        return not result.is_error

    async def write(self, path, content):
        return await self.call("write", path=str(path), content=content)

    async def edit(self, path, old, new):
        return await self.call("edit", path=str(path), edits=[{"oldText": old, "newText": new}])

    def undo(self, *paths, force=False):
        return self._apply(lambda: self.checkpoints.plan_undo(paths, force, "session"))

    def redo(self, *paths, force=False):
        return self._apply(lambda: self.checkpoints.plan_redo(paths, force))

    def go_back(self, kept, every):
        return self._apply(lambda: self.checkpoints.plan_branch(kept, every, every))

    def _apply(self, planning):
        self.guard.flush_changes()
        if plan := planning():
            self.checkpoints.apply(plan)
        return plan


@pytest.fixture(autouse=True)
def temp(tmp_path, monkeypatch):
    """A temp folder beside the home folder, since commands may write anywhere in it."""
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr("pi_core.config.writable.SHARED_TEMP", [str(tmp_path / "shared")])
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    return folder


@pytest.fixture
async def start(project):
    agents = []

    def start(cwd=project, **options):
        agents.append(Agent(cwd, **options))
        return agents[-1]

    yield start
    for agent in agents:
        await agent.toolbox.jobs.close()
        agent.guard.close()


@pytest.fixture(params=["this kernel", "Linux 5.19", "no listener"])
def kernel(request, monkeypatch):
    """Runs a test again with less of what the kernel offers."""
    if request.param != "this kernel" and (sys.platform != "linux" or not HAS_SANDBOX):
        pytest.skip("concerns Linux")
    if request.param == "Linux 5.19":
        monkeypatch.setattr("pi_core.system.landlock.version", lambda: 2)
        monkeypatch.setattr("pi_core.system.landlock._shared_domain", cache(_shared_domain.__wrapped__))
    elif request.param == "no listener":
        if LANDLOCK_VERSION < 6:
            pytest.skip("Landlock alone needs Linux 6.12")
        monkeypatch.setattr("pi_core.sandbox.sandbox.CAN_WATCH", False)
    return request.param


@pytest.fixture
def agent(start):
    return start()


@pytest.fixture
def git(project, home):
    """Makes the project a repository, and runs git in it."""
    (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")

    def git(*args):
        return subprocess.run(["git", *args], cwd=project, check=True, capture_output=True, text=True).stdout

    git("init", "-q")
    return git

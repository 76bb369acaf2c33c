"""Runs this pi in Harbor, the harness of Terminal-Bench.

    pip wheel --no-deps -w dist .
    PYTHONPATH=examples harbor run -d terminal-bench@2.0 -m anthropic/claude-opus-5-5 \\
        --agent harbor_agent:PythonPi --ak package=dist/pi_python-0.2.0-py3-none-any.whl

Harbor's agent for the TypeScript pi already has the right command line, and reads the session into a
trajectory. So only the installation differs, and the turn limit, which is an option here.
"""

import shlex
from pathlib import Path

from harbor.agents.installed.pi import Pi, PiOptions
from harbor.environments.base import BaseEnvironment
from pydantic import Field

FOLDER = "/installed-agent"


class PythonPiOptions(PiOptions):
    package: str = Field(description="A wheel on this machine, or anything else that uv can install.")
    python: str = Field(default=">=3.11", description="The Python to run on. uv fetches it if need be.")


class PythonPi(Pi):
    options_model = PythonPiOptions
    options: PythonPiOptions

    def __init__(self, *args, **kwargs) -> None:
        super().__init__(*args, **kwargs)
        # The base class would write a TypeScript extension for it.
        self._max_turns, self.options.max_turns = self.options.max_turns, None

    @staticmethod
    def name() -> str:
        return "pi-python"

    def get_version_command(self) -> str:
        return "pi --version"

    def build_cli_flags(self) -> str:
        # The task's container is the sandbox, and nobody is there to approve anything.
        limit = f"--max-turns {self._max_turns}" if self._max_turns else ""
        return f"{super().build_cli_flags()} --permissions full {limit}"

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("git", "ripgrep", "python3", "python_pip"))
        package = self.options.package
        if Path(package).is_file():
            package = f"{FOLDER}/{Path(package).name}"
            await environment.upload_file(self.options.package, package)
        places = (
            f"UV_TOOL_DIR={FOLDER}/tools UV_PYTHON_INSTALL_DIR={FOLDER}/python UV_TOOL_BIN_DIR=/usr/local/bin"
        )
        await self.exec_as_root(
            environment,
            command=(
                f"python3 -m pip install -q --target {FOLDER}/uv uv && "
                f"{places} {FOLDER}/uv/bin/uv tool install -q --compile-bytecode "
                f"--python {shlex.quote(self.options.python)} {shlex.quote(package)}"
            ),
        )

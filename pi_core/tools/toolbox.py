"""The built-in tools of one conversation."""

from typing import Any

from pi_core.agent.tool import Tool
from pi_core.system.paths import find_program
from pi_core.tools.bash import Bash, JobControl
from pi_core.tools.edit import Edit
from pi_core.tools.grep import Grep
from pi_core.tools.jobs import Jobs
from pi_core.tools.listing import Find, Ls
from pi_core.tools.read import Read
from pi_core.tools.seen import ReadTracker
from pi_core.tools.write import Write


class Toolbox:
    """It knows what its model has read, so each conversation needs its own."""

    def __init__(self) -> None:
        self.jobs = Jobs()
        seen = ReadTracker()
        tools: list[Tool[Any]] = [Read(seen), Write(seen), Edit(seen), Bash(self.jobs), JobControl(self.jobs)]
        if ripgrep := find_program("rg"):
            tools.append(Grep(ripgrep))
        self.tools = {tool.name: tool for tool in (*tools, Find(), Ls())}

    async def close(self) -> None:
        """End every process that its commands started."""
        await self.jobs.close()

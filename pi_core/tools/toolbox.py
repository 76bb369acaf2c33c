"""The built-in tools of one conversation."""

from typing import Any

from pi_core.agent.tool import Tool
from pi_core.dialogs import Dialogs
from pi_core.tools.ask import AskUser
from pi_core.tools.bash import Bash, JobControl
from pi_core.tools.edit import Edit
from pi_core.tools.grep import Grep
from pi_core.tools.jobs import Jobs
from pi_core.tools.listing import Find, Ls
from pi_core.tools.read import Read
from pi_core.tools.seen import ReadTracker
from pi_core.tools.task import RunSubagent, Task
from pi_core.tools.web.fetch import Fetch
from pi_core.tools.web.search import WebSearch
from pi_core.tools.write import Write


class Toolbox:
    """It knows what its model has read, so each conversation needs its own."""

    def __init__(
        self,
        run_subagent: RunSubagent | None = None,
        search: WebSearch | None = None,
        dialogs: Dialogs | None = None,
    ) -> None:
        self.jobs = Jobs()
        self.shell = Bash(self.jobs)  # it runs the user's own commands too
        self.seen = seen = ReadTracker()
        tools: list[Tool[Any]] = [
            Read(seen),
            Write(seen),
            Edit(seen),
            self.shell,
            JobControl(self.jobs),
            Grep(),
            Find(),
            Ls(),
            Fetch(),
            search or WebSearch(),
            Task(run_subagent),
            AskUser(dialogs or Dialogs()),
        ]
        self.tools = {tool.name: tool for tool in tools}

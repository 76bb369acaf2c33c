"""The `task` tool: hands a job to a sub-agent with a fresh context."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from pi_core.agent.access import Opaque
from pi_core.agent.description import MAX_VALUE, CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext
from pi_core.ai.messages import Json
from pi_core.tools.aliases import renamed


class TaskArgs(Arguments):
    prompt: str
    read_only: bool = True


RunSubagent = Callable[[TaskArgs, ToolContext], Awaitable[ToolResult]]


class Task(Tool[TaskArgs]):
    name = "task"
    description = (
        "Give a self-contained job, such as a wide search, to a sub-agent that sees only this prompt. "
        "Returns its report. Read-only tasks in one reply run in parallel."
    )
    args_type = TaskArgs
    cancellable = False  # the sub-agent is aborted instead, so that it saves its log and reports its cost

    def __init__(self, run_subagent: RunSubagent | None) -> None:
        self._run_subagent = run_subagent
        self.available = run_subagent is not None

    def normalize(self, arguments: Json) -> Json:
        return renamed(arguments, {})

    def is_read_only(self, args: TaskArgs) -> bool:
        return args.read_only

    def access(self, args: TaskArgs, cwd: Path) -> Opaque:
        return Opaque(read_only=True)  # each of the sub-agent's own calls is judged

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("Task", text_argument(arguments, "prompt")[:MAX_VALUE], "think")

    async def run(self, args: TaskArgs, context: ToolContext) -> ToolResult:
        assert self._run_subagent
        return await self._run_subagent(args, context)

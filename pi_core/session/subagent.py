"""The `task` tool: hands a job to a child session with a fresh context."""

from __future__ import annotations

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from pi_core.agent.events import Event, Notice, ToolStart
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.loop import Outcome
from pi_core.agent.tool import Access, Arguments, Opaque, Tool, ToolContext, ToolResult
from pi_core.log.file import SessionLog
from pi_core.log.store import sessions_dir

if TYPE_CHECKING:
    from pi_core.session.session import Session

MAX_TURNS = 200
PROGRESS_LINES = 5


class TaskArgs(Arguments):
    prompt: str
    read_only: bool = True


class TaskTool(Tool[TaskArgs]):
    name = "task"
    description = (
        "Give a self-contained job, such as a wide search, to a sub-agent that sees only this prompt. "
        "Returns its report. Read-only tasks in one reply run in parallel."
    )
    args_type = TaskArgs
    cancellable = False  # the child is aborted instead, so that it saves its log and reports its cost

    def __init__(self, parent: Session) -> None:
        self._parent = parent

    def is_read_only(self, args: TaskArgs) -> bool:
        return args.read_only

    def access(self, args: TaskArgs, cwd: Path) -> Access:
        return Opaque(read_only=True)  # each of the child's own calls is judged

    async def run(self, args: TaskArgs, context: ToolContext) -> ToolResult:
        steps: deque[str] = deque(maxlen=PROGRESS_LINES)

        def relay(event: Event) -> None:
            if isinstance(event, ToolStart):
                subject = str(next(iter(event.args.values()), ""))
                steps.append(f"{event.tool_name} {' '.join(subject[:200].split())}")
                context.update(ToolResult.of("\n".join(steps)))
            elif isinstance(event, Notice):
                self._parent.emit(event)

        async with self._child(args.read_only) as child:
            child.subscribe(relay)
            self._parent.totals.tasks[context.call_id] = child.totals
            try:
                outcome = await context.interrupt.race(child.prompt(args.prompt))
            except Interrupted:
                outcome = Outcome("aborted")
        details = {"stopped": outcome.status == "aborted", "session": child.id}
        problem = "The user interrupted the task." if outcome.status == "aborted" else outcome.error
        report = "\n\n".join(filter(None, (outcome.text, problem))) or "The task ended without a report."
        result = ToolResult.of(report, details, is_error=problem is not None)
        result.usage = child.totals.usage
        return result

    def _child(self, read_only: bool) -> Session:
        parent = self._parent
        options = structs.replace(
            parent.options,
            tools=[name for name in parent.tools if name != self.name],
            permissions="plan" if read_only else None,
            max_turns=parent.options.max_turns or MAX_TURNS,
        )
        # In a folder of their own, so that they are kept but not offered for resuming.
        folder = sessions_dir(parent.cwd) / "tasks" if parent.log.path else None
        child = type(parent)(options, SessionLog.create(parent.cwd, folder, parent.log.path), parent)
        if parent.model:
            child.set_thinking(parent.thinking)
            child.set_model(parent.model)
        return child

"""Runs a `task` call's job in a conversation of its own."""

import asyncio
from collections import deque
from collections.abc import Collection, Iterator

from msgspec import structs

from pi_core.agent.event_bus import EventBus
from pi_core.agent.events import Event, Notice, ToolStart
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolContext
from pi_core.agent.verdicts import Outcome
from pi_core.ai.model import Model
from pi_core.ai.options import ThinkingLevel
from pi_core.errors import ConfigError
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.session.model_choice import ModelChoice
from pi_core.session.parts import SessionParts
from pi_core.session.runner import Runner
from pi_core.session.subagent_work import TASKS_FOLDER, TaskDetails
from pi_core.session.tool_set import ToolChoice, ToolSet
from pi_core.tools.bash import Bash, JobControl
from pi_core.tools.recall import Recall
from pi_core.tools.task import TaskArgs
from pi_core.tools.toolbox import Toolbox
from pi_core.tools.web.search import WebSearch

MAX_TURNS = 200
PROGRESS_LINES = 5


async def run_subagent(parent: SessionParts, args: TaskArgs, context: ToolContext) -> ToolResult:
    child = _child_of(parent, args.read_only, *await task_model(parent))
    steps: deque[str] = deque(maxlen=PROGRESS_LINES)

    def relay(event: Event) -> None:
        if isinstance(event, ToolStart):
            subject = child.tools.describe(event.tool_name, event.args).subject
            steps.append(f"{event.tool_name} {' '.join(subject[:200].split())}")
            context.update(ToolResult.of("\n".join(steps)))
        elif isinstance(event, Notice):
            parent.bus.emit(event)

    child.bus.subscribe(relay)
    log_id = child.conversation.log.header.id
    parent.subagents.watch(log_id, args.prompt, child.bus)
    parent.conversation.totals.tasks[context.call_id] = child.conversation.totals
    runner = Runner(child)
    try:
        outcome = await context.interrupt.race(runner.prompt(args.prompt))
    except Interrupted:
        outcome = Outcome("aborted")
    finally:
        await runner.close()
        parent.subagents.release(log_id)
    stopped = outcome.status == "aborted"
    problem = "The user interrupted the task." if stopped else outcome.error
    said = "\n\n".join(filter(None, (outcome.text, problem))) or "The task ended without a report."
    report = "\n".join([said, *_loose_ends(child, steps if problem else ())])
    details = TaskDetails(stopped, log_id)
    result = ToolResult.of(report, details, is_error=problem is not None)
    totals = child.conversation.totals
    result.usage = totals.usage
    parent.conversation.totals.costless_models |= totals.costless_models - totals.free_models
    return result


def _loose_ends(child: SessionParts, unreported_steps: Collection[str]) -> Iterator[str]:
    """What the sub-agent's own words cannot tell."""
    if unreported_steps:
        yield "\n".join(["Its last calls were:", *unreported_steps])
    for job in child.tools.built_in.jobs.all():
        if job.was_cut_off:
            yield f"[The task's jobs ended with it. {job.end().summary}]"


async def task_model(parent: SessionParts) -> tuple[Model | None, ThinkingLevel]:
    """That of the settings. If it cannot be used, the job is still done, by the parent's."""
    if name := parent.setup.settings.task_model:
        try:
            model, level = await asyncio.to_thread(parent.setup.registry.resolve, name)
        except ConfigError as error:
            problem = str(error)
        else:
            if model.price is not None or parent.options.max_cost is None:
                return model, level or parent.choice.thinking
            problem = (
                "Its price is unknown, so the cost limit could not be kept. Give it a `cost` in models.json."
            )
        parent.bus.warn_once(f"Tasks use the session's model, not the taskModel {name}. {problem}")
    return parent.choice.chosen, parent.choice.thinking


def _child_of(
    parent: SessionParts, read_only: bool, model: Model | None, thinking: ThinkingLevel
) -> SessionParts:
    """It shares its parent's configuration and cost limit, and has no sub-agents of its own."""
    cwd, parent_file = parent.options.cwd, parent.conversation.log.path
    # In a folder of their own, so that they are kept but not offered for resuming.
    folder = parent.setup.configuration.sessions_folder / TASKS_FOLDER if parent_file else None
    conversation = Conversation(SessionLog.create(cwd, folder, parent_file))
    choice = ModelChoice(conversation, parent.setup.settings)
    choice.set_thinking(thinking)
    if model:
        choice.set_model(model)
    toolbox = Toolbox(search=WebSearch(lambda: choice.model, parent.complete_request))
    # The shell stays, since its commands are judged one by one and run without the right to write.
    tools = [
        name
        for name, tool in parent.tools.permitted.items()
        if not read_only or tool.read_only or isinstance(tool, Bash | JobControl)
    ]
    return structs.replace(
        parent,
        options=structs.replace(
            parent.options,
            max_turns=parent.options.max_turns or MAX_TURNS,
            output_schema=None,
        ),
        conversation=conversation,
        choice=choice,
        tools=ToolSet(toolbox, cwd, ToolChoice([*tools, Recall.name]), conversation),
        guard=parent.guard.child(read_only),
        bus=EventBus(),
        is_subagent=True,
    )

"""Keeps what sub-agents do, so that a front end can open it while they work or afterwards."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pi_core.agent.description import text_argument
from pi_core.agent.event_bus import EventBus
from pi_core.agent.events import AgentSettled, Event, MessageEnd, MessageStart, MessageUpdate, ToolUpdate
from pi_core.ai.messages import AssistantMessage, Record, ToolCall, ToolResultMessage, read_as
from pi_core.log.conversation import Conversation
from pi_core.log.file import SessionLog
from pi_core.log.store import find_session
from pi_core.session.state import SubagentStatus

TASKS_FOLDER = "tasks"
Listener = Callable[[Event], None]


class TaskDetails(Record):
    stopped: bool
    session: str  # the id of the sub-agent's log


class SubagentWork:
    def __init__(self) -> None:
        self._seen: dict[str, SubagentStatus] = {}  # by the id of the log
        self._running: set[str] = set()

    @property
    def running(self) -> int:
        return len(self._running)

    def watch(self, log_id: str, prompt: str, bus: EventBus) -> None:
        past: list[Event] = []

        def follow(listener: Listener) -> Callable[[], object]:
            for event in past:
                listener(event)
            return bus.subscribe(listener)

        def keep(event: Event) -> None:
            if not isinstance(event, MessageUpdate | ToolUpdate):  # a later event holds all that these do
                past.append(event)
            if isinstance(event, AgentSettled):
                status.state = "stopped" if event.aborted else "failed" if event.error else "done"

        status = self._seen[log_id] = SubagentStatus(prompt, "running", follow)
        self._running.add(log_id)
        bus.subscribe(keep)

    def release(self, log_id: str) -> None:
        self._running.discard(log_id)
        if (status := self._seen[log_id]).running:  # it was interrupted before it began
            status.state = "stopped"

    def all(self, conversation: Conversation, cwd: Path, sessions_folder: Path) -> list[SubagentStatus]:
        """Those that only the log knows of, and then those that have run since it was opened."""
        calls: dict[str, ToolCall] = {}
        saved = []
        for message in conversation.messages():
            if isinstance(message, AssistantMessage):
                calls = {call.id: call for call in message.calls}
            elif isinstance(message, ToolResultMessage) and (call := calls.get(message.tool_call_id)):
                details = read_as(message.details, TaskDetails) if message.details else None
                if details and details.session not in self._seen:
                    saved.append(
                        SubagentStatus(
                            text_argument(call.arguments, "prompt"),
                            "stopped" if details.stopped else "failed" if message.is_error else "done",
                            partial(_replay, details.session, cwd, sessions_folder / TASKS_FOLDER),
                        )
                    )
        return [*saved, *self._seen.values()]


def _replay(log_id: str, cwd: Path, folder: Path, listener: Listener) -> Callable[[], object]:
    for message in Conversation(SessionLog.fork(find_session(log_id, cwd, folder), cwd, None)).messages():
        listener(MessageStart(message))
        listener(MessageEnd(message))
    return lambda: None

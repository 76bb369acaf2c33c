"""Cuts a reply whose edit cannot work, before its new text has streamed."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage, CustomMessage, InjectionDetails
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop, Verdict
from pi_core.ai.arguments import settled_arguments
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockDelta, BlockEvent
from pi_core.ai.messages import AssistantMessage, ToolCall
from pi_core.events import StreamCut
from pi_core.log.conversation import Conversation
from pi_core.tools.paths import resolve

NOTE_KIND = "edit-guard"
MAX_CUTS = 3  # in a row; then the edit is left to fail


class EditGuard(TurnHook):
    """It runs each tool's `early_checks`."""

    def __init__(
        self,
        conversation: Conversation,
        cwd: Path,
        may_read: Callable[[Path], bool],
        mask: Callable[[str], str],
        bus: EventBus,
    ) -> None:
        self._conversation = conversation
        self._cwd = cwd
        self._may_read = may_read
        self._mask = mask
        self._bus = bus
        self._cuts = 0
        self._checked: dict[int, int] = {}  # by content index: how many of the call's checks have run
        self._failure: tuple[str, str] | None = None  # the path, and why its edit cannot work

    async def prepare(self, turn: TurnContext) -> Stop | None:
        self._checked, self._failure = {}, None
        return None

    def see(self, turn: TurnContext, event: BlockEvent) -> bool:
        if self._cuts < MAX_CUTS and isinstance(event, BlockDelta) and event.partial.stop_reason == "pending":
            with suppress(Exception):  # a tool's check may trip over unfinished arguments; the call decides
                self._failure = self._failure or self._check(turn, event)
        return self._failure is not None

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        if self._failure is None or reply.stop_reason != "aborted":  # a finished call fails by itself
            return None
        path, reason = self._failure
        self._cuts += 1
        self._conversation.omit_last_reply()
        self._bus.emit(StreamCut("edit", [path]))
        return Again([_note(path, self._mask(reason))])

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._cuts = 0
        return []

    def _check(self, turn: TurnContext, event: BlockDelta) -> tuple[str, str] | None:
        index, blocks = event.content_index, event.partial.content
        call = blocks[index]
        if not (isinstance(call, ToolCall) and (tool := turn.tools.get(call.name))):
            return None
        checks = tool.early_checks(call.arguments)
        waiting = checks[self._checked.get(index, 0) :]
        if not waiting or (path := turn.describe(call.name, settled_arguments(call.arguments)).path) is None:
            return None
        self._checked[index] = len(checks)
        # Cutting the reply would also cost an earlier change, which might be what makes this edit work.
        earlier = [turn.tools.get(block.name) for block in blocks[:index] if isinstance(block, ToolCall)]
        if not all(other and other.read_only for other in earlier) or "\0" in path:
            return None
        file = resolve(path, self._cwd)
        if not self._may_read(file):
            return None
        return next(((path, reason) for check in waiting if (reason := check(file))), None)


def _note(path: str, reason: str) -> CustomMessage:
    text = f"Your reply was stopped and none of its calls ran: its edit of {path} cannot work.\n{reason}"
    tagged = f"<system-interrupt>\n{text}\n</system-interrupt>"
    return CustomMessage.injected(NOTE_KIND, tagged, InjectionDetails(cut=True))

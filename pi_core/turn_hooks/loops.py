"""Notices a model that goes round in a circle of calls that succeed and tell it nothing new."""

import time

from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage, CustomMessage, InjectionDetails
from pi_core.agent.repeats import fingerprint
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Stop
from pi_core.ai.messages import AssistantMessage, ToolCall, ToolResultMessage
from pi_core.log.conversation import Conversation

NUDGE_EVERY = 10
STOP_AT = 30
WAIT_SECONDS = 2  # calls that take this long may be waiting for something, so they never stop a run
NOTE_KIND = "loop"
NUDGE = (
    "<system-reminder>\nYou keep making the same calls and getting the same results. Use what you have, "
    "do something different, or tell the user what blocks you. If you are waiting for something, wait longer "
    "between calls.\n</system-reminder>"
)


class LoopWatch(TurnHook):
    """Failing calls are left to the agent loop, which stops them sooner."""

    def __init__(self, conversation: Conversation, bus: EventBus) -> None:
        self._conversation = conversation
        self._bus = bus
        self._calls: list[ToolCall] = []  # of the last reply
        self._began = 0.0
        self._made: set[int] = set()  # fingerprints of calls
        self._seen: set[int] = set()  # and of calls with their results
        self._counts: dict[int, int] = {}  # since the last new result
        self._quick_repeats = 0

    async def prepare(self, turn: TurnContext) -> Stop | None:
        calls, self._calls = self._calls, []
        if not calls:
            return None
        has_waited = time.monotonic() - self._began >= WAIT_SECONDS
        results = self._last_results()
        outcomes = {fingerprint(call, result.content) for call, result in zip(calls, results, strict=False)}
        self._made |= {fingerprint(call, []) for call in calls}
        if not outcomes <= self._seen:
            self._seen |= outcomes
            self._counts, self._quick_repeats = dict.fromkeys(outcomes, 1), 0
        elif not all(result.is_error for result in results):
            self._counts |= {outcome: self._counts.get(outcome, 0) + 1 for outcome in outcomes}
            self._quick_repeats = 0 if has_waited else self._quick_repeats + 1
        if min(self._quick_repeats + 1, self._most_repeats) >= STOP_AT:
            return Stop(
                f"Stopped: the model made the same {calls[0].name} call {STOP_AT} times, with the same "
                "result. Tell it how to go on, or try another model."
            )
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._calls, self._began = reply.calls, time.monotonic()
        is_due = (self._most_repeats + 1) % NUDGE_EVERY == 0
        if not (is_due and self._calls and all(fingerprint(call, []) in self._made for call in self._calls)):
            return []
        self._bus.warn_once(
            f"The model keeps repeating the same {self._calls[0].name} call. pi has told it so."
        )
        return [CustomMessage.injected(NOTE_KIND, NUDGE, InjectionDetails())]

    @property
    def _most_repeats(self) -> int:
        return max(self._counts.values(), default=0)

    def _last_results(self) -> list[ToolResultMessage]:
        results: list[ToolResultMessage] = []
        for message in reversed(self._conversation.view.context.messages):
            if isinstance(message, AssistantMessage):
                break
            if isinstance(message, ToolResultMessage):
                results.append(message)
        return results[::-1]

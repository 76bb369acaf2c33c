"""Compacts when the window is nearly full, and when it has overflowed."""

from pi_core.agent.event_bus import EventBus
from pi_core.agent.interrupt import Interrupted
from pi_core.agent.messages import AgentMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop, Verdict
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.model import Model
from pi_core.turn_hooks.adaptation.memory import apply_adaptations
from pi_core.turn_hooks.advice import explain, is_unexplained
from pi_core.turn_hooks.compaction.attempt import Compaction, Compactor
from pi_core.turn_hooks.compaction.budget import compaction_threshold, ran_out_of_window


class AutoCompaction(TurnHook):
    def __init__(self, compactor: Compactor, bus: EventBus) -> None:
        self._compactor = compactor
        self._conversation = compactor.conversation
        self._settings = compactor.settings.compaction
        self._bus = bus
        self._overflowed = False  # an overflow is retried once
        self._compact_above = 0  # keeps a compaction that did not help from being repeated at once

    async def prepare(self, turn: TurnContext) -> Stop | None:
        window = turn.model.context_window
        threshold = max(compaction_threshold(window, self._settings), self._compact_above)
        if not self._settings.enabled or self._conversation.view.tokens <= threshold:
            return None
        if self._compactor.aborted.is_set():
            raise Interrupted
        compaction = Compaction(self._compactor, turn.model, "threshold")
        if compaction.dropped_tokens * 10 > threshold:  # less is not worth a request
            if problem := await compaction.run():
                self._bus.warn_once(problem)
            self._compact_above = self._conversation.view.tokens + window // 20
        return None

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        if not self._settings.enabled or self._overflowed:
            return None
        tokens = self._conversation.view.tokens
        if error and error.kind == "overflow":  # the refusal may just have shown the real window
            return await self._make_room(apply_adaptations(turn.model), error, tokens)
        # Some servers give no reason at all, and with this much in the window its size is the likeliest.
        if error and tokens * 2 > turn.model.context_window and is_unexplained(error, turn.model):
            return await self._make_room(turn.model, error, tokens)
        if ran_out_of_window(reply, turn.model):
            self._conversation.omit_last_reply()
            error = ProviderError("The reply filled the window.", "overflow")
            return await self._make_room(turn.model, error, reply.usage.total_tokens)
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._overflowed = False
        return []

    async def _make_room(self, model: Model, error: ProviderError, refused_tokens: int) -> Verdict:
        self._overflowed = True
        compaction = Compaction(self._compactor, model, "overflow")
        compaction.stay_under(refused_tokens)
        problem = await compaction.run()
        return Stop(f"{explain(error, model)}\n{problem}") if problem else Again()

"""Prunes when that is cheaper than going on sending the old text."""

from msgspec import to_builtins

from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.ai.caching import cache_prices, is_cache_cold
from pi_core.ai.messages import Thinking
from pi_core.ai.model import Model
from pi_core.config.settings import CompactionSettings
from pi_core.log.context import ModelContext
from pi_core.log.conversation import Conversation
from pi_core.log.entries import PRUNING_MARK
from pi_core.log.savings import PruningRecord
from pi_core.turn_hooks.compaction.budget import compaction_threshold
from pi_core.turn_hooks.pruning.plan import InstructionReads, PruningPlan

SHORT_SESSION_TOKENS = 20_000
LEAST_TOKENS = 2000
LEAST_TURNS = 10  # keeps batches rare even where a cache miss costs nothing extra
MARGIN = 1.5  # a pruning also costs turns in which the model fetches text again
MID_JOB_MARGIN = 2  # and in the middle of a job, the signed reasoning so far


class Pruning(TurnHook):
    def __init__(
        self, conversation: Conversation, spared: InstructionReads, compaction: CompactionSettings
    ) -> None:
        self._conversation = conversation
        self._spared = spared
        self._compaction = compaction

    async def prepare(self, turn: TurnContext) -> None:
        conversation, view = self._conversation, self._conversation.view
        if view.backlog.tokens < LEAST_TOKENS or view.last_reply is None:
            return
        is_cold = is_cache_cold(turn.model, view.last_reply)
        is_long = view.is_pruned or view.tokens >= SHORT_SESSION_TOKENS
        if not (self._spares_summary(view, turn.model) or (is_long and (is_cold or _pays(view, turn.model)))):
            return
        conversation.edit(PruningPlan(conversation, turn.describe, self._spared).edits)
        removed = view.estimate - conversation.view.estimate
        rewritten = 0 if is_cold or not removed else max(conversation.view.estimate - view.backlog.start, 0)
        conversation.store(PRUNING_MARK, to_builtins(PruningRecord(removed, rewritten)))

    def _spares_summary(self, view: ModelContext, model: Model) -> bool:
        """Whether the window is full, and pruning would make enough room to go on for a while."""
        threshold = compaction_threshold(model.context_window, self._compaction)
        return view.tokens > threshold and view.tokens - view.backlog.tokens < threshold * 0.8


def _pays(view: ModelContext, model: Model) -> bool:
    """Whether reading the old text has by now cost more than writing the cache again would.

    For text that arrives at a steady rate, the sum of the two is least when they are equal, and
    grows only slowly from there.
    """
    backlog, prices, reply = view.backlog, cache_prices(model), view.last_reply
    rewriting = (view.estimate - backlog.start - backlog.tokens) * prices.miss
    is_reasoning = reply and reply.calls and any(isinstance(block, Thinking) for block in reply.content)
    rewriting *= MID_JOB_MARGIN if is_reasoning else MARGIN
    return backlog.turns >= LEAST_TURNS and backlog.tokens_read * prices.read >= rewriting

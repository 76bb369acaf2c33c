"""What a pruning costs and saves."""

from collections.abc import Iterable

from msgspec import Struct

from pi_core.ai.caching import CachePrices
from pi_core.ai.messages import AssistantMessage, Record, read_as
from pi_core.log.entries import CompactionEntry, CustomEntry, Entry, MessageEntry, is_pruning


class PruningRecord(Record):
    """The data of the entry that follows a pruning's edits. Tokens are estimates."""

    removed_tokens: int = 0
    rewritten_tokens: int = 0  # those that the cache would otherwise have held


class Savings(Struct):
    prunings: int = 0
    tokens: int = 0  # not sent, summed over all requests
    rewritten_tokens: int = 0

    def dollars(self, prices: CachePrices) -> float:
        """Net of writing the cache again, so it is negative just after the first pruning."""
        return (self.tokens * prices.read - self.rewritten_tokens * prices.miss) / 1e6


def pruning_savings(branch: Iterable[Entry]) -> Savings:
    savings, removed = Savings(), 0
    for entry in branch:
        if isinstance(entry, CustomEntry) and is_pruning(entry):
            record = read_as(entry.data, PruningRecord) or PruningRecord()
            removed += record.removed_tokens
            savings.prunings += record.removed_tokens > 0
            savings.rewritten_tokens += record.rewritten_tokens
        elif isinstance(entry, CompactionEntry):
            removed = 0
        elif isinstance(entry, MessageEntry) and isinstance(entry.message, AssistantMessage):
            savings.tokens += 0 if entry.message.stop_reason == "error" else removed
    return savings

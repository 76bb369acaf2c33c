"""What a session has used, on all of its branches."""

import operator

from msgspec import Struct, field, structs

from pi_core.ai.messages import AssistantMessage, Cost, ToolResultMessage, Usage
from pi_core.log.entries import BranchSummaryEntry, CompactionEntry, Entry, MessageEntry, UsageEntry


def add_usage(a: Usage, b: Usage) -> Usage:
    return Usage(
        a.input + b.input,
        a.output + b.output,
        a.cache_read + b.cache_read,
        a.cache_write + b.cache_write,
        a.cache_write_1h + b.cache_write_1h,
        a.reasoning + b.reasoning,
        a.total_tokens + b.total_tokens,
        Cost(*map(operator.add, structs.astuple(a.cost), structs.astuple(b.cost))),
    )


class Totals(Struct):
    usage: Usage = field(default_factory=Usage)
    costless_models: set[str] = field(default_factory=set)  # they used tokens, and logged no cost
    free_models: set[str] = field(default_factory=set)  # seen to have a price, so their zero is real
    tasks: "dict[str, Totals]" = field(default_factory=dict)  # of sub-agents yet to report, by call id

    @property
    def tokens(self) -> int:
        return self.usage.prompt_tokens + self.usage.output

    @property
    def cost(self) -> float:
        """US dollars; a lower bound unless `cost_known`."""
        return self.usage.cost.total + sum(task.cost for task in self.tasks.values())

    @property
    def cost_known(self) -> bool:
        return self.costless_models <= self.free_models

    def add(self, entry: Entry) -> None:
        source = entry.message if isinstance(entry, MessageEntry) else entry
        if isinstance(source, ToolResultMessage):
            self.tasks.pop(source.tool_call_id, None)
        if isinstance(source, AssistantMessage | UsageEntry):
            self.usage = add_usage(self.usage, source.usage)
            if source.usage.total_tokens and not source.usage.cost.total:
                self.costless_models.add(f"{source.provider}/{source.model}")
        elif isinstance(source, ToolResultMessage | CompactionEntry | BranchSummaryEntry) and source.usage:
            self.usage = add_usage(self.usage, source.usage)

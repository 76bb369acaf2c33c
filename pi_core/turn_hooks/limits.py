"""Stops a run at its limit of turns or cost."""

from pi_core.agent.messages import AgentMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Stop
from pi_core.ai.messages import AssistantMessage
from pi_core.log.totals import Totals


class CostMeter:
    """What the prompt in hand has cost. Sub-agents share their parent's."""

    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._before = totals.cost

    def reset(self) -> None:
        self._before = self._totals.cost

    @property
    def spent(self) -> float:
        return self._totals.cost - self._before


def cost_stop(max_cost: float | None, meter: CostMeter) -> Stop | None:
    if max_cost is None or meter.spent < max_cost:
        return None
    return Stop(f"Stopped at the limit of ${max_cost:g}. Raise it to go further.", "max_cost", "cost_limit")


class Limits(TurnHook):
    def __init__(self, max_turns: int | None, max_cost: float | None, meter: CostMeter) -> None:
        self._max_turns = max_turns
        self._max_cost = max_cost
        self._meter = meter
        self._turns = 0

    async def prepare(self, turn: TurnContext) -> Stop | None:
        if self._max_turns is not None and self._turns >= self._max_turns:
            return Stop(
                f"Stopped at the limit of {self._max_turns} turns. Raise it to go further.",
                "max_turns",
                "turn_limit",
            )
        return cost_stop(self._max_cost, self._meter)

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._turns += 1
        return []

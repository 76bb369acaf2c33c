"""A policy that watches the turns of one run, such as a limit or a retry."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage
from pi_core.agent.tool import Tool
from pi_core.agent.verdicts import Again, Outcome, Stop, Verdict
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.model import Model


class TurnContext(Struct, frozen=True):
    """What may differ from one turn to the next."""

    model: Model
    tools: Mapping[str, Tool[Any]]  # those that the model is offered
    describe: Describe


class TurnHook:
    """One is made for each run, and holds its own counters. Its waits may raise `Interrupted`.

    Hooks are asked in their listed order. In `prepare`, `judge` and `review`, the first verdict wins.
    """

    async def prepare(self, turn: TurnContext) -> Stop | None:
        """Before each request."""
        return None

    def see(self, turn: TurnContext, event: BlockEvent) -> bool:
        """For each update of the reply. True hangs up on it, and `judge` then says why."""
        return False

    async def judge(
        self, turn: TurnContext, reply: AssistantMessage, error: ProviderError | None
    ) -> Verdict | None:
        """When the reply has ended and is the log's last message. `None` leaves it to the next hook."""
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        """No hook objected, so the reply stands. Returns notes to follow the results of its calls."""
        return []

    async def review(self, turn: TurnContext, answer: AssistantMessage) -> Again | Stop | None:
        """The model has finished, and nothing is waiting. `Again` sends it back to work."""
        return None

    async def finish(self, outcome: Outcome) -> None:
        """When the run has ended, in whatever way."""

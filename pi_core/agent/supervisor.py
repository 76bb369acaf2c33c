"""What the loop asks of its owner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from pi_core.agent.messages import AgentMessage
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Tool, ToolContext
from pi_core.agent.verdicts import Stop, Verdict
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, ToolCall
from pi_core.ai.model import Request


class Supervisor(ABC):
    """Keeps the conversation and decides how one run recovers. Its waits may raise `Interrupted`."""

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool[Any]]: ...

    @abstractmethod
    def record(self, message: AgentMessage) -> None:
        """Add a finished message to the conversation."""

    @abstractmethod
    async def prepare(self) -> Stop | None:
        """Get ready for a turn. Steering that arrives meanwhile still joins it."""

    @abstractmethod
    async def request(self) -> Request | Stop: ...

    @abstractmethod
    def should_cut(self, event: BlockEvent) -> bool:
        """Whether to hang up on the reply that is streaming."""

    @abstractmethod
    async def judge(self, reply: AssistantMessage, error: ProviderError | None) -> Verdict: ...

    @abstractmethod
    async def review(self, answer: AssistantMessage) -> Verdict:
        """The model has finished. `Proceed` ends the run, and `Again` sends the model back."""

    @abstractmethod
    async def execute(self, tool: Tool[Any], call: ToolCall, context: ToolContext) -> ToolResult: ...

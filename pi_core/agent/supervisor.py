"""What the loop asks of its owner, and the verdicts that it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from pi_core.agent.messages import AgentMessage
from pi_core.agent.tool import Tool, ToolContext, ToolResult
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, ToolCall
from pi_core.ai.request import Request


class Proceed(Struct):
    """Run the reply's calls. `notes` follow their results, and call for another turn."""

    notes: list[AgentMessage] = field(default_factory=list)


class Again(Struct):
    """Run nothing; add `notes` and ask again."""

    notes: list[AgentMessage] = field(default_factory=list)


class Stop(Struct):
    reason: str  # the cause and the fix


Verdict = Proceed | Again | Stop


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
    def request(self) -> Request | Stop: ...

    @abstractmethod
    def should_cut(self, event: BlockEvent) -> bool:
        """Whether to hang up on the reply that is streaming."""

    @abstractmethod
    async def judge(self, reply: AssistantMessage, error: ProviderError | None) -> Verdict: ...

    @abstractmethod
    async def execute(self, tool: Tool[Any], call: ToolCall, context: ToolContext) -> ToolResult: ...

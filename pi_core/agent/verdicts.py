"""What the loop does after a reply, and how a run ends."""

from typing import Literal

from msgspec import Struct, field

from pi_core.agent.messages import AgentMessage
from pi_core.ai.messages import AssistantMessage
from pi_core.errors import Remedy


class Proceed(Struct):
    """Run the reply's calls. `notes` follow their results, and call for another turn."""

    notes: list[AgentMessage] = field(default_factory=list)


class Again(Struct):
    """Run nothing; add `notes` and ask again."""

    notes: list[AgentMessage] = field(default_factory=list)


class Stop(Struct):
    reason: str  # the cause and the fix
    remedy: Remedy | None = None


Verdict = Proceed | Again | Stop


class Outcome(Struct):
    status: Literal["done", "aborted", "failed"]
    message: AssistantMessage | None = None  # the last reply
    error: str | None = None  # the cause and the fix, when failed
    remedy: Remedy | None = None

    @property
    def text(self) -> str:
        return self.message.text if self.message else ""

"""What the loop does after a reply, and how a run ends."""

import re
from typing import Literal

from msgspec import Struct, field

from pi_core.agent.messages import AgentMessage
from pi_core.ai.messages import AssistantMessage
from pi_core.errors import Remedy

StopCause = Literal[
    "error",
    "turn_limit",
    "cost_limit",
    "time_limit",
    "output_limit",
    "repetition",
    "schema_mismatch",
    "check_failed",
]


class Proceed(Struct):
    """Run the reply's calls. `notes` follow their results, and call for another turn."""

    notes: list[AgentMessage] = field(default_factory=list)


class Again(Struct):
    """Run nothing; add `notes` and ask again."""

    notes: list[AgentMessage] = field(default_factory=list)


class Stop(Struct):
    reason: str  # the cause and the fix
    remedy: Remedy | None = None
    cause: StopCause = "error"


Verdict = Proceed | Again | Stop


def unfenced(text: str) -> str:
    """Without the code fence that models put round JSON, whatever they are told."""
    fence = re.fullmatch(r"(?s)```\w*\n(.*)```", text.strip())
    return (fence[1] if fence else text).strip()


class Outcome(Struct):
    status: Literal["done", "aborted", "failed"]
    message: AssistantMessage | None = None  # the last reply
    error: str | None = None  # the cause and the fix, when failed
    remedy: Remedy | None = None
    cause: StopCause = "error"  # when failed

    @property
    def reason(self) -> str:
        return self.cause if self.status == "failed" else self.status

    @property
    def text(self) -> str:
        return self.message.text if self.message else ""

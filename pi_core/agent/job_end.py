"""How a background job ended, as events, notes and tool results record it."""

from typing import Any, Literal

from pi_core.agent.events import Notice
from pi_core.agent.result import CommandDetails
from pi_core.ai.messages import Record, read_as

JOB_NOTE = "job"
SHOWN_COMMAND = 100


class JobEnd(Record):
    id: int
    command: str
    state: Literal["done", "failed", "stopped"]
    verdict: str  # such as "exit 3" or "timed out"
    seconds: float
    lines: int  # in the whole output
    tail: str

    @property
    def summary(self) -> str:
        command = " ".join(self.command.split())
        brief = command if len(command) <= SHOWN_COMMAND else f"{command[:SHOWN_COMMAND]}…"
        words = {"done": "finished", "failed": f"failed ({self.verdict})", "stopped": "was stopped"}
        return f"Job {self.id} {words[self.state]}: {brief}"

    @staticmethod
    def recorded_in(details: Any) -> "JobEnd | None":
        found = read_as(details, EndedJobDetails) if details else None
        return found.job_end if found else None


class EndedJobDetails(CommandDetails, kw_only=True):
    """Those of the result or the note from which the model learns of the end."""

    job_end: JobEnd


class JobEnded(Notice, tag="notice", kw_only=True):
    """A job has ended while no call was waiting for it."""

    job: JobEnd

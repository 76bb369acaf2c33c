"""What pi itself saw of a piece of work: the files that changed, and the tests that ran."""

from typing import Literal

from pi_core.agent.messages import AgentMessage, CustomMessage
from pi_core.ai.messages import Record, read_as

CHECK_NOTE = "check"  # the kind of message that gives the model a failed check
VerificationResult = Literal["passed", "failed", "unknown"]


class FileTally(Record):
    path: str
    added: int  # lines
    removed: int


class Verification(Record, omit_defaults=False):
    """A command that tests or checks the work."""

    command: str
    result: VerificationResult  # unknown if it did not finish, or if the command hid the test's exit status
    exit_code: int | None = None  # of the whole command
    is_check: bool = False  # pi ran it, as the user's check


class Receipt(Record, omit_defaults=False):
    files: list[FileTally]
    last_test: Verification | None
    changed_after: list[str]  # the files that changed after `last_test`
    earlier_failures: list[Verification]  # of other programs, which were not run again
    is_complete: bool = True  # false if something may have changed files where pi could not see it
    attempt: int = 1
    seconds: float = 0


class FailedCheck(Record):
    """The `details` of a `CHECK_NOTE`."""

    command: str
    output: str
    exit_code: int | None = None
    timed_out: bool = False

    @classmethod
    def reported_by(cls, message: AgentMessage) -> "FailedCheck | None":
        if isinstance(message, CustomMessage) and message.custom_type == CHECK_NOTE:
            return read_as(message.details, cls)
        return None

"""A question for the user, and the answer."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

Scope = Literal["session", "project", "everywhere"]
Choice = Literal["once", "session", "no", "project", "everywhere"]


class Approval(Struct):
    title: str  # "Edit shop/cart.py?"
    tool: str
    call_id: str
    command: str | None = None  # a command line, a URL, or the arguments of a tool that pi cannot see into
    diff: str | None = None
    note: str = ""  # where it runs, and why it needs a yes
    remember: str | None = None  # completes "Yes, and allow ... for this session"; `None` if not on offer
    path: Path | None = None  # the file that `diff` changes

    def choices(self, takes_reason: bool = True) -> dict[Choice, str]:
        """The answers on offer, with their labels."""
        choices: dict[Choice, str] = {"once": "Yes, once"}
        if self.remember:
            choices["session"] = f"Yes, and allow {self.remember} for this session"
        choices["no"] = "No, and say what to do instead" if takes_reason else "No"
        if self.remember:  # last, so that a slip of the finger grants nothing for good
            choices |= {
                "project": "Always allow it in this project",
                "everywhere": "Always allow it everywhere",
            }
        return choices


class Answer(Struct):
    choice: Choice
    reason: str = ""  # goes to the model with a "no"


class Grant(Struct, frozen=True):
    """What an earlier answer allows."""

    rule: str
    scope: Scope
    description: str


class Approver(Struct):
    """Who answers a session's approvals. Without `ask`, asking means no."""

    ask: Callable[[Approval], Awaitable[Answer]] | None = None

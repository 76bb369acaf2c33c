"""A question for the user, and the answer."""

from typing import Literal

from msgspec import Struct


class Approval(Struct):
    title: str  # "Edit shop/cart.py?"
    tool: str
    call_id: str
    command: str | None = None  # a command line, or the arguments of a tool that pi cannot see into
    diff: str | None = None
    note: str = ""  # where it runs, and why it needs a yes
    remember: str | None = None  # completes "Yes, and allow ... for this session"; `None` if not on offer


class Answer(Struct):
    choice: Literal["once", "session", "no"]
    reason: str = ""  # goes to the model with a "no"

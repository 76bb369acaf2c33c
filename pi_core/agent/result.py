"""What a tool call gives back, and the shapes of `details` that every front end knows how to show."""

from typing import Any

from msgspec import to_builtins

from pi_core.ai.messages import Content, Image, R, Record, Text, Usage, read_as, text_of


class HaltDetails(Record):
    """Why a call did not run to its end. Any other shape may hold these fields too."""

    stopped: bool = False  # by an abort or by steering
    refused: bool = False  # by the user or the permission policy
    skipped: bool = False  # stopped before it began, since a change before it had failed


class ChangeDetails(Record):
    """The call changed a file."""

    patch: str  # a unified diff, which may be cut
    path: str = ""
    added: int | None = None  # lines, in the whole change
    removed: int | None = None


class CommandDetails(Record, omit_defaults=False):
    """The first block of the result is a command's output. Any others are notes for the model."""

    lines: int  # in the whole output
    exit_code: int | None = None
    signal: str | None = None
    timed_out: bool = False
    stopped: bool = False
    truncated: bool = False
    job: int | None = None  # its id, if it runs on in the background
    full_output_path: str | None = None


class ToolResult(Record):
    """`details` is for front ends, and the model never sees it. A record there is kept as JSON data."""

    content: list[Content]
    details: Any = None
    is_error: bool = False
    usage: Usage | None = None  # of model work that the tool did itself

    def __post_init__(self) -> None:
        # Anything else, once in the log, would spoil every later request.
        if not (isinstance(self.content, list) and all(isinstance(b, Text | Image) for b in self.content)):
            raise TypeError("a ToolResult holds a list of Text and Image; ToolResult.of takes a string")
        if isinstance(self.details, Record):
            self.details = to_builtins(self.details)

    @classmethod
    def of(cls, text: str, details: Any = None, *, is_error: bool = False) -> "ToolResult":
        return cls([Text(text)], details, is_error)

    @classmethod
    def stopped(cls, text: str) -> "ToolResult":
        return cls.of(text, HaltDetails(stopped=True), is_error=True)

    @property
    def text(self) -> str:
        return text_of(self.content)

    def details_as(self, shape: type[R]) -> R | None:
        """`None` if the details have another shape."""
        return None if self.details is None else read_as(self.details, shape)

    @property
    def halt(self) -> HaltDetails:
        return self.details_as(HaltDetails) or HaltDetails()

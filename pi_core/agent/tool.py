"""What a tool is: typed arguments, what a call would touch, and how it runs."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.schema import repaired, schema_of
from pi_core.ai.messages import Content, Image, Json, Record, Text, ToolSpec, Usage, text_of

MAX_OUTPUT_BYTES = 50 * 1024
Args = TypeVar("Args")
Spawn = Callable[..., "subprocess.Popen[bytes]"]


class ToolError(Exception):
    """A failure whose text tells the model what to do next."""


class Arguments(Record, forbid_unknown_fields=True):
    """A base for a tool's arguments. An unknown one is an error, since ignoring it may do the wrong thing."""


class ToolResult(Record):
    content: list[Content]
    details: Any = None  # JSON data for front ends; the model never sees it
    is_error: bool = False
    usage: Usage | None = None  # of model work that the tool did itself

    def __post_init__(self) -> None:
        # Anything else, once in the log, would spoil every later request.
        if not (isinstance(self.content, list) and all(isinstance(b, Text | Image) for b in self.content)):
            raise TypeError("a ToolResult holds a list of Text and Image; ToolResult.of takes a string")

    @classmethod
    def of(cls, text: str, details: Any = None, *, is_error: bool = False) -> "ToolResult":
        return cls([Text(text)], details, is_error)

    @property
    def text(self) -> str:
        return text_of(self.content)


class Reads(Struct):
    path: Path  # absolute; a folder when searching or listing


class Writes(Struct):
    path: Path  # absolute
    preview: Callable[[], str]  # the change as a unified diff; raises `ToolError` if it cannot be made


class Runs(Struct):
    command: str
    unsandboxed: bool = False


class Opaque(Struct):
    """Code that pi cannot see into, such as an extension's or an MCP server's."""

    read_only: bool = False


Access = Reads | Writes | Runs | Opaque


class ToolContext(Struct, kw_only=True):
    """What one call may use. The safety layer supplies `spawn`, `may_read` and `mask`."""

    cwd: Path
    call_id: str = ""
    interrupt: Interrupt = field(default_factory=Interrupt)
    update: Callable[[ToolResult], None] = lambda partial: None  # each replaces the one before
    max_bytes: int = MAX_OUTPUT_BYTES  # of result text; lower for small windows
    spawn: Spawn = subprocess.Popen  # takes Popen's arguments
    may_read: Callable[[Path], bool] = lambda path: True  # for files that a search comes across
    mask: Callable[[str], str] = lambda text: text  # for what is kept beside the result, such as a log


class Tool(ABC, Generic[Args]):
    name: str
    description: str
    args_type: type[Args]  # gives both the schema and the validation
    read_only = False  # such calls of one reply run side by side
    cancellable = True  # if false, `run` is never cancelled: it finishes, or watches `context.interrupt`

    @abstractmethod
    async def run(self, args: Args, context: ToolContext) -> ToolResult:
        """Do the work. Raise `ToolError` to fail with a message for the model."""

    def access(self, args: Args, cwd: Path) -> Access:
        """What the call would touch, for the permission policy."""
        return Opaque(self.is_read_only(args))

    def is_read_only(self, args: Args) -> bool:
        return self.read_only

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.args_type))

    def parse(self, arguments: Json) -> Args:
        schema = self.spec.parameters
        try:
            return msgspec.convert(repaired(arguments, schema), self.args_type, strict=False)
        except msgspec.ValidationError as error:
            names = ", ".join(schema.get("properties", ())) or "no arguments"
            raise ToolError(
                f"Bad arguments for {self.name}: {error}. It takes {names}. Correct them and call again."
            ) from None

    async def execute(self, args: Args, context: ToolContext) -> ToolResult:
        """`run`, cancelled on an interrupt if the tool allows it."""
        work = self.run(args, context)
        return await (context.interrupt.race(work) if self.cancellable else work)

"""What a tool is: typed arguments, what a call would touch, how it reads to people, and how it runs."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct, field

from pi_core.agent.access import Access, Fetches, Opaque
from pi_core.agent.description import CallDescription, describe_plainly
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.result import ToolResult
from pi_core.agent.schema import repaired, schema_of
from pi_core.ai.messages import Json, Record, ToolSpec

MAX_OUTPUT_BYTES = 50 * 1024
Args = TypeVar("Args")
Spawn = Callable[..., "subprocess.Popen[bytes]"]
EarlyCheck = Callable[[Path], str | None]  # takes the file that a call names; says why the call would fail


class ToolError(Exception):
    """A failure whose text tells the model what to do next."""


class Arguments(Record, forbid_unknown_fields=True):
    """A base for a tool's arguments. An unknown one is an error, since ignoring it may do the wrong thing."""


async def _allow(fetch: Fetches) -> None:
    pass


class ToolContext(Struct, kw_only=True):
    """What one call may use. The safety layer supplies `spawn`, `may_read`, `mask` and `authorize`."""

    cwd: Path
    call_id: str = ""
    reply: object = None  # the same for calls that the model wrote before it saw any of their results
    interrupt: Interrupt = field(default_factory=Interrupt)
    update: Callable[[ToolResult], None] = lambda partial: None  # each replaces the one before
    max_bytes: int = MAX_OUTPUT_BYTES  # of result text; lower for small windows
    spawn: Spawn = subprocess.Popen  # takes Popen's arguments, and starts the process in the sandbox
    may_read: Callable[[Path], bool] = lambda path: True  # for files that a search comes across
    mask: Callable[[str], str] = lambda text: text  # for what is kept beside the result, such as a log
    authorize: Callable[[Fetches], Awaitable[None]] = _allow  # for a redirect; a refusal ends the call
    has_read: Callable[[Path], bool] = lambda path: False  # whether the model has seen the file
    is_confined: bool = False  # whether `spawn` uses the sandbox


class Tool(ABC, Generic[Args]):
    name: str
    description: str
    args_type: type[Args]  # gives both the schema and the validation
    available = True  # if false, as when a program that it needs is missing, the model is not offered it
    read_only = False  # such calls of one reply run side by side
    cancellable = True  # if false, `run` is never cancelled: it finishes, or watches `context.interrupt`

    @abstractmethod
    async def run(self, args: Args, context: ToolContext) -> ToolResult:
        """Do the work. Raise `ToolError` to fail with a message for the model."""

    def access(self, args: Args, cwd: Path) -> Access:
        """What the call would touch, for the permission policy and the sandbox."""
        return Opaque(self.is_read_only(args))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        """The arguments are the model's own: they may be unfinished, or wrong."""
        return describe_plainly(self.name, arguments)

    def early_checks(self, arguments: Json) -> list[EarlyCheck]:
        """What can be tested while the rest of a call streams. The list grows, and each check runs once."""
        return []

    async def close(self) -> None:
        """Release what the tool holds, as its session ends."""

    def is_read_only(self, args: Args) -> bool:
        return self.read_only

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.args_type))

    def normalize(self, arguments: Json) -> Json:
        """The arguments under the schema's names. Hooks see these. Doing it twice changes nothing more."""
        return arguments

    def parse(self, arguments: Json) -> Args:
        schema, arguments = self.spec.parameters, self.normalize(arguments)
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

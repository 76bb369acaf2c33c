"""Makes a tool of an annotated function."""

import asyncio
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, get_type_hints

import msgspec

from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Tool, ToolContext
from pi_core.ai.tool_names import is_portable

# Inside a tool's thread: the loop that the session runs on.
TOOL_THREAD_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


class FunctionTool(Tool[Any]):
    """The name, docstring and parameter types of `function` are what the model sees.

    It returns text, a `ToolResult`, or data to send as JSON. A parameter of type `ToolContext` gets the
    call's context. A plain function runs in a thread, to its end; an async one is cancelled on abort.
    """

    def __init__(self, function: Callable[..., object], *, read_only: bool = False) -> None:
        self.name = function.__name__
        if not is_portable(self.name):
            raise TypeError(f"{self.name!r} cannot name a tool: use up to 64 ASCII letters, digits and _")
        self.description = inspect.getdoc(function) or self.name
        self.read_only = read_only
        self.cancellable = inspect.iscoroutinefunction(function)
        self._function = function
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        if untyped := [name for name in parameters if name not in hints]:
            raise TypeError(f"the tool {self.name} needs a type annotation on: {', '.join(untyped)}")
        self._context_names = [name for name in parameters if hints[name] is ToolContext]
        fields = [
            (name, hints[name], msgspec.NODEFAULT if given.default is given.empty else given.default)
            for name, given in parameters.items()
            if name not in self._context_names
        ]
        self.args_type = msgspec.defstruct(self.name, fields, kw_only=True)
        _ = self.spec  # a type that has no schema fails now, not in the middle of a run

    async def run(self, args: Any, context: ToolContext) -> ToolResult:
        arguments = msgspec.structs.asdict(args) | dict.fromkeys(self._context_names, context)
        try:
            if inspect.iscoroutinefunction(self._function):
                value = await self._function(**arguments)
            else:
                value = await asyncio.to_thread(self._call_in_thread, asyncio.get_running_loop(), arguments)
        except SystemExit as error:
            raise RuntimeError(f"the tool called sys.exit({error.code!r})") from None
        if isinstance(value, ToolResult):
            return value
        return ToolResult.of(
            value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()
        )

    def _call_in_thread(self, loop: asyncio.AbstractEventLoop, arguments: dict[str, Any]) -> object:
        TOOL_THREAD_LOOP.set(loop)

        def update(partial: ToolResult) -> None:
            loop.call_soon_threadsafe(context.update, partial)

        for name in self._context_names:
            context = arguments[name]
            arguments[name] = msgspec.structs.replace(context, update=update)
        return self._function(**arguments)

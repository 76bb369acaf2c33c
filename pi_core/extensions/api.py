"""What an extension's `setup(pi)` is given."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, to_builtins

from pi_core.agent.events import Event
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Tool
from pi_core.ai.endpoint import Headers
from pi_core.ai.messages import Json, ToolCall
from pi_core.ai.model import Model
from pi_core.extensions.function_tool import TOOL_THREAD_LOOP, FunctionTool
from pi_core.extensions.hooks import Hook, Hooks, MaybeAwaitable

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Callable[..., object])


class Host(Struct):
    """The session's side of the API."""

    cwd: Path
    notify: Callable[[str], None]
    store: Callable[[str, object], None]
    stored: Callable[[str], list[Any]]


class Extension:
    """The methods that take a function also work as decorators."""

    def __init__(self, source: str, host: Host) -> None:
        self.cwd = host.cwd
        self.tools: list[Tool[Any]] = []
        self.commands: dict[str, Hook[str | None]] = {}
        self.models: list[Model] = []
        self.hooks = Hooks(host.notify)
        self._source = source
        self._host = host

    def tool(self, function: F) -> F:
        """Offer an annotated function to the model. See `FunctionTool`."""
        self.tools.append(FunctionTool(function))
        return function

    def read_only_tool(self, function: F) -> F:
        """Offer a function that changes nothing: it needs no approval, and runs beside other reads."""
        self.tools.append(FunctionTool(function, read_only=True))
        return function

    def add_tool(self, tool: Tool[Any]) -> None:
        """Offer an instance of a `Tool` subclass. It is closed on a reload, and when the session ends."""
        if not isinstance(tool, Tool):
            raise TypeError("pi.add_tool takes an instance of a pi_core.Tool")
        _ = tool.spec  # a type that has no schema fails now, not in the middle of a run
        self.tools.append(tool)

    def command(self, function: Callable[[str], MaybeAwaitable[str | None]]) -> None:
        """Add `/name`. The function gets the rest of the line; text that it returns is sent as the prompt."""
        self.commands[function.__name__.replace("_", "-")] = Hook(self._source, function)

    def model(self, model: Model) -> None:
        """Add a model. One with an `adapter` is a whole new provider."""
        if not isinstance(model, Model):
            raise TypeError("pi.model takes a pi_core.Model")
        self.models.append(model)

    def on(self, kind: type[E]) -> Callable[[Callable[[E], None]], None]:
        """`@pi.on(MessageEnd)` subscribes a plain function to one kind of event."""
        return lambda function: self.hooks.listeners.append((kind, self._plain(function)))

    def before_tool(self, function: Callable[[ToolCall], MaybeAwaitable[Json | None]]) -> None:
        """Return new arguments to rewrite a call, or raise `ToolError` to block it."""
        self.hooks.before.append(Hook(self._source, function))

    def after_tool(
        self, function: Callable[[ToolCall, ToolResult], MaybeAwaitable[ToolResult | None]]
    ) -> None:
        """Change the result, or return another."""
        self.hooks.after.append(Hook(self._source, function))

    def transform_headers(self, function: Callable[[Headers], Headers]) -> None:
        self.hooks.headers.append(self._plain(function))

    def on_payload(self, function: Callable[[Json], Json | None]) -> None:
        """See each request's body, and return another to replace it."""
        self.hooks.payload.append(self._plain(function))

    def on_response(self, function: Callable[[int, Headers], None]) -> None:
        self.hooks.response.append(self._plain(function))

    def notify(self, text: str) -> None:
        """Show the user a line."""
        self._on_loop(self._host.notify, str(text))

    def store(self, kind: str, data: object) -> None:
        """Keep JSON data in the session. The model does not see it."""
        self._on_loop(self._host.store, str(kind), to_builtins(data, str_keys=True, enc_hook=str))

    def stored(self, kind: str) -> list[Any]:
        """What was stored under `kind` on the current branch, oldest first."""
        return self._host.stored(kind)

    def _plain(self, function: Callable[..., Any]) -> Hook[Any]:
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{function.__name__} must be a plain function, not async")
        return Hook(self._source, function)

    def _on_loop(self, function: Callable[..., None], *args: object) -> None:
        """A tool that is a plain function calls from a thread."""
        if loop := TOOL_THREAD_LOOP.get():
            loop.call_soon_threadsafe(function, *args)
        else:
            function(*args)

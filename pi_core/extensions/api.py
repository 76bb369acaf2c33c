"""What an extension's `setup(pi)` is given."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, cast

from msgspec import Struct, to_builtins

from pi_core.agent.event_bus import EventBus
from pi_core.agent.events import Event
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Tool
from pi_core.ai.endpoint import Headers
from pi_core.ai.messages import AssistantMessage, Json, Message, ToolCall
from pi_core.ai.model import Model
from pi_core.dialogs import NO, YES, Dialogs, Inquiry
from pi_core.events import DraftProposed, EntryAppended, Notice, StatusChanged
from pi_core.extensions.function_tool import TOOL_THREAD_LOOP, FunctionTool
from pi_core.extensions.hooks import Hook, Hooks, MaybeAwaitable, Reason

E = TypeVar("E", bound=Event)
F = TypeVar("F", bound=Callable[..., object])


S = TypeVar("S")  # the class of the session, which lies above this module
Flags = Mapping[str, str | bool]
_RESERVED_KEYS = ("ctrl+c", "ctrl+d", "ctrl+z", "enter", "escape", "backspace", "space", "tab")


class Host(Struct):
    """The session's side of the API."""

    cwd: Path
    session: Any
    bus: EventBus
    dialogs: Dialogs
    flags: Flags
    store: Callable[[str, object], object]
    stored: Callable[[str], list[Any]]


class Flag(Struct, frozen=True):
    """An option that an extension adds to the command line."""

    name: str
    description: str
    takes_value: bool


class ExtensionApi(Generic[S]):
    """The methods that take a function also work as decorators."""

    def __init__(self, source: str, name: str, host: Host) -> None:
        self.cwd = host.cwd
        self.tools: list[Tool[Any]] = []
        self.commands: dict[str, Hook[str | None]] = {}
        self.keys: dict[str, Hook[str | None]] = {}
        self.flags: list[Flag] = []
        self.models: list[Model] = []
        self.sections: dict[str, str] = {}
        self.statuses: dict[str, str] = {}
        self.hooks = Hooks(host.bus.emit)
        self.is_loaded = False
        self._source = source
        self.name = name
        self._host = host

    @property
    def session(self) -> S:
        """To send messages, choose the model and the tools, compact, and all else that a program can do."""
        if not self.is_loaded:
            raise RuntimeError("pi.session is not there yet in setup(pi); use it in pi.on_start")
        return cast(S, self._host.session)

    # What it adds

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

    def key(self, key: str) -> Callable[[Callable[[], MaybeAwaitable[str | None]]], None]:
        """`@pi.key("alt+r")` binds a key in the chat. Text that the function returns is the prompt."""
        *modifiers, last = key.lower().split("+")
        name = "+".join([*sorted(modifiers), last])
        if name in _RESERVED_KEYS or len(name) <= 1:
            raise ValueError(f"the chat needs the key {key!r} itself")
        return lambda function: self.keys.update({name: Hook(self._source, function)})

    def flag(self, name: str, description: str = "", default: str | bool = False) -> Any:
        """Add an option to the command line, and return its value. It takes a text if `default` is one."""
        if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
            raise ValueError(f"{name!r} cannot name a flag: use lower-case letters, digits and dashes")
        self.flags.append(Flag(name, description, isinstance(default, str)))
        return self._host.flags.get(name, default)

    def instructions(self, text: str, section: str | None = None) -> None:
        """Set this extension's part of the system prompt, or replace a section such as `preamble`."""
        self.sections[section or f"extension:{self.name}"] = str(text)

    # Hooks

    def on_start(self, function: Callable[[Reason], MaybeAwaitable[None]]) -> None:
        """When a session begins, before its first prompt."""
        self.hooks.start.append(Hook(self._source, function))

    def on_end(self, function: Callable[[Reason], MaybeAwaitable[None]]) -> None:
        self.hooks.end.append(Hook(self._source, function))

    def on_input(self, function: Callable[[str], MaybeAwaitable[str | None]]) -> None:
        """See what the user typed. Return other text to send, or an empty one to send nothing."""
        self.hooks.input.append(Hook(self._source, function))

    def before_run(self, function: Callable[[str], MaybeAwaitable[str | None]]) -> None:
        """See a run's prompt. Text that it returns goes to the model with that."""
        self.hooks.run.append(Hook(self._source, function))

    def on_context(self, function: Callable[[list[Message]], MaybeAwaitable[list[Message] | None]]) -> None:
        """Change the messages of each request, or return others. The session keeps its own."""
        self.hooks.context.append(Hook(self._source, function))

    def before_settle(self, function: Callable[[AssistantMessage], MaybeAwaitable[str | None]]) -> None:
        """See the final answer. Text that it returns sends the model back to work."""
        self.hooks.settle.append(Hook(self._source, function))

    def before_compact(self, function: Callable[[list[Message], str], MaybeAwaitable[str | None]]) -> None:
        """See what is to be summarised, and the focus. Return a summary, or raise `ToolError` to keep all."""
        self.hooks.compact.append(Hook(self._source, function))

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

    # The user

    @property
    def can_ask(self) -> bool:
        """Whether someone is there. If not, each dialog at once gives `None`, or a no."""
        return self._host.dialogs.show is not None

    async def select(self, title: str, options: Sequence[str], timeout: float | None = None) -> str | None:
        if isinstance(options, str) or not options:
            raise ValueError("pi.select needs a list of options")
        return await self._host.dialogs.ask(Inquiry("select", title, "", list(map(str, options)), timeout))

    async def confirm(self, title: str, message: str = "", timeout: float | None = None) -> bool:
        return await self._host.dialogs.ask(Inquiry("confirm", title, message, (YES, NO), timeout)) == YES

    async def input(self, title: str, placeholder: str = "", timeout: float | None = None) -> str | None:
        return await self._host.dialogs.ask(Inquiry("input", title, placeholder, (), timeout))

    async def edit(self, title: str, text: str = "") -> str | None:
        return await self._host.dialogs.ask(Inquiry("editor", title, text))

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        """Show the user a line."""
        self._on_loop(self._host.bus.emit, Notice(str(text), level=level))

    def status(self, text: str | None, key: str | None = None) -> None:
        """Keep text in view, in one line or several, until it is set again. `None` clears it."""
        self._on_loop(self._set_status, key or self.name, str(text or ""))

    def draft(self, text: str) -> None:
        """Put text into the user's editor."""
        self._on_loop(self._host.bus.emit, DraftProposed(str(text)))

    def _set_status(self, key: str, text: str) -> None:
        if text != self.statuses.get(key, ""):
            self.statuses[key] = text
            self._host.bus.emit(StatusChanged(key, text))

    # The log

    def store(self, kind: str, data: object) -> None:
        """Keep JSON data in the session. The model does not see it."""
        plain = to_builtins(data, str_keys=True, enc_hook=str)
        self._on_loop(lambda: self._host.bus.emit(EntryAppended(self._host.store(str(kind), plain))))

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

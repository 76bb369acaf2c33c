"""Calls the hooks that extensions registered, and names the extension when one fails."""

import inspect
from collections.abc import Awaitable, Callable
from copy import deepcopy
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from msgspec import Struct, field, structs

from pi_core.agent.events import Emit, Event
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolError
from pi_core.ai.endpoint import Headers
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage, Json, Message, ToolCall
from pi_core.ai.options import Context, Options
from pi_core.ai.unicode import scrub
from pi_core.events import ExtensionFailed

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]  # hooks may be plain or async


Reason = Literal["startup", "new", "resume", "fork", "reload", "quit"]


class HookFailed(Exception):
    def __init__(self, source: str, function: str, error: BaseException) -> None:
        text = f"The extension {source} failed: {type(error).__name__}: {error}"
        super().__init__(text)
        self.event = ExtensionFailed(text, extension_path=source, event=function)


class Hook(Struct, Generic[T]):
    source: str  # the extension's file or package
    function: Callable[..., MaybeAwaitable[T]]

    async def call(self, interrupt: Interrupt, *args: object) -> T:
        try:
            value = self.function(*args)
            return await interrupt.race(value) if inspect.isawaitable(value) else value
        except (Interrupted, ToolError):
            raise
        except (Exception, SystemExit) as error:
            raise self.failure(error) from error

    def checked(self, value: T, kind: type) -> T:
        """For a hook that may be a guard: its `False` must not pass for a result."""
        if value is None or isinstance(value, kind):
            return value
        raise self.failure(TypeError(f"it must return {kind.__name__} or None, not {type(value).__name__}"))

    def call_now(self, *args: object) -> Any:
        try:
            return self.function(*args)
        except (Exception, SystemExit) as error:
            raise self.failure(error) from error

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").strip().partition("\n")[0]

    def failure(self, error: BaseException) -> HookFailed:
        return HookFailed(self.source, getattr(self.function, "__name__", ""), error)


class Hooks(Struct):
    emit: Emit
    listeners: list[tuple[type[Event], Hook[None]]] = field(default_factory=list)
    start: list[Hook[None]] = field(default_factory=list)
    end: list[Hook[None]] = field(default_factory=list)
    input: list[Hook[str | None]] = field(default_factory=list)
    run: list[Hook[str | None]] = field(default_factory=list)
    context: list[Hook[list[Message] | None]] = field(default_factory=list)
    settle: list[Hook[str | None]] = field(default_factory=list)
    compact: list[Hook[str | None]] = field(default_factory=list)
    before: list[Hook[Json | None]] = field(default_factory=list)
    after: list[Hook[ToolResult | None]] = field(default_factory=list)
    headers: list[Hook[Headers]] = field(default_factory=list)
    payload: list[Hook[Json | None]] = field(default_factory=list)
    response: list[Hook[None]] = field(default_factory=list)

    def extend(self, other: "Hooks") -> None:
        for own, more in zip(structs.astuple(self), structs.astuple(other), strict=True):
            if isinstance(own, list):
                own += more

    async def attempt(self, hook: Hook[T], interrupt: Interrupt, *args: object) -> T | None:
        """For a hook whose failure is only reported."""
        try:
            return await hook.call(interrupt, *args)
        except ToolError as error:
            self.emit(hook.failure(error).event)
        except HookFailed as failure:
            self.emit(failure.event)
        return None

    async def on_input(self, text: str, interrupt: Interrupt) -> str | None:
        """`None` if a hook has dealt with it. One that fails holds it back, since it may be a filter."""
        for hook in self.input:
            changed = hook.checked(await hook.call(interrupt, text), str)
            if changed == "":
                return None
            text = text if changed is None else changed
        return text

    async def before_run(self, prompt: str, interrupt: Interrupt) -> list[str]:
        return [
            scrub(str(note)) for hook in self.run if (note := await self.attempt(hook, interrupt, prompt))
        ]

    async def on_context(self, context: Context, interrupt: Interrupt) -> Context:
        """What one request is to hold. The log's messages stay as they are. Raises `HookFailed`."""
        if not self.context:
            return context
        messages = deepcopy(context.messages)
        for hook in self.context:
            try:
                changed = await hook.call(interrupt, messages)
                messages = messages if changed is None else changed
                if not (isinstance(messages, list) and all(isinstance(each, Message) for each in messages)):
                    raise TypeError("on_context must return a list of messages")
            except (TypeError, ToolError) as error:
                raise hook.failure(error) from None
        return Context(messages)

    async def before_settle(self, answer: AssistantMessage, interrupt: Interrupt) -> str | None:
        for hook in self.settle:
            if objection := await self.attempt(hook, interrupt, deepcopy(answer)):
                return scrub(str(objection))
        return None

    async def before_compact(self, messages: list[Message], focus: str, interrupt: Interrupt) -> str | None:
        """A hook's own summary. Its `ToolError`, which calls the compaction off, is passed on."""
        for hook in self.compact:
            try:
                if summary := await hook.call(interrupt, deepcopy(messages), focus):
                    return str(summary)
            except HookFailed as failure:
                self.emit(failure.event)
        return None

    def deliver(self, event: Event) -> None:
        for kind, hook in list(self.listeners):
            if isinstance(event, kind):
                try:
                    hook.call_now(event)
                except HookFailed as failure:
                    self.listeners = [pair for pair in self.listeners if pair[1] is not hook]
                    failure.event.text += ". That listener is off until the next reload."
                    self.emit(failure.event)

    async def before_tool(self, call: ToolCall, interrupt: Interrupt) -> ToolCall:
        """The call as the hooks want it. A hook that fails blocks it, since it may be a guard."""
        for hook in self.before:
            copy = deepcopy(call)  # the logged call must not change
            try:
                arguments = hook.checked(await hook.call(interrupt, copy), dict)
            except HookFailed as failure:
                self.emit(failure.event)
                raise ToolError(f"Not run. {failure}") from None
            call = copy if arguments is None else structs.replace(copy, arguments=arguments)
        return call

    async def after_tool(self, call: ToolCall, result: ToolResult, interrupt: Interrupt) -> ToolResult | None:
        """The result as the hooks left it, or `None` if there are none. The real one survives a fault."""
        for hook in self.after:
            try:
                draft = ToolResult(list(result.content), result.details, result.is_error)
                changed = await hook.call(interrupt, deepcopy(call), draft)
                changed = changed if isinstance(changed, ToolResult) else draft
                result = ToolResult(changed.content, changed.details, changed.is_error, result.usage)
            except (TypeError, ToolError) as error:
                self.emit(hook.failure(error).event)
            except Interrupted:
                break
            except HookFailed as failure:
                self.emit(failure.event)
        return result if self.after else None

    def add_to(self, options: Options) -> Options:
        if self.headers:
            options.transform_headers = lambda headers: _pipe(self.headers, headers)
        if self.payload:
            options.on_payload = lambda body: _pipe(self.payload, body)
        if self.response:
            options.on_response = self._see_response
        return options

    def _see_response(self, status: int, headers: Headers) -> None:
        for hook in self.response:
            _in_request(hook, status, headers)


def _in_request(hook: Hook[Any], *args: object) -> Any:
    try:
        return hook.call_now(*args)
    except HookFailed as failure:
        raise ProviderError(str(failure), "invalid") from failure


def _pipe(hooks: list[Hook[Any]], value: T) -> T:
    for hook in hooks:
        value = _in_request(hook, value) or value
    return value

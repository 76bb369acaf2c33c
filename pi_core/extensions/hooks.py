"""Calls the hooks that extensions registered, and names the extension when one fails."""

import inspect
from collections.abc import Awaitable, Callable
from copy import deepcopy
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct, structs

from pi_core.agent.events import Event
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolError
from pi_core.ai.endpoint import Headers
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json, ToolCall
from pi_core.ai.options import Options

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]  # hooks may be plain or async


class HookFailed(Exception):
    pass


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

    def call_now(self, *args: object) -> Any:
        try:
            return self.function(*args)
        except (Exception, SystemExit) as error:
            raise self.failure(error) from error

    def failure(self, error: BaseException) -> HookFailed:
        return HookFailed(f"The extension {self.source} failed: {type(error).__name__}: {error}")


class Hooks:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self.listeners: list[tuple[type[Event], Hook[None]]] = []
        self.before: list[Hook[Json | None]] = []
        self.after: list[Hook[ToolResult | None]] = []
        self.headers: list[Hook[Headers]] = []
        self.payload: list[Hook[Json | None]] = []
        self.response: list[Hook[None]] = []
        self._notify = notify

    def extend(self, other: "Hooks") -> None:
        self.listeners += other.listeners
        self.before += other.before
        self.after += other.after
        self.headers += other.headers
        self.payload += other.payload
        self.response += other.response

    def deliver(self, event: Event) -> None:
        for kind, hook in list(self.listeners):
            if isinstance(event, kind):
                try:
                    hook.call_now(event)
                except HookFailed as failure:
                    self.listeners = [pair for pair in self.listeners if pair[1] is not hook]
                    self._notify(f"{failure}. That listener is off until the next reload.")

    async def before_tool(self, call: ToolCall, interrupt: Interrupt) -> ToolCall:
        """The call as the hooks want it. A hook that fails blocks it, since it may be a guard."""
        for hook in self.before:
            copy = deepcopy(call)  # the logged call must not change
            try:
                arguments = await hook.call(interrupt, copy)
            except HookFailed as failure:
                self._notify(str(failure))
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
            except TypeError as error:
                self._notify(str(hook.failure(error)))
            except Interrupted:
                break
            except (HookFailed, ToolError) as failure:
                self._notify(str(failure))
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

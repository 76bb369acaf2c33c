"""Builds one assistant message, and its events, from what an adapter reads off the wire."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field, structs

from pi_core.ai.arguments import is_worth_parsing, parse_complete, parse_partial
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockDelta, BlockEnd, BlockStart, Done, Failed, Start, StreamEvent
from pi_core.ai.messages import AssistantMessage, Block, Text, Thinking, ToolCall, Usage
from pi_core.ai.offered_tools import OfferedTools, fit_arguments
from pi_core.ai.price import Price
from pi_core.ai.unicode import scrub

MERGE_SECONDS = 0.05
ENDED_EARLY = "The stream ended before the reply was complete."
_SIGNATURES = ("text_signature", "thinking_signature", "thought_signature")
_EVENT_TYPES: dict[type[Block], tuple[Any, Any, Any]] = {
    Text: ("text_start", "text_delta", "text_end"),
    Thinking: ("thinking_start", "thinking_delta", "thinking_end"),
    ToolCall: ("toolcall_start", "toolcall_delta", "toolcall_end"),
}


class _OpenBlock(Struct):
    block: Block
    text: str = ""  # what has gone out in deltas
    held: list[str] = field(default_factory=list)
    parsed_size: int = 0


class Reply:
    """An adapter calls `start`; `open`, `add` and `close` for each block; then `finish`.

    It sets usage and signatures on `message` itself, and raises `ProviderError` to fail.
    """

    def __init__(
        self, message: AssistantMessage, price: Price | None, emit: Callable[[StreamEvent], None]
    ) -> None:
        self.message = message
        self.broken_calls: dict[int, str] = {}  # by content index: why the arguments are unusable
        self.started = False
        self.tools = OfferedTools()
        self._price = price
        self._emit = emit
        self._open: dict[int, _OpenBlock] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._reason: Literal["stop", "length", "toolUse"] | None = None

    @property
    def finished(self) -> bool:
        return self._reason is not None

    @property
    def reason(self) -> str | None:
        return self._reason

    def start(self) -> None:
        if not self.started:
            self.started = True
            self._emit(Start(structs.replace(self.message, content=[], usage=Usage())))

    def open(self, block: Block) -> int:
        """Begin an empty block and return its content index."""
        self.start()
        self._flush()
        _mend_strings(block)
        if isinstance(block, ToolCall):
            block.name = self.tools.exact_name(block.name)
        index = len(self.message.content)
        self.message.content.append(block)
        self._open[index] = _OpenBlock(block)
        self._emit(BlockStart(_EVENT_TYPES[type(block)][0], index, self.message))
        return index

    def add(self, index: int, delta: str) -> None:
        if delta:
            if not isinstance(delta, str):  # held, it would fail in the timer, where nobody hears of it
                raise TypeError(f"a delta is {type(delta).__name__}, not text")
            self._open[index].held.append(delta)
            if self._timer is None:
                self._tick()

    def close(self, index: int, whole: str | None = None) -> None:
        """End a block. `whole` is the provider's last word on its content, and wins over the deltas."""
        self._flush()
        state = self._open.pop(index)
        text = state.text + scrub("".join(state.held)) if whole is None else scrub(whole)
        if len(text) > len(state.text) and text.startswith(state.text):
            self._emit_delta(index, text[len(state.text) :])
        if isinstance(state.block, ToolCall):
            self._settle_call(index, state.block, text)
        else:
            _set_text(state.block, text)
        _mend_strings(state.block)
        self._emit(BlockEnd(_EVENT_TYPES[type(state.block)][2], index, self.message))

    def finish(self, reason: Literal["stop", "length", "toolUse"]) -> None:
        """Note that the provider ended the reply. Whether it calls tools is read from its blocks."""
        self.start()
        for index in list(self._open):
            self.close(index)
        self._reason = "length" if reason == "length" else "toolUse" if self.message.calls else "stop"

    def end(self, error: ProviderError | None = None, *, aborted: bool = False) -> ProviderError | None:
        """Send the last event, and return the error that it carries. The stream calls this."""
        self._flush()
        if self._timer:
            self._timer.cancel()
        for record in (self.message, *self.message.content):
            _mend_strings(record)
        message, usage = self.message, self.message.usage
        usage.total_tokens = usage.prompt_tokens + usage.output
        if self._price and not usage.cost.total:
            usage.cost = self._price.of(usage, message.timestamp)
        if aborted:
            message.stop_reason = "aborted"
            self._emit(Failed("aborted", message, None))
        elif self._reason and not error:
            message.stop_reason = self._reason
            self._emit(Done(self._reason, message))
        else:
            error = error or ProviderError(ENDED_EARLY, "transient")
            message.stop_reason, message.error_message = "error", scrub(str(error))
            self._emit(Failed("error", message, error))
        return error

    def _tick(self) -> None:
        sent = self._flush()
        self._timer = asyncio.get_running_loop().call_later(MERGE_SECONDS, self._tick) if sent else None

    def _flush(self) -> bool:
        sent = False
        for index, state in self._open.items():
            delta = "".join(state.held)
            state.held.clear()
            if "\ud800" <= delta[-1:] <= "\udbff":  # its other half may be in the next delta
                state.held.append(delta[-1])
                delta = delta[:-1]
            if not delta:
                continue
            delta = scrub(delta)
            state.text += delta
            if not isinstance(state.block, ToolCall):
                _set_text(state.block, state.text)
            elif is_worth_parsing(len(state.text), state.parsed_size):
                state.block.arguments = parse_partial(state.text)
                state.parsed_size = len(state.text)
            self._emit_delta(index, delta)
            sent = True
        return sent

    def _emit_delta(self, index: int, delta: str) -> None:
        self._emit(BlockDelta(_EVENT_TYPES[type(self.message.content[index])][1], index, self.message, delta))

    def _settle_call(self, index: int, call: ToolCall, text: str) -> None:
        spec = self.tools.find(str(call.name))
        call.name = spec.name if spec else call.name
        try:
            call.arguments = fit_arguments(parse_complete(text), spec.parameters if spec else {})
        except ValueError as error:
            call.arguments = {}
            self.broken_calls[index] = str(error)


def _set_text(block: Text | Thinking, text: str) -> None:
    if isinstance(block, Text):
        block.text = text
    else:
        block.thinking = text


def _mend_strings(record: Struct) -> None:
    """Ids, names and signatures come off the wire too, and anything but text would spoil the session."""
    for name in ("id", "name", "namespace", "response_id", "raw_stop_reason", *_SIGNATURES):
        if (value := getattr(record, name, None)) is not None:
            setattr(record, name, scrub(str(value)))

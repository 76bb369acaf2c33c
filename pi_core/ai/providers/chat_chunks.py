"""Reads the chunks of a Chat Completions stream, in the dialects of the many hosts that send them."""

import json
import math
import re
from collections.abc import AsyncIterator
from typing import Any

from msgspec import Struct

from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Cost, Json, Text, Thinking, ToolCall
from pi_core.ai.model import Model
from pi_core.ai.providers.framing import END_MARKER
from pi_core.ai.providers.openai_client import usage_of
from pi_core.ai.providers.wire import (
    StreamError,
    end_without_reason,
    may_leave_markup,
    new_call_id,
    stopped_early,
)
from pi_core.ai.reply import Reply
from pi_core.ai.thinking_tags import ThinkingSplitter
from pi_core.ai.unicode import decode_json

# A thinking block's signature is the field or tag that it came in, or OpenRouter's details as JSON.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
THINKING_CHUNKS = "thinking"  # Mistral's come inside `content`
_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields", "thought_signature", "thoughtSignature")
_STOPPED = r"stop(_sequence|ped)?|end(_turn)?|eos(_token)?|(tool|function)_(calls?|use)|completed?|finished"
_CUT_OFF = r"(model_)?length|max_(output_)?tokens|model_context_window_exceeded"
_BLOCKED = r"filter|safety|refusal|sensitive|recitation|prohibited|blocklist|spii|guardrail|moderation"


async def read(events: AsyncIterator[Any], reply: Reply, model: Model) -> None:
    blocks, message = _Blocks(reply, model), reply.message
    splitter, native_reason, has_ended = blocks.splitter, "", False
    async for chunk in events:
        choice: Json = {}
        if choices := chunk.get("choices"):
            choice = choices[0]
            if delta := choice.get("delta"):
                if len(delta) == 1 and type(text := delta.get("content")) is str:  # nearly every chunk
                    splitter.add(text)
                else:
                    blocks.take(delta)
            elif not message.content and (whole := choice.get("message")):  # the host did not stream
                blocks.take(whole)
            if reason := choice.get("finish_reason"):
                if choice.get("error"):
                    raise StreamError(choice["error"])
                message.raw_stop_reason = str(reason)
                native_reason = choice.get("native_finish_reason") or native_reason
        elif chunk.get("type") == END_MARKER:
            has_ended = True
            break
        elif chunk.get("object") == "error":  # vLLM and SGLang
            raise StreamError(chunk)
        message.response_id = message.response_id or chunk.get("id")
        if counts := chunk.get("usage") or choice.get("usage"):
            message.usage = usage_of(counts, "prompt", "completion")
            message.usage.cost = Cost(total=_billed(counts))
    splitter.flush()
    _finish(reply, blocks, model, native_reason, has_ended)


def _finish(reply: Reply, blocks: "_Blocks", model: Model, native_reason: str, has_ended: bool) -> None:
    message = reply.message
    reason = (message.raw_stop_reason or "").lower()
    if str(native_reason).upper().startswith("MALFORMED_") and not message.calls:  # OpenRouter says "stop"
        raise stopped_early(native_reason, passing=True)
    if reason == "tool_calls" and not message.content:
        raise stopped_early(reason, passing=True, detail="but no call came")
    if re.fullmatch(_CUT_OFF, reason):
        blocks.keep_details()
        reply.finish("length")
    elif re.fullmatch(_STOPPED, reason) or (not reason and end_without_reason(model, has_ended)):
        if not message.calls:
            blocks.splitter.end_without_calls()
        blocks.keep_details()
        reply.finish("stop")
    elif reason == "context_length_exceeded":
        raise ProviderError(f"The provider stopped the reply: {reason}", "overflow")
    elif reason:
        raise stopped_early(reason, passing=not re.search(_BLOCKED, reason))


def _billed(counts: Json) -> float:
    """OpenRouter's bill, or 0 if there is none. With the user's own key, `cost` is only its fee."""
    amounts = [counts.get("cost")]
    if counts.get("is_byok"):
        details = counts.get("cost_details") or {}
        whole = details.get("upstream_inference_cost")
        parts = [details.get(f"upstream_inference_{part}_cost") for part in ("prompt", "completions")]
        amounts += parts if whole is None else [whole]
    valid = [amount for amount in amounts if isinstance(amount, int | float) and 0 <= amount < math.inf]
    return float(sum(valid)) if len(valid) == len(amounts) else 0


def _signature_in(part: Json) -> str | None:
    """The fields in which a gateway put Gemini's thought signature, as JSON: they go back as they came."""
    fields = {name: part[name] for name in _SIGNATURE_FIELDS if part.get(name)}
    return json.dumps(fields) if fields else None


class _OpenCall(Struct):
    index: int
    call: ToolCall
    pieces: list[str]  # of its arguments

    def is_followed_by(self, name: str, arguments: str) -> bool:
        """Whether these begin another call. Google's gateway gives all of a reply's one index and no id."""
        if not arguments.startswith("{"):
            return False
        so_far = "".join(self.pieces).strip()
        if name == self.call.name and so_far in ("", "{}", arguments):
            return False
        try:
            decode_json(so_far or "{}")
        except ValueError:
            return False
        return True


class _Blocks:
    """Finds the blocks in a stream that does not mark them. Calls stay open, since they may interleave."""

    def __init__(self, reply: Reply, model: Model) -> None:
        self.splitter = ThinkingSplitter(self._write, self._take_back, may_leave_markup(model))
        self._reply = reply
        self._index: int | None = None  # of the open text or thinking block
        self._field: str | None = None  # that the open block's thinking comes in; `None` for text
        self._calls: dict[int | str | None, _OpenCall] = {}
        self._details: list[Json] = []

    def take(self, delta: Json) -> None:
        for name in REASONING_FIELDS:
            if thought := delta.get(name):
                self.splitter.may_be_thinking = False
                self._write(name, thought)
                break
        if isinstance(content := delta.get("content") or delta.get("refusal"), str):
            self.splitter.add(content)
        else:
            for part in content or ():
                self._write(None, part.get("text"))
                thought = "".join(inner.get("text", "") for inner in part.get("thinking", ()))
                self._write(THINKING_CHUNKS, thought)
        for call in delta.get("tool_calls") or ():
            self._take_call(call)
        if function := delta.get("function_call"):  # the API's older form
            self._take_call({"index": 0, "function": function})
        for detail in delta.get("reasoning_details") or ():
            self._take_detail(detail)

    def keep_details(self) -> None:
        if not self._details:
            return
        content = self._reply.message.content
        if not any(isinstance(block, Thinking) for block in content):
            self._reply.open(Thinking(""))
        first, *others = [block for block in content if isinstance(block, Thinking)]
        first.thinking_signature = json.dumps(self._details)
        for block in others:
            block.thinking_signature = None

    def _write(self, field: str | None, text: str | None) -> None:
        if not text:
            return
        if field != self._field or self._index is None:
            self._end_prose()
            self._field = field
            self._index = self._reply.open(Thinking("", field) if field else Text(""))
        self._reply.add(self._index, text)

    def _take_back(self) -> None:
        self._end_prose(whole="")

    def _end_prose(self, whole: str | None = None) -> None:
        if self._index is not None:
            self._reply.close(self._index, whole)
            self._index = None

    def _take_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call_id, name, arguments = str(part.get("id") or ""), function.get("name"), function.get("arguments")
        signature = _signature_in(function | part)
        key = part["index"] if part.get("index") is not None else call_id or None
        known = self._calls.get(key)
        if known is None and not name and (part.get("index") is None or not (call_id or arguments)):
            known = self._calls.get(None)  # the latest
            if known is None and not (call_id or arguments):
                return
        text = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        # Some hosts reuse an index, and some change the id in mid-call: only both id and name start a call.
        has_own_id = known and (call_id != known.call.id if call_id else key is None)
        if known is None or (name and known.call.name and (has_own_id or known.is_followed_by(name, text))):
            self.splitter.flush()
            self.splitter.may_be_thinking = False
            self._end_prose()
            is_fresh = call_id and not (known and call_id == known.call.id)
            call = ToolCall(call_id if is_fresh else new_call_id(), name or "", {})
            known = self._calls[key] = self._calls[None] = _OpenCall(self._reply.open(call), call, [])
        known.call.name = known.call.name or name or ""
        known.call.thought_signature = signature or known.call.thought_signature
        self._reply.add(known.index, text)
        known.pieces.append(text)

    def _take_detail(self, detail: Json) -> None:
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index")):
            text = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: text}
        else:
            self._details.append(detail)

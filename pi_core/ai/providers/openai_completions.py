"""Chat Completions, in the dialects of the many hosts that speak it."""

import json
import math
from collections.abc import AsyncIterator, Iterator
from typing import Any

from pi_core.ai.history import Prompt
from pi_core.ai.messages import Block, Content, Cost, Json, Text, Thinking, ToolCall, ToolSpec, text_of
from pi_core.ai.model import Model, Request
from pi_core.ai.providers import openai_client
from pi_core.ai.providers.wire import (
    Body,
    cache_control,
    data_url,
    images_of,
    moved_images,
    new_call_id,
    openai_cache_fields,
    result_text,
    stopped_early,
    stored_json,
    system_role,
)
from pi_core.ai.reply import Reply
from pi_core.ai.unicode import encode_json

HISTORY = "messages"
MAX_BODY_BYTES = 512_000_000
RESULTS_SEEN = "I have the results."
# A thinking block's signature is the field that it came in, or OpenRouter's `reasoning_details` as JSON.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_CHUNKS = "thinking"  # Mistral's come inside `content`
_STOPPED = ("stop", "end", "end_turn", "eos", "eos_token", "stop_sequence", "tool_calls", "function_call")
_CUT_OFF = ("length", "model_length", "max_tokens")
connect = openai_client.connect


def tool(model: Model, spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}


def _message(model: Model, role: str, content: list[Content], cache_mark: bool = False) -> Json:
    takes_marks = model.compat.cache_control_format == "anthropic"
    if not takes_marks and not images_of(content):
        return {"role": role, "content": text_of(content)}
    parts: list[Json] = [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "image_url", "image_url": {"url": data_url(block)}}
        for block in content
    ]
    if takes_marks and cache_mark:
        parts[-1] |= cache_control(model)
    return {"role": role, "content": parts}


def prompt_items(model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]:
    content = moved_images(prompt.results) + prompt.content
    for result in prompt.results:
        is_marked = cache_mark and not content and result is prompt.results[-1]
        item = _message(model, "tool", [Text(result_text(result))], is_marked)
        name = {"name": result.tool_name} if model.compat.requires_tool_result_name else {}
        yield item | {"tool_call_id": result.tool_call_id, **name}
    if content and prompt.results and model.compat.requires_assistant_after_tool_result:
        yield from reply_items(model, [Text(RESULTS_SEEN)])
    if content:
        yield _message(model, "user", content, cache_mark)
    if prompt.instructions:
        yield {"role": system_role(model), "content": prompt.instructions}


def reply_items(model: Model, blocks: list[Block]) -> Iterator[Json]:
    item: Json = {"role": "assistant", "content": text_of(blocks)}
    thoughts: list[Json] = []
    if model.compat.requires_reasoning_content_on_assistant_messages:
        item["reasoning_content"] = ""
    for block in blocks:
        if isinstance(block, ToolCall):
            function = {"name": block.name, "arguments": encode_json(block.arguments).decode()}
            call = {"id": block.id, "type": "function", "function": function}
            item.setdefault("tool_calls", []).append(call)
        elif isinstance(block, Thinking) and block.thinking_signature == _CHUNKS:
            thoughts.append({"type": "text", "text": block.thinking})
        elif isinstance(block, Thinking) and model.compat.supports_reasoning_replay:
            if (name := block.thinking_signature) in _REASONING_FIELDS:
                item[name] = item.get(name, "") + block.thinking
            elif details := stored_json(block.thinking_signature, list):
                item["reasoning_details"] = details
    if thoughts:
        said = [{"type": "text", "text": item["content"]}] if item["content"] else []
        item["content"] = [{"type": "thinking", "thinking": thoughts}, *said]
    yield item


def _thinking(request: Request) -> Json:
    model, (level, word) = request.model, request.thinking
    if not model.thinking_levels:
        return {}
    is_on = level != "off"
    effort = {"reasoning_effort": word} if word and model.compat.supports_reasoning_effort else {}
    match model.compat.thinking_format:
        case "openrouter":
            return {"reasoning": {"effort": word}} if word else {}
        case "deepseek" | "zai" | "ant-ling":
            switch: Json = {"thinking": {"type": "enabled" if is_on else "disabled"}}
        case "together":
            switch = {"reasoning": {"enabled": is_on}}
        case "qwen":
            switch = {"enable_thinking": is_on}
        case "chat-template" | "qwen-chat-template":
            return {"chat_template_kwargs": _template_arguments(model, is_on, word)}
        case _:
            return effort
    return switch | effort if is_on else switch


def _template_arguments(model: Model, is_on: bool, effort: str) -> Json:
    """`chatTemplateKwargs`, with each `{"$var": name}` filled in, or left out if it has no value."""
    variables = {"thinking.enabled": is_on, **({"thinking.effort": effort} if effort else {})}
    arguments = {}
    for name, value in (model.compat.chat_template_kwargs or {"enable_thinking": is_on}).items():
        if not (isinstance(value, dict) and "$var" in value):
            arguments[name] = value
        elif str(value["$var"]) in variables and (is_on or not value.get("omitWhenOff")):
            arguments[name] = variables[value["$var"]]
    return arguments


def frame(request: Request, system: str, tools: list[Json], limit: int) -> Json:
    model, compat = request.model, request.model.compat
    body: Json = {"model": model.id, "stream": True, compat.max_tokens_field: limit, **_thinking(request)}
    if compat.supports_usage_in_streaming:
        body["stream_options"] = {"include_usage": True}
    if compat.open_router_routing:
        body["provider"] = compat.open_router_routing
    if tools:
        body["tools"] = tools
    body |= openai_cache_fields(request, by_default=False) | model.sampling
    return body | {HISTORY: [_message(model, system_role(model), [Text(system)], True)] if system else []}


async def send(client: Any, model: Model, body: Body) -> AsyncIterator[Any]:
    return await openai_client.post(client, "/chat/completions", body)


async def read(events: AsyncIterator[Any], reply: Reply, model: Model) -> None:
    blocks, message = _Blocks(reply), reply.message
    async for chunk in events:
        choice: Json = (chunk.get("choices") or ({},))[0]
        message.response_id = message.response_id or chunk.get("id")
        if delta := choice.get("delta"):
            blocks.take(delta)
        if counts := chunk.get("usage") or choice.get("usage"):
            message.usage = openai_client.usage_of(counts, "prompt", "completion")
            if isinstance(billed := counts.get("cost"), int | float) and 0 < billed < math.inf:
                message.usage.cost = Cost(total=float(billed))
        message.raw_stop_reason = choice.get("finish_reason") or message.raw_stop_reason
    reason = (message.raw_stop_reason or ("" if model.compat.supports_finish_reason else "stop")).lower()
    if reason in _STOPPED + _CUT_OFF:
        blocks.keep_details()
        reply.finish("length" if reason in _CUT_OFF else "stop")
    elif reason:
        raise stopped_early(reason, passing=reason in ("error", "network_error"))


class _Blocks:
    """Finds the blocks in a stream that does not mark them. Calls stay open, since they may interleave."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._field: str | None = None  # that the open text or thinking block comes in
        self._index = 0
        self._calls: dict[int | str | None, tuple[int, ToolCall]] = {}
        self._details: list[Json] = []

    def take(self, delta: Json) -> None:
        for name in _REASONING_FIELDS:
            if delta.get(name):
                self._write(name, delta[name])
                break
        if isinstance(content := delta.get("content") or delta.get("refusal"), str):
            self._write("content", content)
        else:
            for part in content or ():
                self._write("content", part.get("text"))
                self._write(_CHUNKS, "".join(inner.get("text", "") for inner in part.get("thinking", ())))
        for call in delta.get("tool_calls") or ():
            self._take_call(call)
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

    def _write(self, field: str, text: str | None) -> None:
        if not text:
            return
        if field != self._field:
            self._end_prose()
            self._field = field
            self._index = self._reply.open(Text("") if field == "content" else Thinking("", field))
        self._reply.add(self._index, text)

    def _end_prose(self) -> None:
        if self._field:
            self._reply.close(self._index)
            self._field = None

    def _take_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call_id, name, arguments = str(part.get("id") or ""), function.get("name"), function.get("arguments")
        key = part["index"] if part.get("index") is not None else call_id or None
        known = self._calls.get(key)
        if known is None and not name and part.get("index") is None:
            known = self._calls.get(None)  # the latest
        # Some hosts reuse an index, and some change the id in mid-call: only both id and name start a call.
        if known is None or (name and known[1].name and (call_id != known[1].id if call_id else key is None)):
            self._end_prose()
            call = ToolCall(call_id or new_call_id(), name or "", {})
            known = self._calls[key] = self._calls[None] = (self._reply.open(call), call)
        index, call = known
        call.name = call.name or name or ""
        self._reply.add(index, json.dumps(arguments) if isinstance(arguments, dict) else arguments or "")

    def _take_detail(self, detail: Json) -> None:
        last = self._details[-1] if self._details else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index")):
            text = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: text}
        else:
            self._details.append(detail)

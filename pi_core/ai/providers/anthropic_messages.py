"""Anthropic's Messages API."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2
from anthropic import AsyncAnthropic, AsyncStream

from pi_core.ai.history import Prompt
from pi_core.ai.messages import (
    Block,
    Content,
    Json,
    Text,
    Thinking,
    ToolCall,
    ToolResultMessage,
    ToolSpec,
    Usage,
)
from pi_core.ai.model import Model, Request
from pi_core.ai.patches import takes_tool_changes
from pi_core.ai.providers.batches import mend_streams, unbatched
from pi_core.ai.providers.framing import END_MARKER
from pi_core.ai.providers.wire import (
    Body,
    StreamError,
    cache_control,
    end_without_reason,
    moved_images,
    result_text,
    stopped_early,
    token_count,
    without_last_thinking,
)
from pi_core.ai.reply import Reply
from pi_core.ai.unicode import decode_json

HISTORY = "messages"
MAX_BODY_BYTES = 32_000_000
LEAST_BUDGET = 1024
# The API adds hidden text once a tool is deferred or added. With this one, that text is there from the start.
_DEFERRED_TOOL = {"name": "unused", "input_schema": {"type": "object"}, "defer_loading": True}
_DELTA_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
# Gateways pass on the words of Chat Completions too.
_STOPPED = ("end_turn", "stop_sequence", "tool_use", "stop", "tool_calls")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "length")
_USAGE_FIELDS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_write",
    "ephemeral_1h_input_tokens": "cache_write_1h",
    "thinking_tokens": "reasoning",
}


def connect(base_url: str, http: httpx2.AsyncClient) -> AsyncAnthropic:
    mend_streams(http)
    # Any key here keeps the SDK from looking for its own; each request brings the real one.
    return AsyncAnthropic(
        api_key="unset",
        base_url=base_url.removesuffix("/v1"),
        http_client=http,
        max_retries=0,
        timeout=None,  # or the SDK puts its own limit on a silent stream in place of ours
        open_telemetry=False,
    )


def tool(model: Model, spec: ToolSpec) -> Json:
    eager = {"eager_input_streaming": True} if model.compat.supports_eager_tool_input_streaming else {}
    return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters, **eager}


def _content(block: Content) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image", "source": {"type": "base64", "media_type": block.mime_type, "data": block.data}}


def _result(result: ToolResultMessage) -> Json:
    content = [Text(result_text(result))] if result.is_error else result.content
    return {
        "type": "tool_result",
        "tool_use_id": result.tool_call_id,
        "content": list(map(_content, content)),
        "is_error": result.is_error,
    }


def prompt_items(model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]:
    moved = moved_images([result for result in prompt.results if result.is_error])
    blocks = [*map(_result, prompt.results), *map(_content, moved + prompt.content)]
    if cache_mark:
        blocks[-1] |= cache_control(model)
    yield {"role": "user", "content": blocks}
    changes = [_content(Text(prompt.instructions))] if prompt.instructions else []
    for name in prompt.tools_removed:
        changes.append({"type": "tool_removal", "tool": {"type": "tool_reference", "name": name}})
    for spec in prompt.tools_added:
        definition = {"type": "tool_definition", "definition": tool(model, spec)}
        changes.append({"type": "tool_addition", "tool": definition})
    effort = {"output_config": {"effort": prompt.effort}} if prompt.effort else {}
    if changes or effort:
        yield {"role": "system", "content": changes, **effort}


def reply_items(model: Model, blocks: list[Block]) -> Iterator[Json]:
    content: list[Json] = []
    for block in without_last_thinking(blocks):
        match block:
            case ToolCall():
                call = {"id": block.id, "name": block.name, "input": block.arguments}
                content.append({"type": "tool_use", **call})
            case Text():
                content.append(_content(block))
            case Thinking(thinking_signature=signature) if signature and block.redacted:
                content.append({"type": "redacted_thinking", "data": signature})
            case Thinking(thinking_signature=signature) if signature:
                content.append({"type": "thinking", "thinking": block.thinking, "signature": signature})
    yield {"role": "assistant", "content": content}


def _thinking(request: Request, limit: int) -> Json:
    level, word = request.thinking
    if level == "off":
        return {"thinking": {"type": word}} if word else {}
    if word.isdigit():
        budget = min(int(word), limit - LEAST_BUDGET)  # leaves room for an answer
        if budget < LEAST_BUDGET:
            return {"thinking": {"type": "disabled"}}
        return {"thinking": {"type": "enabled", "budget_tokens": budget, "display": "summarized"}}
    thinking: Json = {"type": "adaptive", "display": "summarized"}
    if request.model.compat.supports_thinking_binding:
        thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return {"thinking": thinking, "output_config": {"effort": word}}


def frame(request: Request, system: str, tools: list[Json], limit: int) -> Json:
    body = {"model": request.model.id, "max_tokens": limit, "stream": True, **_thinking(request, limit)}
    if system:
        body["system"] = [{"type": "text", "text": system, **cache_control(request.model)}]
    if tools:
        body["tools"] = [*tools, _DEFERRED_TOOL] if takes_tool_changes(request.model) else tools
    return body


async def send(client: AsyncAnthropic, model: Model, body: Body) -> AsyncIterator[Any]:
    stream = await body.post(client, "/v1/messages", AsyncStream[object])
    return unbatched(_decoded(stream.response))


async def _decoded(response: httpx2.Response) -> AsyncIterator[Any]:
    async for sse in AsyncStream.raw_events(response):
        if sse.event == "error":
            raise StreamError(sse.data or "api_error")
        if sse.data:
            yield decode_json(sse.data)


async def read(events: AsyncIterator[Any], reply: Reply, model: Model) -> None:
    indexes: dict[int, int] = {}  # ours by theirs
    first_inputs: dict[int, str] = {}  # arguments that came with a call's start, until deltas replace them
    ending: Json = {}
    has_ended = False
    async for event in events:
        match event.get("type"):
            case "content_block_delta" if (index := indexes.get(event["index"])) is not None:
                delta = event["delta"]
                if text := delta.get(_DELTA_FIELDS.get(delta["type"])):
                    reply.add(index, text)
                    first_inputs.pop(index, None)
                elif delta["type"] == "signature_delta":
                    _sign(reply.message.content[index], delta["signature"])
            case "content_block_start" if (index := _open(event["content_block"], reply)) is not None:
                indexes[event["index"]] = index
                if arguments := event["content_block"].get("input"):
                    first_inputs[index] = json.dumps(arguments)
            case "content_block_stop" if event["index"] in indexes:
                index = indexes.pop(event["index"])
                reply.close(index, first_inputs.get(index))
            case "message_start":
                reply.message.response_id = event["message"].get("id")
                _count(event["message"].get("usage") or {}, reply.message.usage)
            case "message_delta":
                ending = event["delta"] if event["delta"].get("stop_reason") else ending
                _count(event.get("usage") or {}, reply.message.usage)
            case kind if kind in ("message_stop", END_MARKER):
                has_ended = True
                break
            case "message":  # the host did not stream
                _read_whole(event, reply)
                ending, has_ended = event if event.get("stop_reason") else {}, True
            case kind if kind == "error" or event.get("error"):
                raise StreamError(event)
    if (ending and has_ended) or end_without_reason(model, has_ended):
        _finish(ending or {"stop_reason": "end_turn"}, reply)


def _read_whole(message: Json, reply: Reply) -> None:
    reply.message.response_id = message.get("id")
    _count(message.get("usage") or {}, reply.message.usage)
    for block in message.get("content") or ():
        if (index := _open(block, reply)) is not None:
            reply.close(index, json.dumps(block["input"]) if block.get("input") else None)


def _open(block: Json, reply: Reply) -> int | None:
    match block["type"]:
        case "text":
            index = reply.open(Text(""))
        case "thinking":
            index = reply.open(Thinking("", block.get("signature") or None))
        case "redacted_thinking":
            index = reply.open(Thinking("", block["data"], redacted=True))
        case "tool_use":
            index = reply.open(ToolCall(block.get("id") or "", block.get("name") or "", {}))
        case _:
            return None
    reply.add(index, block.get("text") or block.get("thinking") or "")
    return index


def _sign(block: Block, signature: str) -> None:
    if isinstance(block, Thinking):
        block.thinking_signature = (block.thinking_signature or "") + signature


def _count(counts: Json, usage: Usage) -> None:
    """Counts are running totals, and each event may leave some out."""
    flat = counts | (counts.get("cache_creation") or {}) | (counts.get("output_tokens_details") or {})
    for theirs, ours in _USAGE_FIELDS.items():
        if flat.get(theirs) is not None:
            setattr(usage, ours, token_count(flat[theirs]))


def _finish(ending: Json, reply: Reply) -> None:
    reason = reply.message.raw_stop_reason = ending["stop_reason"]
    can_resume = reason == "pause_turn" and (reply.message.text.strip() or reply.message.calls)
    if reason in _STOPPED or can_resume:
        reply.finish("stop")
    elif reason in _CUT_OFF:
        reply.finish("length")
    else:
        detail = (ending.get("stop_details") or {}).get("explanation")
        passing = reason in ("schema_enforcement_failed", "pause_turn")
        raise stopped_early(reason, passing=passing, detail=detail)

"""OpenAI's Responses API, which xAI speaks too."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from pi_core.ai.history import Prompt
from pi_core.ai.messages import Block, Content, Json, Text, Thinking, ToolCall, ToolSpec, text_of
from pi_core.ai.model import Model, Request
from pi_core.ai.providers import openai_client
from pi_core.ai.providers.wire import (
    Body,
    StreamError,
    data_url,
    images_of,
    openai_cache_fields,
    stopped_early,
    stored_json,
    system_role,
    without_last_thinking,
)
from pi_core.ai.reply import Reply
from pi_core.ai.unicode import encode_json

HISTORY = "input"
MAX_BODY_BYTES = 512_000_000
LEAST_OUTPUT = 16
TOOLS_GONE = "You can no longer call these tools: {}."
MORE_TOOLS = "You can now call the following tools too. Nothing changes for the others."
_STREAMED = ("output_text", "refusal", "reasoning_summary_text", "reasoning_text", "function_call_arguments")
_DELTAS = {f"response.{kind}.delta" for kind in _STREAMED}
connect = openai_client.connect


def tool(model: Model, spec: ToolSpec) -> Json:
    # Left out, `strict` may be switched on, which makes optional arguments required.
    return {
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        "strict": False,
    }


def _content(block: Content) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    return {"type": "input_image", "image_url": data_url(block), "detail": "auto"}


def prompt_items(model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]:
    for result in prompt.results:
        output = list(map(_content, result.content)) if images_of(result.content) else text_of(result.content)
        yield {"type": "function_call_output", "call_id": result.tool_call_id, "output": output}
    if prompt.content:
        yield {"role": "user", "content": list(map(_content, prompt.content))}
    if prompt.instructions:
        yield {"role": system_role(model), "content": prompt.instructions}
    if prompt.tools_removed:  # an item can add tools, but cannot take back those of the request
        yield {"role": system_role(model), "content": TOOLS_GONE.format(", ".join(prompt.tools_removed))}
    if prompt.tools_added:
        yield {"role": system_role(model), "content": MORE_TOOLS}
        tools = [tool(model, spec) for spec in prompt.tools_added]
        yield {"type": "additional_tools", "role": "developer", "tools": tools}
    if prompt.effort:
        yield {"type": "configuration_update", "reasoning": {"effort": prompt.effort}}


def reply_items(model: Model, blocks: list[Block]) -> Iterator[Json]:
    reasoned = False  # an item's id is valid only together with the reasoning before it
    for block in without_last_thinking(blocks):
        match block:
            case Thinking():
                item = stored_json(block.thinking_signature, dict)
                if item.get("encrypted_content"):
                    reasoned = True
                    yield item
            case Text():
                yield _message(block, reasoned)
            case ToolCall():
                yield _call(block, reasoned)


def _message(block: Text, reasoned: bool) -> Json:
    marks = stored_json(block.text_signature, dict) or {"id": block.text_signature}
    phase = {"phase": marks["phase"]} if marks.get("phase") else {}
    item = {"type": "message", "role": "assistant", **phase}
    if not (reasoned and 0 < len(marks.get("id") or "") <= 64):
        return item | {"content": block.text}
    content = [{"type": "output_text", "text": block.text, "annotations": []}]
    return item | {"id": marks["id"], "status": "completed", "content": content}


def _call(block: ToolCall, reasoned: bool) -> Json:
    call_id, _, item_id = block.id.partition("|")
    arguments = encode_json(block.arguments).decode()
    item = {"type": "function_call", "call_id": call_id, "name": block.name, "arguments": arguments}
    if reasoned and item_id.startswith("fc_") and len(item_id) <= 64:
        item |= {"id": item_id, "status": "completed"}
    return item | ({"namespace": block.namespace} if block.namespace else {})


def frame(request: Request, system: str, tools: list[Json], limit: int) -> Json:
    model, (level, effort) = request.model, request.thinking
    body: Json = {"model": model.id, "stream": True, "store": False}
    if model.compat.supports_max_output_tokens:
        body["max_output_tokens"] = max(limit, LEAST_OUTPUT)
    if model.thinking_levels:
        body["include"] = ["reasoning.encrypted_content"]
    if effort:
        body["reasoning"] = {"effort": effort} if level == "off" else {"effort": effort, "summary": "auto"}
    if tools:
        body["tools"] = tools
    body |= openai_cache_fields(request, by_default=True) | model.sampling
    return body | {HISTORY: [{"role": system_role(model), "content": system}] if system else []}


async def send(client: Any, model: Model, body: Body) -> AsyncIterator[Any]:
    return await openai_client.post(client, "/responses", body)


async def read(events: AsyncIterator[Any], reply: Reply, model: Model) -> None:
    indexes: dict[int | str | None, int] = {}  # ours by theirs, for the open items; they interleave
    arguments: dict[int, str] = {}  # from `arguments.done`, for an item whose own `done` lacks them
    async for event in events:
        kind, place = event.get("type"), event.get("output_index")
        if place is None:  # llama.cpp numbers no item
            place = event.get("item_id") or _item_id(event.get("item") or {})
        if kind in _DELTAS:
            if place in indexes:
                reply.add(indexes[place], event["delta"])
            continue
        match kind:
            case "response.output_item.added" if (index := _open(event["item"], reply)) is not None:
                indexes[place] = index
            case "response.reasoning_summary_part.added" if event.get("summary_index") and place in indexes:
                reply.add(indexes[place], "\n\n")
            case "response.function_call_arguments.done" if place in indexes:
                arguments[indexes[place]] = event["arguments"]
            case "response.output_item.done":
                index = indexes.pop(place) if place in indexes else _open(event["item"], reply)
                if index is not None:
                    _close(event["item"], index, reply, arguments.get(index))
            case "response.completed" | "response.incomplete" | "response.failed" | "response.cancelled":
                for index in indexes.values():
                    reply.close(index, arguments.get(index) or None)
                _finish(event["response"], kind.removeprefix("response."), reply)
                return
            case "error":
                raise StreamError(event)
            case None if event.get("object") == "response":  # the host did not stream
                _finish(event, "completed", reply)


def _item_id(item: Json) -> str | None:
    return item.get("id") or item.get("call_id")


def _close(item: Json, index: int, reply: Reply, arguments: str | None = None) -> None:
    block = reply.message.content[index]
    whole = _settle(item, block)
    if isinstance(block, ToolCall) and whole == "{}":  # LM Studio leaves this in a finished call
        whole = ""
    reply.close(index, whole or arguments or None)


def _open(item: Json, reply: Reply) -> int | None:
    match item["type"]:
        case "message":
            return reply.open(Text(""))
        case "reasoning":
            return reply.open(Thinking(""))
        case "function_call":
            call_id = f"{item.get('call_id') or ''}|{item.get('id') or ''}"
            return reply.open(ToolCall(call_id, item.get("name") or "", {}))
    return None


def _settle(item: Json, block: Block) -> str:
    """Keep what a replay needs of a finished item, and return its text."""
    match block:
        case Thinking():
            block.thinking_signature = json.dumps(item)
            return "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
        case Text():
            marks = {key: item[key] for key in ("id", "phase") if item.get(key)}
            block.text_signature = json.dumps({"v": 1, **marks})
            parts = item.get("content") or ()
            return "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        case ToolCall():
            block.name, block.namespace = item.get("name") or block.name, item.get("namespace")
            return item.get("arguments") or ""


def _keep_late_reasoning(items: list[Json], blocks: list[Block]) -> None:
    """Azure may give an item's encrypted content only with the whole response."""
    late = {item.get("id"): item for item in items if item.get("encrypted_content")}
    for block in blocks:
        if isinstance(block, Thinking):
            kept = stored_json(block.thinking_signature, dict)
            if not kept.get("encrypted_content") and (item := late.get(kept.get("id"))):
                block.thinking_signature = json.dumps(item)


def _finish(response: Json, event_status: str, reply: Reply) -> None:
    message = reply.message
    if not message.content:  # some hosts send the items only here
        for item in response.get("output") or ():
            if (index := _open(item, reply)) is not None:
                _close(item, index, reply)
    _keep_late_reasoning(response.get("output") or [], message.content)
    message.response_id = response.get("id")
    message.usage = openai_client.usage_of(response.get("usage") or {}, "input", "output")
    status = response.get("status") or event_status
    reason = message.raw_stop_reason = (response.get("incomplete_details") or {}).get("reason") or status
    if response.get("error"):
        raise StreamError(response["error"])
    if reason not in ("completed", "max_output_tokens"):
        raise stopped_early(reason, passing=reason == "failed")
    reply.finish("stop" if reason == "completed" else "length")

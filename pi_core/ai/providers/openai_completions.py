"""Requests to Chat Completions, in the dialects of the many hosts that speak it."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from msgspec import structs

from pi_core.ai.history import Prompt
from pi_core.ai.messages import Block, Content, ContextNote, Json, Text, Thinking, ToolCall, ToolSpec, text_of
from pi_core.ai.model import Model, Request
from pi_core.ai.providers import chat_chunks, openai_client, prompted_tools
from pi_core.ai.providers.chat_chunks import REASONING_FIELDS, THINKING_CHUNKS
from pi_core.ai.providers.wire import (
    FOREIGN_CALL,
    Body,
    cache_control,
    data_url,
    images_of,
    moved_images,
    openai_cache_fields,
    result_text,
    stored_json,
    system_role,
)
from pi_core.ai.thinking_tags import LONE_END, TAGS, USUAL_TAG
from pi_core.ai.unicode import encode_json

HISTORY = "messages"
MAX_BODY_BYTES = 512_000_000
RESULTS_SEEN = "I have the results."
INSTRUCTIONS_SEEN = "I will follow these instructions."
connect = openai_client.connect
read = chat_chunks.read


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


def _takes_notes_apart(model: Model, prompt: Prompt) -> bool:
    """A message here is one string, in which a note would read as part of what the user said."""
    compat = model.compat
    is_strict = compat.requires_alternating_roles or compat.requires_assistant_after_tool_result
    return compat.supports_system_role and not (is_strict or prompt.results)


def prompt_items(model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]:
    if _takes_notes_apart(model, prompt):
        notes = [each for each in prompt.said if isinstance(each, ContextNote) and each.sets_scene]
        if notes and (words := [each for each in prompt.said if each not in notes]):
            yield _message(model, "user", Prompt(said=[*notes]).content)
            prompt = structs.replace(prompt, said=words)
    results, content = prompt.results, moved_images(prompt.results) + prompt.content
    if not model.compat.supports_tools:
        printed = [block for result in results for block in prompted_tools.result_content(result)]
        results, content = [], printed + prompt.content
    for result in results:
        is_marked = cache_mark and not content and result is results[-1]
        item = _message(model, "tool", [Text(result_text(result))], is_marked)
        name = {"name": result.tool_name} if model.compat.requires_tool_result_name else {}
        yield item | {"tool_call_id": result.tool_call_id, **name}
    if content and results and model.compat.requires_assistant_after_tool_result:
        yield from reply_items(model, [Text(RESULTS_SEEN)])
    if content:
        yield _message(model, "user", content, cache_mark)
    if prompt.instructions:
        yield {"role": system_role(model), "content": prompt.instructions}


def reply_items(model: Model, blocks: list[Block]) -> Iterator[Json]:
    compat = model.compat
    text = text_of(blocks) if compat.supports_tools else prompted_tools.reply_text(blocks)
    item: Json = {"role": "assistant", "content": text}
    thoughts: list[Json] = []
    if compat.requires_reasoning_content_on_assistant_messages:
        item["reasoning_content"] = ""
    for block in blocks:
        if isinstance(block, ToolCall) and compat.supports_tools:
            calls = item.setdefault("tool_calls", [])
            calls.append(_call(block, needs_signature=compat.requires_thought_signatures and not calls))
        elif isinstance(block, Thinking) and block.thinking_signature == THINKING_CHUNKS:
            thoughts.append({"type": "text", "text": block.thinking})
        elif isinstance(block, Thinking) and compat.supports_reasoning_replay:
            _replay_thinking(block, item)
    if thoughts:
        said = [{"type": "text", "text": item["content"]}] if item["content"] else []
        item["content"] = [{"type": "thinking", "thinking": thoughts}, *said]
    if compat.requires_null_for_empty_content:
        item["content"] = item["content"] or None
    yield item


def _call(block: ToolCall, needs_signature: bool) -> Json:
    function = {"name": block.name, "arguments": encode_json(block.arguments).decode()}
    signed = stored_json(block.thought_signature, dict)
    if "type" in signed:  # upstream keeps one of OpenRouter's reasoning details there
        signed = {}
    if needs_signature and not signed:
        signed = {"extra_content": {"google": {"thought_signature": FOREIGN_CALL}}}
    return {"id": block.id, "type": "function", "function": function, **signed}


def _replay_thinking(block: Thinking, item: Json) -> None:
    """Thinking goes back in the form in which it came."""
    form = USUAL_TAG if block.thinking_signature == LONE_END else block.thinking_signature or ""
    if form in REASONING_FIELDS:
        item[form] = item.get(form, "") + block.thinking
    elif form in TAGS and block.thinking:
        item["content"] = f"{form}\n{block.thinking}\n{TAGS[form]}\n\n{item['content']}"
    elif details := stored_json(form, list):
        item["reasoning_details"] = details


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
    if tools and compat.supports_tools:
        body["tools"] = tools
    elif tools:
        system = f"{system}\n\n{prompted_tools.guide([tool['function'] for tool in tools])}".strip()
    body |= openai_cache_fields(request, by_default=False) | model.sampling
    return body | {HISTORY: list(_instructions(model, system)) if system else []}


def _instructions(model: Model, system: str) -> Iterator[Json]:
    if model.compat.supports_system_role:
        yield _message(model, system_role(model), [Text(system)], True)
    else:
        yield _message(model, "user", [Text(system)], True)
        yield from reply_items(model, [Text(INSTRUCTIONS_SEEN)])


async def send(client: Any, model: Model, body: Body) -> AsyncIterator[Any]:
    return await openai_client.post(client, "/chat/completions", body)

"""The requests for which the real services answer 400."""

import base64
import hashlib
import json
import re

TOOL_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
SKIP_SIGNATURE = "skip_thought_signature_validator"


def sign(api, body):
    """The signature for a reply to `body`. Anthropic's is bound to all that came before."""
    if api != "anthropic-messages":
        return base64.b64encode(api.encode()).decode()
    earlier = [block["signature"] for block in _blocks(*body["messages"]) if block["type"] == "thinking"]
    *_, prefix = _prefixes(body)
    return f"{prefix}.{earlier[-1].partition('.')[0] if earlier else ''}"


def faults(api, model, body):
    try:
        json.dumps(body, ensure_ascii=False).encode()  # refuses half surrogates
        return list(_RULES[api](model, body))
    except (ValueError, LookupError, TypeError) as error:
        return [f"malformed request: {error!r}"[:200]]


def _calls(ids_and_names, id_pattern):
    for call_id, name in ids_and_names:
        if not re.fullmatch(id_pattern, call_id) or not re.fullmatch(TOOL_NAME, name):
            yield f"bad call id or name: {call_id!r} {name!r}"
    if len(dict(ids_and_names)) != len(ids_and_names):
        yield "two tool calls share an id"


def _tools(names):
    if len(set(names)) != len(names) or not all(re.fullmatch(TOOL_NAME, name) for name in names):
        yield f"bad tool names: {names}"


def _blocks(*messages):
    contents = [message["content"] for message in messages]
    return [b for c in contents for b in ([{"type": "text", "text": c}] if isinstance(c, str) else c)]


def unmarked(value):
    """Without cache marks, which move from request to request."""
    return json.loads(
        json.dumps(value), object_hook=lambda item: {k: v for k, v in item.items() if k != "cache_control"}
    )


def _prefixes(body):
    """A digest of the conversation before each message, and one of all of it."""
    digest = hashlib.sha256(json.dumps(unmarked([body.get("system"), body.get("tools")])).encode())
    for message in body["messages"]:
        yield digest.hexdigest()[:16]
        said = [block for block in _blocks(message) if block["type"] != "thinking"]
        digest.update(json.dumps(unmarked([message["role"], said])).encode())
    yield digest.hexdigest()[:16]


def _bound_thinking(body):
    last = None
    for message, prefix in zip(body["messages"], _prefixes(body), strict=False):
        for signature in {
            block.get("signature") for block in _blocks(message) if block["type"] == "thinking"
        }:
            bound_to, _, before = (signature or "").partition(".")
            if bound_to != prefix or last not in (None, before):
                yield "Invalid `signature` in `thinking` block: bound to a different conversation"
            last = bound_to


def _claude_thinking(model, body):
    thinking = body.get("thinking", {})
    kind, effort = thinking.get("type"), body.get("output_config", {}).get("effort")
    refused = {
        r"(haiku|opus)-4-5": {"adaptive"},
        r"opus-4-[78]|(opus|sonnet)-5$|haiku-5-5": {"enabled"},
        r"sonnet-5-[56]": {"enabled", "disabled"},
        r"opus-5-[56]|fable": {"enabled", "disabled", "between_tools"},
    }
    if any(re.search(pattern, model) and kind in kinds for pattern, kinds in refused.items()):
        yield f"{model} does not take thinking of type {kind}"
    if kind == "enabled" and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        yield "budget_tokens is out of range"
    if effort == "xhigh" and "4-6" in model:
        yield f"{model} does not take the effort xhigh"
    if "block_binding" in thinking and kind != "adaptive":
        yield "block_binding needs adaptive thinking"


def _anthropic_message(message, owed):
    blocks = _blocks(message)
    if (not blocks and "output_config" not in message) or (blocks and blocks[-1]["type"] == "thinking"):
        yield "a message has no content"
    results = [block for block in blocks if block["type"] == "tool_result"]
    if {block["tool_use_id"] for block in results} != owed or blocks[: len(results)] != results:
        yield "the tool_result blocks must come first and pair up with the tool_use blocks"
    if any(result.get("is_error") and b["type"] == "image" for result in results for b in _blocks(result)):
        yield "an error result holds an image"
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks + _blocks(*results)):
        yield "a text block is blank"


def _anthropic(model, body):
    messages, tools = body["messages"], body.get("tools", [])
    if body.keys() & {"temperature", "top_p", "top_k"}:
        yield "sampling parameters are not supported"
    if messages[0]["role"] != "user" or messages[-1]["role"] == "assistant":
        yield "the conversation must begin with the user and not end with the assistant"
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "more than four cache marks"
    if any(not block["text"].strip() for block in _blocks({"content": body.get("system", [])})):
        yield "the system prompt is blank"
    for schema in (tool["input_schema"] for tool in tools):
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}:
            yield "a schema's root must be a plain object"
    yield from _tools([tool["name"] for tool in tools])
    yield from _calls(
        [(b["id"], b["name"]) for b in _blocks(*messages) if b["type"] == "tool_use"], r"[\w-]{1,64}"
    )
    yield from _claude_thinking(model, body)
    yield from _bound_thinking(body)
    owed = set()
    for message, following in zip(messages, [*messages[1:], {"role": "assistant"}], strict=True):
        if message["role"] == "system" and following["role"] != "assistant":
            yield "a system message must come last or right before an assistant message"
        yield from _anthropic_message(message, owed)
        owed = {block["id"] for block in _blocks(message) if block["type"] == "tool_use"}


def _responses(model, body):
    items, tools = body["input"], body.get("tools", [])
    if body.get("store") is not False or any(tool.get("strict") is not False for tool in tools):
        yield "store and strict must be false"
    if body.get("max_output_tokens", 16) < 16 or len(body.get("prompt_cache_key", "")) > 64:
        yield "max_output_tokens or prompt_cache_key is out of range"
    yield from _tools([tool["name"] for tool in tools])
    yield from _calls(
        [(i["call_id"], i["name"]) for i in items if i.get("type") == "function_call"], r"[\w-]{1,64}"
    )
    owed, reasoned = set(), False
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            reasoned = True
            if item.get("encrypted_content") != sign("openai-responses", body):
                yield "the encrypted content could not be verified"
            if "id" not in following:
                yield "an item of type 'reasoning' was provided without its required following item"
        elif kind == "function_call_output":
            if item["call_id"] not in owed:
                yield f"an output answers no call: {item['call_id']}"
            owed, reasoned = owed - {item["call_id"]}, False
        elif kind == "function_call" or item.get("role") == "assistant":
            owed |= {item["call_id"]} if kind == "function_call" else set()
            if "id" in item and not reasoned:
                yield "an item was provided without its required 'reasoning' item"
        elif owed:
            yield f"calls without an output: {sorted(owed)}"
        else:
            reasoned = False
    if owed:
        yield f"calls without an output: {sorted(owed)}"


def _host_differences(model, body):
    messages = body["messages"]
    replies = [message for message in messages if message["role"] == "assistant"]
    if model.startswith("deepseek") and not all("reasoning_content" in reply for reply in replies):
        yield "every assistant message needs reasoning_content"
    if model.startswith(("mistral", "openai/gpt-oss")) and any("reasoning_content" in r for r in replies):
        yield "reasoning_content is not supported"
    if model.startswith("mistral"):
        if body.keys() & {"store", "max_completion_tokens"}:
            yield "extra inputs are not permitted"
        if "tool user" in " ".join(message["role"] for message in messages):
            yield "a user message follows a tool message"


def _completions(model, body):
    messages = body["messages"]
    calls = [(c["id"], c["function"]["name"]) for message in messages for c in message.get("tool_calls", [])]
    yield from _calls(calls, r"[A-Za-z0-9]{9}" if model.startswith("mistral") else r"[\w-]{1,40}")
    yield from _tools([tool["function"]["name"] for tool in body.get("tools", [])])
    yield from _host_differences(model, body)
    if body.get("tools") == [] or messages[-1]["role"] == "assistant":
        yield "tools is empty, or the conversation ends with the assistant"
    owed = set()
    for message in messages:
        if message["content"] is None or not (message["content"] or message.get("tool_calls")):
            yield "a message has no content"
        elif message["role"] == "tool":
            if message["tool_call_id"] not in owed or any(b["type"] != "text" for b in _blocks(message)):
                yield f"a tool message answers no call, or is not text: {message['tool_call_id']}"
            owed.discard(message["tool_call_id"])
            continue
        if owed:
            yield f"tool calls without a tool message: {sorted(owed)}"
        owed = {call["id"] for call in message.get("tool_calls", [])}
    if owed:
        yield f"tool calls without a tool message: {sorted(owed)}"


def _gemini(model, body):
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    if model.startswith("gemini-4") and (
        "thinkingBudget" in thinking or thinking.get("thinkingLevel") == "MINIMAL"
    ):
        yield f"{model} does not take {thinking}"
    if model.startswith("gemini-2.5") and "thinkingLevel" in thinking:
        yield f"{model} does not take {thinking}"
    if {body["contents"][0]["role"], body["contents"][-1]["role"]} != {"user"}:
        yield "the conversation must begin and end with the user"
    yield from _tools([f["name"] for tool in body.get("tools", []) for f in tool["functionDeclarations"]])
    owed = []
    for content in body["contents"]:
        parts = content["parts"]
        if not parts or any(part.get("text") == "" and "thoughtSignature" not in part for part in parts):
            yield "a content has no parts, or an empty one"
        if [part["functionResponse"]["name"] for part in parts if "functionResponse" in part] != owed:
            yield "the function responses do not match the function calls before them"
        calls = [part for part in parts if "functionCall" in part]
        owed = [part["functionCall"]["name"] for part in calls]
        if calls and "thoughtSignature" not in calls[0] and not model.startswith("gemini-2"):
            yield "a function call is missing a thought_signature"
        valid = {None, SKIP_SIGNATURE, sign("google-generative-ai", body)}
        if any(part.get("thoughtSignature") not in valid for part in parts):
            yield "corrupted thought signature"


_RULES = {
    "anthropic-messages": _anthropic,
    "openai-responses": _responses,
    "openai-completions": _completions,
    "google-generative-ai": _gemini,
}

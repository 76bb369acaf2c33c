"""Gemini's generateContent API."""

import base64
import json
import re
import ssl
import warnings
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx2
import msgspec
from google.genai import Client, types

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
from pi_core.ai.providers.framing import mend_streams
from pi_core.ai.providers.wire import (
    FOREIGN_CALL,
    Body,
    end_without_reason,
    images_of,
    moved_images,
    new_call_id,
    result_text,
    stopped_early,
)
from pi_core.ai.reply import Reply

HISTORY = "contents"
MAX_BODY_BYTES = 20_000_000


def connect(base_url: str, http: httpx2.AsyncClient) -> Client:
    warnings.filterwarnings("ignore", module=r"google\.genai")  # it warns of each value newer than itself
    mend_streams(http)
    unused_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares it loading certificates for other clients
    options = types.HttpOptions(
        base_url=base_url,
        api_version="" if re.search(r"/v\d\w*$", base_url) else "v1beta",
        httpx_async_client=http,
        client_args={"verify": unused_tls, "trust_env": False},
        async_client_args={"ssl": unused_tls},
    )
    # Any key here keeps the SDK from looking for its own; each request brings the real one.
    return Client(vertexai=False, api_key="unset", http_options=options)


def tool(model: Model, spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "parametersJsonSchema": spec.parameters}


def _part(block: Content) -> Json:
    if isinstance(block, Text):
        return {"text": block.text}
    return {"inlineData": {"mimeType": block.mime_type, "data": block.data}}


def _result(model: Model, result: ToolResultMessage) -> Json:
    response: Json = {
        "name": result.tool_name,
        "response": {"error" if result.is_error else "output": result_text(result)},
    }
    if model.compat.requires_tool_call_id:
        response["id"] = result.tool_call_id
        if images := images_of(result.content):
            response["parts"] = list(map(_part, images))
    return {"functionResponse": response}


def prompt_items(model: Model, prompt: Prompt, cache_mark: bool) -> Iterator[Json]:
    if prompt.results:
        yield {"role": "user", "parts": [_result(model, result) for result in prompt.results]}
    moved = [] if model.compat.requires_tool_call_id else moved_images(prompt.results)
    instructions = [Text(prompt.instructions)] if prompt.instructions else []
    if content := [*moved, *prompt.content, *instructions]:
        yield {"role": "user", "parts": list(map(_part, content))}


def reply_items(model: Model, blocks: list[Block]) -> Iterator[Json]:
    parts: list[Json] = []
    placeholder = (
        FOREIGN_CALL if model.compat.requires_tool_call_id else None
    )  # a step's first call is signed
    for block in blocks:
        part: Json
        match block:
            case Text():
                part, signature = {"text": block.text}, block.text_signature
            case Thinking():
                part, signature = {"text": block.thinking, "thought": True}, block.thinking_signature
            case ToolCall():
                call_id = {"id": block.id} if model.compat.requires_tool_call_id else {}
                part = {"functionCall": {"name": block.name, "args": block.arguments, **call_id}}
                signature, placeholder = block.thought_signature or placeholder, None
        if signature:
            parts.append(part | {"thoughtSignature": signature})
        elif not isinstance(block, Thinking):
            parts.append(part)
    yield {"role": "model", "parts": parts}


def frame(request: Request, system: str, tools: list[Json], limit: int) -> Json:
    level, word = request.thinking
    config: Json = {"maxOutputTokens": limit}
    if word:
        is_budget = word.lstrip("-").isdigit()
        amount = {"thinkingBudget": int(word)} if is_budget else {"thinkingLevel": word.upper()}
        config["thinkingConfig"] = {"includeThoughts": level != "off", **amount}
    body: Json = {"generationConfig": config}
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if tools:
        body["tools"] = [{"functionDeclarations": tools}]
    return body


async def send(client: Client, model: Model, body: Body) -> AsyncIterator[Any]:
    # The SDK takes no ready bytes, but `extra_body` spares it from rebuilding the history as objects.
    config: types.GenerateContentConfigDict = {
        "http_options": {"extra_body": msgspec.json.decode(b"".join(body.pieces))},
        "automatic_function_calling": {"disable": True},
        "automatic_continuation": False,
    }
    chunks = await client.aio.models.generate_content_stream(model=model.id, contents="-", config=config)
    first = await anext(chunks, None)  # nothing is sent until now

    async def all_chunks() -> AsyncIterator[types.GenerateContentResponse]:
        if first is not None:
            yield first
        async for chunk in chunks:
            yield chunk

    return all_chunks()


async def read(events: AsyncIterator[types.GenerateContentResponse], reply: Reply, model: Model) -> None:
    message, prose, detail = reply.message, None, None
    async for chunk in events:
        message.response_id = chunk.response_id or message.response_id
        if chunk.usage_metadata:
            message.usage = _usage(chunk.usage_metadata)
        if (feedback := chunk.prompt_feedback) and feedback.block_reason:
            raise stopped_early(feedback.block_reason.value, passing=False, detail="the prompt was blocked")
        for candidate in (chunk.candidates or [])[:1]:
            for part in (candidate.content and candidate.content.parts) or ():
                prose = _take(part, prose, reply)
            if candidate.finish_reason:
                message.raw_stop_reason, detail = candidate.finish_reason.value, candidate.finish_message
    if (reason := message.raw_stop_reason) in ("STOP", "MAX_TOKENS", "CONTINUATION"):
        reply.finish("stop" if reason == "STOP" else "length")
    elif reason:
        raise stopped_early(reason, passing=reason.startswith("MALFORMED_"), detail=detail)
    elif end_without_reason(model, has_end_marker=False):
        reply.finish("stop")


def _take(part: types.Part, prose: int | None, reply: Reply) -> int | None:
    """Add a part. `prose` and the result are the index of the open text or thinking block."""
    signature = base64.b64encode(part.thought_signature).decode() if part.thought_signature else None
    call, kind = part.function_call, Thinking if part.thought else Text
    if not (call or part.text or signature):
        return prose
    if prose is not None and (call or not isinstance(reply.message.content[prose], kind)):
        reply.close(prose)
        prose = None
    if call:
        is_fresh = call.id and all(call.id != earlier.id for earlier in reply.message.calls)
        index = reply.open(ToolCall((is_fresh and call.id) or new_call_id(), call.name or "", {}, signature))
        reply.close(index, json.dumps(call.args or {}))
        return None
    prose = reply.open(kind("")) if prose is None else prose
    reply.add(prose, part.text or "")
    if not signature:
        return prose
    field = "thinking_signature" if part.thought else "text_signature"
    setattr(reply.message.content[prose], field, signature)
    reply.close(prose)  # a block holds one signature, and each must go back
    return None


def _usage(counts: types.GenerateContentResponseUsageMetadata) -> Usage:
    cached, thoughts = counts.cached_content_token_count or 0, counts.thoughts_token_count or 0
    output = (counts.candidates_token_count or 0) + thoughts
    return Usage(max((counts.prompt_token_count or 0) - cached, 0), output, cached, reasoning=thoughts)

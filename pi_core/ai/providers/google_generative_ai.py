"""Gemini's generateContent API."""

import importlib
import json
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import quote

import httpx2
from google.genai._api_client import BaseApiClient, HttpRequest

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
from pi_core.ai.providers.batches import mend_streams, unbatched
from pi_core.ai.providers.wire import (
    FOREIGN_CALL,
    Body,
    StreamError,
    end_without_reason,
    images_of,
    moved_images,
    new_call_id,
    result_text,
    stopped_early,
    token_count,
)
from pi_core.ai.reply import Reply
from pi_core.system.imports import importing

HISTORY = "contents"
MAX_BODY_BYTES = 20_000_000


class GeminiClient(BaseApiClient):
    """The layer under the SDK's `Client`, which would rebuild the history and each delta as typed objects.

    Its own constructor would load those types, and set up credentials, retries and clients that we bring.
    """

    def __init__(self, base_url: str, http: httpx2.AsyncClient) -> None:
        self._url = base_url if re.search(r"/v\d\w*$", base_url) else f"{base_url}/v1beta"
        self._async_httpx_client, self._async_httpx_use_mtls_endpoint = http, False

    def _use_aiohttp(self) -> bool:
        return False

    def __del__(self) -> None:
        """The HTTP client is closed by its owner."""

    async def post(self, path: str, body: bytes) -> AsyncIterator[Any]:
        request = HttpRequest({"Content-Type": "application/json"}, f"{self._url}/{path}", "post", body)
        return unbatched((await self._async_request_once(request, stream=True)).async_segments())


def connect(base_url: str, http: httpx2.AsyncClient) -> GeminiClient:
    with importing("google.genai.errors"):  # or the first response would wait for it
        importlib.import_module("google.genai.errors")
    mend_streams(http)
    return GeminiClient(base_url, http)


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


async def send(client: GeminiClient, model: Model, body: Body) -> AsyncIterator[Any]:
    name = model.id if model.id.startswith(("models/", "tunedModels/")) else f"models/{model.id}"
    return await client.post(
        f"{quote(name, safe='/@:')}:streamGenerateContent?alt=sse", b"".join(body.pieces)
    )


async def read(events: AsyncIterator[Any], reply: Reply, model: Model) -> None:
    message, prose, detail = reply.message, None, None
    async for chunk in events:
        if chunk.get("error"):
            raise StreamError(chunk)
        message.response_id = chunk.get("responseId") or message.response_id
        if counts := chunk.get("usageMetadata"):
            message.usage = _usage(counts)
        if blocked := (chunk.get("promptFeedback") or {}).get("blockReason"):
            raise stopped_early(blocked, passing=False, detail="the prompt was blocked")
        for candidate in (chunk.get("candidates") or [])[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                prose = _take(part, prose, reply)
            if reason := candidate.get("finishReason"):
                message.raw_stop_reason, detail = reason.upper(), candidate.get("finishMessage")
    if (reason := message.raw_stop_reason) in ("STOP", "MAX_TOKENS", "CONTINUATION"):
        reply.finish("stop" if reason == "STOP" else "length")
    elif reason:
        raise stopped_early(reason, passing=reason.startswith("MALFORMED_"), detail=detail)
    elif end_without_reason(model, has_end_marker=False):
        reply.finish("stop")


def _take(part: Json, prose: int | None, reply: Reply) -> int | None:
    """Add a part. `prose` and the result are the index of the open text or thinking block."""
    # A gateway that is built on the SDK may use its Python names.
    signature = part.get("thoughtSignature") or part.get("thought_signature") or None
    call = part.get("functionCall", part.get("function_call"))
    text, kind = part.get("text") or "", Thinking if part.get("thought") else Text
    if call is None and not (text or signature):
        return prose
    if prose is not None and (call is not None or not isinstance(reply.message.content[prose], kind)):
        reply.close(prose)
        prose = None
    if call is not None:
        is_fresh = call.get("id") and all(call["id"] != earlier.id for earlier in reply.message.calls)
        call_id = call["id"] if is_fresh else new_call_id()
        index = reply.open(ToolCall(call_id, call.get("name") or "", {}, signature))
        reply.close(index, json.dumps(call.get("args") or {}))
        return None
    prose = reply.open(kind("")) if prose is None else prose
    reply.add(prose, text)
    if not signature:
        return prose
    field = "thinking_signature" if kind is Thinking else "text_signature"
    setattr(reply.message.content[prose], field, signature)
    reply.close(prose)  # a block holds one signature, and each must go back
    return None


def _usage(counts: Json) -> Usage:
    prompt, cached, answer, thoughts = (
        token_count(counts.get(f"{kind}TokenCount"))
        for kind in ("prompt", "cachedContent", "candidates", "thoughts")
    )
    return Usage(max(prompt - cached, 0), answer + thoughts, cached, reasoning=thoughts)

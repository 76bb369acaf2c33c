"""The openai SDK, as both of its APIs use it."""

from collections.abc import AsyncIterator

import httpx2
from openai import AsyncOpenAI, AsyncStream

from pi_core.ai.messages import Json, Usage
from pi_core.ai.providers.adapter import Body


def connect(base_url: str, http: httpx2.AsyncClient) -> AsyncOpenAI:
    # Any key here keeps the SDK from looking for its own; each request brings the real one.
    return AsyncOpenAI(api_key="unset", base_url=base_url, http_client=http, max_retries=0)


async def post(client: AsyncOpenAI, path: str, body: Body) -> AsyncIterator[object]:
    stream = await client.post(
        path,
        content=body,
        options={"headers": {"Content-Length": str(body.size)}},
        cast_to=object,
        stream=True,
        stream_cls=AsyncStream[object],
    )
    return aiter(stream)


def usage_of(counts: Json, read: str, written: str) -> Usage:
    """`read` and `written` are the API's words for input and output. Its input includes the cached."""
    prompt, output = counts.get(f"{read}_tokens") or 0, counts.get(f"{written}_tokens") or 0
    details = counts | (counts.get(f"{read}_tokens_details") or {})
    cached = details.get("cached_tokens") or details.get("prompt_cache_hit_tokens") or 0
    stored = details.get("cache_write_tokens") or 0
    reasoning = (counts.get(f"{written}_tokens_details") or {}).get("reasoning_tokens") or 0
    if counts.get("total_tokens") == prompt + output + reasoning:  # xAI counts reasoning apart
        output += reasoning
    return Usage(max(prompt - cached - stored, 0), output, cached, stored, reasoning=reasoning)

"""The openai SDK, as both of its APIs use it."""

from collections.abc import AsyncIterator

import httpx2
from openai import AsyncOpenAI, AsyncStream

from pi_core.ai.messages import Json, Usage
from pi_core.ai.providers.batches import mend_streams, unbatched
from pi_core.ai.providers.wire import Body, token_count


def connect(base_url: str, http: httpx2.AsyncClient) -> AsyncOpenAI:
    mend_streams(http, done=b"data: [DONE]\n\n")
    # Any key here keeps the SDK from looking for its own; each request brings the real one.
    return AsyncOpenAI(api_key="unset", base_url=base_url, http_client=http, max_retries=0)


async def post(client: AsyncOpenAI, path: str, body: Body) -> AsyncIterator[object]:
    return unbatched(await body.post(client, path, AsyncStream[object]))


def usage_of(counts: Json, read: str, written: str) -> Usage:
    """`read` and `written` are the API's words for input and output. Its input includes the cached."""
    prompt, output = token_count(counts.get(f"{read}_tokens")), token_count(counts.get(f"{written}_tokens"))
    details = counts | (counts.get(f"{read}_tokens_details") or {})
    cached = token_count(details.get("cached_tokens") or details.get("prompt_cache_hit_tokens"))
    stored = token_count(details.get("cache_write_tokens"))
    reasoning = token_count((counts.get(f"{written}_tokens_details") or {}).get("reasoning_tokens"))
    if counts.get("total_tokens") == prompt + output + reasoning:  # xAI counts reasoning apart
        output += reasoning
    return Usage(max(prompt - cached - stored, 0), output, cached, stored, reasoning=reasoning)

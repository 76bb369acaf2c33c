"""One request through a vendor's SDK: the steps that all four APIs share."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from pi_core.ai.errors import ProviderError
from pi_core.ai.model import ANTHROPIC_VERSION, Model, Request
from pi_core.ai.options import Options
from pi_core.ai.providers.calls import http_call, reporting_response, run_hook
from pi_core.ai.providers.connection import connect, connect_plainly
from pi_core.ai.providers.efforts import marked_effort
from pi_core.ai.providers.encoded_history import encoded_history_of
from pi_core.ai.providers.plain_text import read_markup
from pi_core.ai.providers.wire import Body, Wire
from pi_core.ai.reply import ENDED_EARLY, Reply
from pi_core.ai.unicode import encode_json

DRAIN_SECONDS = 1
CHECK_SECONDS = 15
_STALE_REASONING = (
    r"(?i)(?<!missing a thought_)signature(?!s)|bound to a different conversation|encrypted.content"
    r"|'reasoning' item|'rs_"
)


async def exchange(request: Request, reply: Reply) -> None:
    """The adapter for every built-in API."""
    try:
        await _attempt(request, reply, forget_reasoning=False)
    except ProviderError as error:
        # A gateway may pass the refusal on inside a stream that it has already begun.
        is_lasting = error.status == 400 or (error.status is None and error.kind == "invalid")
        is_refusal = is_lasting and not reply.message.content
        if not (is_refusal and re.search(_STALE_REASONING, str(error))):
            raise
        await _attempt(request, reply, forget_reasoning=True)


async def _attempt(request: Request, reply: Reply, forget_reasoning: bool) -> None:
    model, options, sent = request.model, request.options, None
    try:
        async with http_call(model, options) as call:
            connection = await connect(model)
            wire = connection.wire
            encoded = encoded_history_of(wire, request, forget_reasoning=forget_reasoning)
            body = encoded.body(request)
            reply.tools = encoded.history.tools
            reply.message.provider_thinking_level = marked_effort(request)
            sent = body.summary
            body = _checked(body, wire, options)
            with reporting_response(call, options):
                events = await wire.send(connection.client, model, body)
            reply.start()
            await wire.read(events, reply, model)
            if not reply.finished:
                raise ProviderError(ENDED_EARLY, "transient")
            read_markup(reply, request)
            await _drain(events)
    except ProviderError as error:
        error.sent = sent
        raise


def _checked(body: Body, wire: Wire, options: Options) -> Body:
    """The body as the caller's hook leaves it, if the API takes one of that size."""
    if options.on_payload:
        payload = msgspec.json.decode(b"".join(body.pieces))
        body = Body([encode_json(run_hook(options.on_payload, payload) or payload)])
    if body.size > wire.MAX_BODY_BYTES:
        limit = wire.MAX_BODY_BYTES // 10**6
        raise ProviderError(f"The request body is too large: this API takes {limit} MB.", "overflow")
    return body


async def _drain(events: AsyncIterator[Any]) -> None:
    """Only a body that is read to its end leaves the connection fit for the next request."""
    with contextlib.suppress(Exception):  # the reply is whole, whatever follows it
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in events:
                pass


async def check_credentials(model: Model, path: str) -> None:
    """Fetch a page that needs a key, such as the list of models. Raises `ProviderError`."""
    url, headers = model.endpoint.base_url, {}
    if model.api == "anthropic-messages":
        url, headers = url.removesuffix("/v1") + "/v1", {"anthropic-version": ANTHROPIC_VERSION}
    async with http_call(model, Options()), asyncio.timeout(CHECK_SECONDS):
        connection = await connect_plainly(model.endpoint)
        (await connection.http.get(url + path, headers=headers)).raise_for_status()

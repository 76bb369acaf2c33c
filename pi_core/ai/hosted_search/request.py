"""One side request that holds only the query, with the provider's search as its only tool."""

import asyncio
import datetime
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import structs

from pi_core.ai.hosted_search.services import Findings, SearchService
from pi_core.ai.messages import SystemMessage, Text, UserMessage
from pi_core.ai.model import Model, Request
from pi_core.ai.options import Context, Options
from pi_core.ai.providers.calls import http_call, reporting_response, run_hook
from pi_core.ai.providers.connection import connect
from pi_core.ai.providers.encoded_history import encoded_history_of
from pi_core.ai.providers.wire import Body
from pi_core.ai.reply import Reply
from pi_core.ai.stream import stream
from pi_core.ai.unicode import encode_json

MAX_TOKENS = 8192  # thinking included
RETRIES = 2
SEARCH_SECONDS = 180
INSTRUCTIONS = (
    "Search the web for the user's query, and answer briefly from what you find. Keep versions, names, code "
    "and error texts exact, and cite your sources. Say so if you find nothing. Today is {today}."
)


async def search_web(
    model: Model,
    service: SearchService,
    query: str,
    options: Options,
    stopped: Callable[[], Awaitable[object]],
) -> Findings:
    """It ends early when `stopped` returns. A failure is in the findings, with what it has cost."""
    findings = Findings()
    instructions = INSTRUCTIONS.format(today=datetime.date.today())
    reply = stream(
        structs.replace(model, adapter=partial(_exchange, service, findings)),
        Context([SystemMessage(instructions), UserMessage(query)]),
        structs.replace(
            options, thinking="low", max_tokens=MAX_TOKENS, max_retries=max(options.max_retries, RETRIES)
        ),
    )
    waits = [asyncio.ensure_future(reply.result()), asyncio.ensure_future(stopped())]
    try:
        await asyncio.wait(waits, timeout=SEARCH_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        reply.abort()
        for wait in waits:
            wait.cancel()
    message = await reply.result()
    # A citation ends a block in the middle of a sentence.
    findings.answer = "".join(block.text for block in message.content if isinstance(block, Text)).strip()
    findings.usage = message.usage
    findings.usage.cost.total += findings.searches * service.fee
    endings = {"aborted": "It took too long.", "length": "The answer was cut off."}
    findings.problem = message.error_message or endings.get(message.stop_reason) or findings.problem
    return findings


async def _exchange(service: SearchService, findings: Findings, request: Request, reply: Reply) -> None:
    """The wire format reads the answer as usual, while the service picks out what that would drop."""

    async def observed(events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for event in events:
            with suppress(AttributeError, LookupError, TypeError, ValueError):  # the answer outranks a source
                service.observe(event, findings)
            yield event

    model, options = request.model, request.options
    async with http_call(model, options) as call:
        connection = await connect(model)
        plain = encoded_history_of(connection.wire, request, forget_reasoning=False).body(request)
        payload = msgspec.json.decode(b"".join(plain.pieces)) | {"tools": [service.tool]}
        if options.on_payload:
            payload = run_hook(options.on_payload, payload) or payload
        with reporting_response(call, options):
            events = await connection.wire.send(connection.client, model, Body([encode_json(payload)]))
        reply.start()
        await connection.wire.read(observed(events), reply, model)

"""What a program's own adapter gets from pi: a repaired history, and a way to send a request."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from pi_core.ai.history import History
from pi_core.ai.messages import Json, Message, prompt_of
from pi_core.ai.model import Model, Request
from pi_core.ai.options import Context
from pi_core.ai.providers.calls import http_call, reporting_response
from pi_core.ai.providers.connection import connect_plainly
from pi_core.ai.reply import Reply
from pi_core.ai.unicode import encode_json

if TYPE_CHECKING:
    import httpx2


class RepairedHistory:
    """Extended as the conversation grows, so that old turns are not repaired again."""

    def __init__(self, model: Model, messages: list[Message]) -> None:
        self.model = model
        self.history = History(model, messages)
        system = self.history.system
        self._settled: list[Message] = [system] if prompt_of(system) or system.tools_added else []

    def extend_to(self, messages: list[Message]) -> list[Message]:
        for message in messages[self.history.count :]:
            if turn := self.history.add(message):
                self._settled += [*turn.prompt.messages, turn.reply]
        return self._settled + self.history.prompt.messages


async def serve_by_adapter(request: Request, reply: Reply) -> None:
    model, context = request.model, request.context
    assert model.adapter
    known = context.converted
    is_current = isinstance(known, RepairedHistory) and known.model is model
    if not (is_current and known.history.leads_to(context.messages)):
        known = context.converted = RepairedHistory(model, context.messages)
    reply.tools = known.history.tools
    await model.adapter(Request(model, Context(known.extend_to(context.messages)), request.options), reply)


@asynccontextmanager
async def post(request: Request, path: str, body: Json) -> AsyncIterator[httpx2.Response]:
    """Send `body` to `path` at the model's endpoint, with its auth and the request's hooks.

    The block reads the response as it streams. Any failure leaves it as a `ProviderError` of the right kind.
    """
    endpoint, on_payload = request.model.endpoint, request.options.on_payload
    body = endpoint.frame(body)
    if on_payload:
        body = on_payload(body) or body
    async with http_call(request.model, request.options) as call:
        http = (await connect_plainly(endpoint)).http
        headers = {"content-type": "application/json"}
        outgoing = http.build_request(
            "POST", endpoint.base_url + path, content=encode_json(body), headers=headers
        )
        with reporting_response(call, request.options):
            response = await http.send(outgoing, stream=True)
        if not response.is_success:
            await response.aread()
            response.raise_for_status()
        yield response

"""One request through a vendor's SDK: the steps that all four APIs share."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from pi_core.ai.errors import MAX_BODY_SHOWN, ProviderError, api_error
from pi_core.ai.model import Credentials, Model
from pi_core.ai.providers.adapter import Body
from pi_core.ai.providers.connection import Connection, connect
from pi_core.ai.providers.conversation import conversation_of
from pi_core.ai.providers.http import HttpCall, current_call, headers_for, open_client, proxy_for, redact
from pi_core.ai.reply import ENDED_EARLY, Reply
from pi_core.ai.request import Options, Request
from pi_core.ai.unicode import encode_json
from pi_core.system.imports import importing

DRAIN_SECONDS = 1
CHECK_SECONDS = 15
ANTHROPIC_VERSION = "2026-10-21"  # the SDK's, in which a key is a bearer token
_STALE_REASONING = r"(?i)signature|bound to a different conversation|encrypted.content|'reasoning' item|'rs_"


async def exchange(request: Request, reply: Reply) -> None:
    """The adapter for every built-in API."""
    model = request.model
    credentials = await model.credentials() if model.credentials else Credentials()
    connection = await connect(model)
    try:
        await _attempt(connection, credentials, request, reply, forget_reasoning=False)
    except ProviderError as error:
        # A gateway may pass the refusal on inside a stream that it has already begun.
        is_refusal = error.kind == "invalid" and error.status in (400, None) and not reply.message.content
        if not (is_refusal and re.search(_STALE_REASONING, str(error))):
            raise
        await _attempt(connection, credentials, request, reply, forget_reasoning=True)


async def _attempt(
    connection: Connection, credentials: Credentials, request: Request, reply: Reply, forget_reasoning: bool
) -> None:
    model, options, wire = request.model, request.options, connection.wire
    conversation = conversation_of(wire, request, forget_reasoning=forget_reasoning)
    reply.tool_names = conversation.tool_names
    body = conversation.body(request)
    if options.on_payload:
        payload = msgspec.json.decode(b"".join(body.pieces))
        body = Body([encode_json(options.on_payload(payload) or payload)])
    if body.size > wire.MAX_BODY_BYTES:
        limit = wire.MAX_BODY_BYTES // 10**6
        raise ProviderError(f"The request is over this API's limit of {limit} MB.", "overflow")
    call = HttpCall(headers_for(model, credentials, options.session_id), options.transform_headers)
    current_call.set(call)
    try:
        try:
            events = await wire.send(connection.client, model, body)
        finally:
            _report_response(call, options)
        reply.start()
        await wire.read(events, reply, model)
        if not reply.finished:
            raise ProviderError(ENDED_EARLY, "transient")
        await _drain(events)
    except Exception as error:
        raise _explain(error, call, model, credentials) from None
    finally:
        if call.response is not None:
            await call.response.aclose()


def _report_response(call: HttpCall, options: Options) -> None:
    if options.on_response and call.response is not None:
        try:
            options.on_response(call.response.status_code, dict(call.response.headers))
        except Exception as error:  # not to be taken for a fault of the reply
            raise ProviderError(f"{type(error).__name__}: {error}", "invalid") from None


async def _drain(events: AsyncIterator[Any]) -> None:
    """Only a body that is read to its end leaves the connection fit for the next request."""
    with contextlib.suppress(Exception):  # the reply is whole, whatever follows it
        async with asyncio.timeout(DRAIN_SECONDS):
            async for _ in events:
                pass


async def check_credentials(model: Model, path: str, credentials: Credentials) -> None:
    """Fetch a page that needs a key, such as the list of models. Raises `ProviderError`."""
    headers, url = headers_for(model, credentials), model.base_url
    if model.api == "anthropic-messages":
        headers, url = {"anthropic-version": ANTHROPIC_VERSION} | headers, url.removesuffix("/v1") + "/v1"
    call = HttpCall(headers)
    current_call.set(call)
    try:
        async with asyncio.timeout(CHECK_SECONDS), await asyncio.to_thread(open_client, url) as http:
            (await http.get(url + path)).raise_for_status()
    except Exception as error:
        raise _explain(error, call, model, credentials) from None


def _explain(error: Exception, call: HttpCall, model: Model, credentials: Credentials) -> ProviderError:
    """Any failure of a call as a `ProviderError` that holds no secret."""
    with importing("httpx2"):
        import httpx2

    provider, response = model.provider_name or model.provider, call.response
    # Two of the SDKs wrap what the transport and our hooks raise.
    cause = error if isinstance(error, httpx2.HTTPError | ProviderError) else error.__cause__ or error
    if response is not None and not response.is_success and not isinstance(cause, httpx2.TransportError):
        with contextlib.suppress(httpx2.ResponseNotRead):
            text = redact(response.text, credentials)
            return api_error(provider, response.status_code, text, response.headers)
    # An error inside the stream: `body` is ours and openai's, `details` is google-genai's.
    if inside := getattr(error, "body", None) or getattr(error, "details", None):
        text = redact(inside if isinstance(inside, str) else json.dumps(inside), credentials)
        code = re.search(r'"code": ?"?([45]\d\d)\b', text)
        return api_error(provider, int(code[1]) if code else None, text, {})
    detail = redact(f"{type(cause).__name__}: {cause}".removesuffix(": "), credentials)
    if isinstance(cause, httpx2.RequestError | OSError):
        return _connection_error(provider, model.base_url, detail)
    media_type = response.headers.get("content-type", "") if response is not None else ""
    if re.search("html|/json", media_type) and (str(cause) == ENDED_EARLY or isinstance(cause, ValueError)):
        text = f"{provider} answered with {media_type}, not a stream of events. Check its api and baseUrl."
        return ProviderError(text, "invalid")
    if isinstance(cause, ProviderError):
        return ProviderError(redact(str(cause), credentials), cause.kind)
    if response is None:
        return ProviderError(detail, "invalid")
    text = f"{provider} sent a reply that pi cannot read ({detail[:MAX_BODY_SHOWN]})."
    return ProviderError(text, "transient")


def _connection_error(provider: str, url: str, detail: str) -> ProviderError:
    route, proxy = _address(url), proxy_for(url)
    if proxy:
        route += f" through the proxy {_address(proxy)}"
    text = f"The connection to {provider} at {route} failed ({detail})."
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        return ProviderError(f"{text} To trust a private authority, set SSL_CERT_FILE.", "invalid")
    is_lasting = re.search(r"LocalProtocolError|ProxyError: 40[37]|WRONG_VERSION_NUMBER", detail)
    return ProviderError(text, "invalid" if is_lasting else "transient")


def _address(url: str) -> str:
    """The host and port, without a password."""
    return urlsplit(url).netloc.rpartition("@")[2]

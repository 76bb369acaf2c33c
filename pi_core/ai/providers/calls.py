"""One HTTP call to a model's endpoint: the headers that it carries, and its failure in words."""

import contextlib
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TypeVar
from urllib.parse import urlsplit

from pi_core.ai.endpoint import Headers
from pi_core.ai.errors import MAX_BODY_SHOWN, ProviderError, api_error
from pi_core.ai.model import Model
from pi_core.ai.options import Options
from pi_core.ai.patches import takes_effort_changes, takes_tool_changes
from pi_core.ai.providers.http import HttpCall, current_call, proxy_for
from pi_core.ai.reply import ENDED_EARLY
from pi_core.system.imports import importing

T = TypeVar("T")
_AFFINITY_HEADERS = {
    "openai": ("session-id", "x-client-request-id"),
    "openai-nosession": ("x-client-request-id",),
    "openrouter": ("x-session-id",),
    "mistral": ("x-affinity",),
}


@contextlib.asynccontextmanager
async def http_call(model: Model, options: Options) -> AsyncIterator[HttpCall]:
    """The request that the block makes goes to the model's endpoint. Raises only `ProviderError`."""
    credentials = {name.lower(): value for name, value in (await model.endpoint.auth.headers()).items()}
    headers = _headers_for(model, credentials, options.session_id)
    secrets = list(credentials.values())
    call = HttpCall(model.endpoint, headers, secrets, options.transform_headers, options.idle_timeout)
    current_call.set(call)
    try:
        yield call
    except Exception as error:
        raise _explain(error, call, model) from None
    finally:
        if call.response is not None:
            await call.response.aclose()


@contextlib.contextmanager
def reporting_response(call: HttpCall, options: Options) -> Iterator[None]:
    """Shows `on_response` the response that the block gets, a refusal too."""
    try:
        yield
    finally:
        if options.on_response and call.response is not None:
            run_hook(options.on_response, call.response.status_code, dict(call.response.headers))


def run_hook(hook: Callable[..., T], *args: object) -> T:
    """What a hook raises is not to be taken for a fault of the network or of the reply."""
    try:
        return hook(*args)
    except ProviderError:
        raise
    except Exception as error:
        raise ProviderError(f"{type(error).__name__}: {error}", "invalid") from None


def _headers_for(model: Model, credentials: Headers, session_id: str | None) -> Headers:
    headers, compat = {"accept": "application/json", "user-agent": "pi-python"}, model.compat
    if session_id and compat.send_session_affinity_headers:
        headers |= dict.fromkeys(_AFFINITY_HEADERS.get(compat.session_affinity_format, ()), session_id)
    headers |= credentials
    if betas := _anthropic_betas(model):
        headers["anthropic-beta"] = ",".join(filter(None, (headers.get("anthropic-beta"), *betas)))
    return headers


def _anthropic_betas(model: Model) -> list[str]:
    is_messages = model.api == "anthropic-messages"
    is_used = {
        "thinking-binding-controls-2026-08-01": model.compat.supports_thinking_binding,
        "inline-tools-2026-09-15": is_messages and takes_tool_changes(model),
        "mid-conversation-output-config-2026-07-01": is_messages and takes_effort_changes(model),
    }
    return [beta for beta in is_used if is_used[beta]]


def _explain(error: Exception, call: HttpCall, model: Model) -> ProviderError:
    """Any failure of a call as a `ProviderError` that holds no secret."""
    with importing("httpx2"):
        import httpx2

    provider, response = model.provider_name or model.provider, call.response
    # Two of the SDKs wrap what the transport and our hooks raise.
    cause = error if isinstance(error, httpx2.HTTPError | ProviderError) else error.__cause__ or error
    if response is not None and not response.is_success and not isinstance(cause, httpx2.TransportError):
        with contextlib.suppress(httpx2.ResponseNotRead):
            text = call.redact(response.text)
            return api_error(provider, response.status_code, text, response.headers)
    if inside := getattr(error, "body", None):  # an error inside the stream, ours or openai's
        text = call.redact(inside if isinstance(inside, str) else json.dumps(inside, ensure_ascii=False))
        code = re.search(r'"code": ?"?([45]\d\d)\b', text)
        return api_error(provider, int(code[1]) if code else None, text, {})
    detail = call.redact(f"{type(cause).__name__}: {cause}".removesuffix(": "))
    if isinstance(cause, httpx2.RequestError | OSError):
        return _connection_error(provider, model.endpoint.url, detail)
    media_type = response.headers.get("content-type", "") if response is not None else ""
    if re.search("html|/json", media_type) and (str(cause) == ENDED_EARLY or isinstance(cause, ValueError)):
        text = f"{provider} answered with {media_type}, not a stream of events. Check its api and baseUrl."
        return ProviderError(text, "invalid")
    if isinstance(cause, ProviderError):
        text = call.redact(str(cause))
        return ProviderError(text, cause.kind, status=cause.status, retry_after=cause.retry_after)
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

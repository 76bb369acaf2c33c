"""A failed request, in terms that policy can act on."""

import re
import time
from collections.abc import Mapping
from typing import Literal

from pi_core.system.imports import importing

ErrorKind = Literal["transient", "overflow", "auth", "quota", "invalid"]


class ProviderError(Exception):
    """`str()` is the display text; `retry_after` is the wait that the server asked for, in seconds."""

    def __init__(
        self, text: str, kind: ErrorKind, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after


MAX_BODY_SHOWN = 4000
_RATE_LIMIT = r"rate.limit|too many requests|tokens per min"
_OVERFLOW = (
    r"prompt is too long|request_too_large|exceeds the context window|context_length_exceeded"
    r"|maximum context length|maximum allowed input length|context window exceeded|maximum prompt length is"
    r"|input token count.{0,80}exceeds the maximum|reduce the length of the messages"
    r"|exceeds the available context size|greater than the context length|prompt too long"
    r"|prompt exceeds max length|longer than the model's context length|exceeded model token limit"
    r"|context window exceeds limit|range of input length should be|input is too long"
)
# Codes, not words such as "billing" or "quota exceeded", which per-minute limits use too.
_QUOTA = (
    r"_spend_limit_(reached|exceeded)|insufficient_quota|credit_balance_exhausted|credit balance is too low"
    r"|organization_usage_limit_exceeded|billing_not_active|\"quotaid\": ?\"[^\"]{0,200}perday"
    r"|request too large.{0,300}tokens per min"
)
_BAD_KEY = r"api_key_invalid|incorrect api key|authentication_error|permission_error|invalid_api_key"
_PASSING = r"overloaded|api_error|timeout|server_error|internal|unavailable|rate_limit|network_error"


def classify(status: int | None, body: str, headers: Mapping[str, str]) -> ErrorKind:
    """`status` is `None` for an error that came inside a stream and has no numeric code."""
    text = body[: 4 * MAX_BODY_SHOWN].lower()
    if (status == 413 or re.search(_OVERFLOW, text)) and not re.search(_RATE_LIMIT, text):
        return "overflow"
    if status == 402 or re.search(_QUOTA, text):
        return "quota"
    if status in (401, 403) or (status in (None, 400) and re.search(_BAD_KEY, text)):
        return "auth"
    if advice := headers.get("x-should-retry"):
        return "transient" if advice == "true" else "invalid"
    if status is None:
        is_named = re.search(r'"(code|type)": ?"', text)
        return "invalid" if is_named and not re.search(_PASSING, text) else "transient"
    return "transient" if status in (408, 409, 429) or status >= 500 else "invalid"


def asked_delay(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that the server wants us to wait, however it says so."""
    in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', body)
    after = headers.get("retry-after", "")
    for text, scale in ((headers.get("retry-after-ms", ""), 1000), (after, 1), (in_body and in_body[1], 1)):
        if text and re.fullmatch(r"\d+(\.\d*)?", text):
            return float(text) / scale
    if not after:
        return None
    with importing("email.utils"):
        from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(after)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None


def api_error(provider: str, status: int | None, body: str, headers: Mapping[str, str]) -> ProviderError:
    shown = body.strip()[:MAX_BODY_SHOWN] or "(no body)"
    text = f"{provider} API error ({status}): {shown}" if status else f"{provider} API error: {shown}"
    is_bare_overflow = status == 400 and not body and provider.lower() == "cerebras"
    kind = "overflow" if is_bare_overflow else classify(status, body, headers)
    return ProviderError(text, kind, status=status, retry_after=asked_delay(headers, body))

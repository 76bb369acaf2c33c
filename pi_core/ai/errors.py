"""A failed request, in terms that policy can act on."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from pi_core.system.imports import importing

ErrorKind = Literal["transient", "overflow", "auth", "quota", "invalid"]
NO_FINISH_REASON = "The stream was closed without a finish reason, so the reply may be incomplete."


class SentRequest(Struct):
    """What a request held besides the conversation."""

    fields: dict[str, Any]
    output_limit: int
    thinking: str = ""  # the API's word for the level


class ProviderError(Exception):
    """`str()` is the display text; `retry_after` is the wait that the server asked for, in seconds."""

    def __init__(
        self, text: str, kind: ErrorKind, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after
        self.sent: SentRequest | None = None  # known for the built-in APIs

    @property
    def is_server_fault(self) -> bool:
        return self.status is not None and self.status >= 500

    @property
    def may_be_accident(self) -> bool:
        """Whether the server has not blamed the request, so that the same one may yet work."""
        return self.is_server_fault or (self.status is None and self.kind == "transient")


MAX_BODY_SHOWN = 4000
# Fields in which servers echo the request or the model's output, whose words prove nothing.
_ECHOES = (
    "failed_generation",
    "flagged_input",
    "input",
    "request",
    "request_id",
    "user_id",
    "previous_errors",
)
_RATE_LIMIT = r"rate.?limit|too many requests|tokens per (min|hour|day)|throttl|please wait"
_EXCESS = r"exceed|overflow|too (long|large|big|many|small)|(greater|longer|larger|more) than|surpass|beyond"
_OVERFLOW = (
    r"request_too_large|(entity|payload|body)( is)? too large|decoded body exceeds|reduce the length of"
    rf"|({_EXCESS}|max|only|fit|over the|ran out of).{{0,80}}context.?(length|window|size|limit)"
    rf"|context.?(length|window|size|limit).{{0,80}}({_EXCESS}|reached|full|only)|context.{{0,8}}overflow"
    r"|(prompt|input|conversation|request|messages?|query|context|text)s?( is| was| are)?.?too.(long|large)"
    rf"|(prompt|input|total|request|message|sequence)s?.(tokens?|length|size).{{0,80}}({_EXCESS})"
    rf"|(prompt|input|conversation|messages|request)\b.{{0,40}}({_EXCESS}).{{0,60}}(tokens|max.{{0,16}}len)"
    r"|tokens in (the )?(request|prompt|input).{0,40}(more than|exceed)|too many (\w+ )?tokens"
    r"|max(imum)?.(allowed )?(prompt|input|model|seq(uence)?).(len|tokens)|token.limit.(exceeded|reached)"
    r"|exceed\w* (the )?(model'?s? )?(max\w* )?token limit|tokens_limit_reached|range of input length"
    r"|configured context size|`inputs`.{0,40}must (be <=|have less than)|n_keep.{0,20}n_ctx"
    r"|max_tokens must be at least 1, got -|超长|(上下文|输入).{0,20}(超过|超出|过长)"
)
_NO_OVERFLOW = r"\bimages? (size |dimensions? )?exceed|array too long|(name|id|description)': string too long"
# Codes and whole phrases, not words such as "billing" or "quota exceeded", which per-minute limits use too.
SPENT_CREDIT = (
    r"insufficient.(\w+.)?(quota|balance|credits?|funds)|credit_balance_exhausted|billing_not_active"
    r"|balance is (too low|insufficient)|(used|spent) all (available|of your|your) credits|out of credits"
    r"|(doesn't|does not) have any credits|exhausted (your )?balance|requires more credits|arrearage|余额不足"
)
USAGE_LIMIT = (
    r"spend(ing)?.limit|usage.?limit|quotaid: .{0,200}perday|free-models-per-day|key limit exceeded"
    r"|budget.(has been )?exceeded|exceededbudget|out of budget|request too large.{0,300}tokens per min"
    r"|(daily|weekly|monthly) (\w+ )?(limit|quota|allowance)|code: 1308\b"
)
BLOCKED = (
    r"moderation|flagged|content.?(filter|policy|management)|usage polic|data_?inspection|guardrail"
    r"|content exists risk|inappropriate content|\bsensitive|cyber_policy"
)
_BAD_KEY = r"api_key_invalid|incorrect api key|authentication_error|permission_error|invalid_api_key"
# The model or a gateway's own provider slipped, though the status blames the request.
_SLIP = r"tool_use_failed|output_parse_failed|provider returned (an )?error|insufficient_system_resource"
# Gateways pass on what their own provider said.
_NESTED_CAUSE = (
    r'(?i)(\[\s*)?\{\s*"|(?:^|[:\n-])\s*+(?P<page><(?:!doctype|!--|html|head|body|title|h1|div)\b)'
)
_LASTING = r"invalid_(request|prompt|argument|value|image)|bad.?request|not_found|unsupported|validation"


def wording(text: str) -> str:
    """An error's text in lower case, for patterns to search. JSON becomes lines of `key: value`.

    A web page is left out: it comes from a proxy that has not read the request, and may hold any word.
    """
    return "\n".join(_lines(text[: 4 * MAX_BODY_SHOWN])).lower()


def _lines(value: Any, key: str = "", depth: int = 0) -> Iterator[str]:
    if depth > 12:
        return
    if isinstance(value, str) and (start := re.search(_NESTED_CAUSE, value)):
        if start["page"]:
            yield value[: start.start("page")]
            return
        try:
            inner, end = json.JSONDecoder().raw_decode(value, start.start())
        except (ValueError, RecursionError):
            yield value.replace('\\"', '"')
        else:
            yield value[: start.start()] + value[end:]
            yield from _lines(inner, key, depth + 1)
    elif isinstance(value, dict):
        for name in [name for name in value if name not in _ECHOES]:
            yield from _lines(value[name], name, depth + 1)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _lines(item, key, depth + 1)
    elif value is not None:
        shown = ".".join(map(str, value)) if isinstance(value, list) else value
        yield f"{key}: {shown}" if key and key not in ("message", "msg", "error", "raw") else str(shown)


def classify(status: int | None, body: str, headers: Mapping[str, str]) -> ErrorKind:
    """`status` is `None` for an error that came inside a stream and has no numeric code."""
    text = wording(body)
    if status == 402 or re.search(f"{SPENT_CREDIT}|{USAGE_LIMIT}", text):
        return "quota"
    is_excess = status == 413 or (re.search(_OVERFLOW, text) and not re.search(_NO_OVERFLOW, text))
    if is_excess and status != 429 and not re.search(_RATE_LIMIT, text):
        return "overflow"
    if status in (None, 400, 403) and re.search(BLOCKED, text):
        return "invalid"
    if status in (401, 403) or (status in (None, 400) and re.search(_BAD_KEY, text)):
        return "auth"
    if advice := headers.get("x-should-retry"):
        return "transient" if advice == "true" else "invalid"
    if re.search(_SLIP, text):
        return "transient"
    if status is None:
        return "invalid" if re.search(_LASTING, text) and not re.search(_RATE_LIMIT, text) else "transient"
    return "transient" if status in (408, 409, 424, 425, 429, 498, 499) or status >= 500 else "invalid"


def asked_delay(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that the server wants us to wait, however it says so."""
    in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', body)
    after = headers.get("retry-after", "")
    for text, scale in ((headers.get("retry-after-ms", ""), 1000), (after, 1), (in_body and in_body[1], 1)):
        if text and re.fullmatch(r"\d+(\.\d*)?", text):
            return float(text) / scale
    if not after:
        return _delay_in_words(body)
    with importing("email.utils"):
        from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(after)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None


def _delay_in_words(body: str) -> float | None:
    """Such as Groq's "try again in 2m7.5s", and Azure's "retry after 6 seconds"."""
    amount = r"(\d{1,9}(?:\.\d+)?) ?(ms|millis|h|m|s)[a-z]*"
    said = re.search(rf"(?:again in|retry (?:after|in)) ((?:{amount} ?)+)", body[:MAX_BODY_SHOWN].lower())
    seconds = {"ms": 0.001, "millis": 0.001, "s": 1, "m": 60, "h": 3600}
    return sum(float(count) * seconds[unit] for count, unit in re.findall(amount, said[1])) if said else None


def api_error(provider: str, status: int | None, body: str, headers: Mapping[str, str]) -> ProviderError:
    shown = body.strip()[:MAX_BODY_SHOWN] or "(no body)"
    text = f"{provider} API error ({status}): {shown}" if status else f"{provider} API error: {shown}"
    is_bare_overflow = status == 400 and not body and provider.lower() == "cerebras"
    kind = "overflow" if is_bare_overflow else classify(status, body, headers)
    return ProviderError(text, kind, status=status, retry_after=asked_delay(headers, body))

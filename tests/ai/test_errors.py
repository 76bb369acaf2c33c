import time
from email.utils import formatdate

import pytest

from pi_core.ai.backoff import Backoff
from pi_core.ai.errors import ProviderError, api_error, asked_delay


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow"),
        (400, "The input token count (2000000) exceeds the maximum number of tokens", "overflow"),
        (400, "This model's Maximum Context Length is 8192 tokens", "overflow"),
        (500, "request (9000 tokens) exceeds the available context size (8192 tokens)", "overflow"),
        (413, "<html>Payload Too Large</html>", "overflow"),
        (413, "Request too large for model on tokens per minute (TPM): Limit 8000", "quota"),
        (429, "Request too large for gpt in organization on tokens per min (TPM)", "quota"),
        (429, "Rate limit reached; reduce the length of the messages, or see billing", "transient"),
        (429, 'Quota exceeded, check billing {"quotaId": "RequestsPerMinutePerProject"}', "transient"),
        (429, '{"quotaId": "GenerateRequestsPerDayPerProject"}', "quota"),
        (429, '{"error_code": "enforced_spend_limit_reached"}', "quota"),
        (429, '{"code": "project_spend_limit_exceeded"}', "quota"),
        (429, '{"type": "insufficient_quota"}', "quota"),
        (402, "", "quota"),
        (401, "", "auth"),
        (403, "", "auth"),
        (400, '{"reason": "API_KEY_INVALID"}', "auth"),
        (400, "", "invalid"),
        (404, "no such model", "invalid"),
        *((status, "", "transient") for status in (408, 409, 429, 500, 520, 529)),
    ],
)
def test_errors_are_classified(status, body, kind):
    assert api_error("Host", status, body, {}).kind == kind


def test_the_server_may_overrule_the_status():
    assert api_error("Host", 500, "", {"x-should-retry": "false"}).kind == "invalid"
    assert api_error("Host", 400, "", {"x-should-retry": "true"}).kind == "transient"


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"retry-after": "1.5"}, "", 1.5),
        ({}, '{"retryDelay": "36s"}', 36),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        *(({"retry-after": text}, "", None) for text in ("", "soon", "nan", "-3")),
    ],
)
def test_every_form_of_retry_after_is_read(headers, body, seconds):
    assert asked_delay(headers, body) == seconds


def test_a_wait_of_hours_is_not_waited_for():
    error = api_error("Host", 429, "", {"retry-after": formatdate(time.time() + 7200, usegmt=True)})
    assert 7000 < error.retry_after <= 7200 and delay_before(1, error) is None


def test_backoff_doubles_up_to_its_cap_and_obeys_the_server():
    busy = ProviderError("busy", "transient")
    assert (
        1.5 <= delay_before(1, busy) <= 2
        and 6 <= delay_before(3, busy) <= 8
        and delay_before(5000, busy) <= 60
    )
    assert delay_before(1, ProviderError("busy", "transient", retry_after=30)) == 30
    assert delay_before(1, ProviderError("no", "auth")) is None


def delay_before(retry, error):
    return Backoff(max_retries=retry, retries=retry - 1).next_delay(error)


@pytest.mark.parametrize(
    "body",
    [
        "Context size has been exceeded.",
        "Trying to keep the first 9136 tokens when context the overflows. However, the model is loaded with "
        "context length of only 9000 tokens",
        "Input length (700001 tokens) exceeds the maximum allowed length (536826 tokens).",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens",
        "tokens in request more than max tokens allowed",
        "prompt token count of 140000 exceeds the limit of 128000",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "input length and `max_tokens` exceed context limit: 190000 + 21333 > 200000",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "Input is too long for requested model.",
        "too many tokens: total number of tokens in the prompt cannot exceed 4081",
        "the input length exceeds the context length",
        "Total tokens of image and text exceed max message tokens",
        "Your request exceeded model token limit: 262144",
        "The conversation is too long for this model",
        "Cannot truncate prompt with n_keep (9000) >= n_ctx (4096)",
        "Requested tokens (9000) exceed context window of 4096",
        "Range of input length should be [1, 30720]",
        "decoded body exceeds 4194304 bytes",
        "Prompt 超长",
        r'{"error": {"message": "Provider returned error", "metadata": {"raw": "{\"message\": \"prompt is too'
        r' long\"}"}}}',
    ],
)
@pytest.mark.parametrize("status", [400, 500, None])
def test_an_overflow_is_known_in_many_wordings(status, body):
    assert api_error("Host", status, body, {}).kind == "overflow"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        *(
            (None, f'{{"code": "{code}"}}', "transient")
            for code in ("slow_down", "server_busy", "upstream_stream_read_error", "never_seen_before")
        ),
        (None, '{"type": "error", "code": null, "message": "Oops"}', "transient"),
        (400, '{"message": "Provider returned error"}', "transient"),
        (
            400,
            '{"type": "invalid_request_error", "code": "tool_use_failed", '
            '"failed_generation": "prompt is too long, insufficient_quota"}',
            "transient",
        ),
        (500, "context deadline exceeded", "transient"),
        (400, "ThrottlingException: Too many tokens, please wait before trying again.", "invalid"),
        (429, "Too many tokens, please wait before trying again.", "transient"),
        (429, "Requests have exceeded token rate limit of your current pricing tier.", "transient"),
        (400, "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens", "invalid"),
        (400, "messages.1.content.0.image.source.base64: image exceeds 5 MB maximum", "invalid"),
        (403, "Your input was flagged for violence: the model requires moderation", "invalid"),
        (403, "Your team has either used all available credits or reached its limit", "quota"),
        (400, "You have reached your specified API usage limits.", "quota"),
        (429, "Rate limit exceeded: free-models-per-day", "quota"),
    ],
)
def test_the_wording_corrects_the_status(status, body, kind):
    assert api_error("Host", status, body, {}).kind == kind


@pytest.mark.parametrize(
    ("body", "seconds"),
    [("Please try again in 2m7.5s.", 127.5), ("try again in 250ms", 0.25), ("Retry after 6 seconds.", 6)],
)
def test_a_wait_may_be_asked_for_in_words(body, seconds):
    assert asked_delay({}, body) == seconds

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

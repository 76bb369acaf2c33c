"""Streams that bend the rules of server-sent events."""

import gzip
import json
import random
import re

import pytest

from pi_core.ai.model import APIS
from pi_core.ai.providers.batches import as_one_event
from pi_core.ai.providers.framing import EventMender
from tests.ai.test_dialects import CHAT, GEMINI, MESSAGES, RESPONSES, candidate, chunk, play
from tests.support.llm import FakeLLM
from tests.support.models import ask, fake_model
from tests.support.wire import ENCODERS, Events, Refusal, Reply, Text, say

ANSWER = "an answer in several pieces"


def spread(body):
    def lines(match):
        text = json.dumps(json.loads(match[1]), indent=1)
        return "\n".join(f"data: {line}" for line in text.split("\n")).encode()

    return re.sub(rb"data: (\{.*)", lines, body)


SLIPS = {
    "no last blank line": lambda body: body.replace(b"data: [DONE]\n\n", b"").rstrip(),
    "no blank lines": lambda body: body.replace(b"\n\n", b"\n"),
    "no space": lambda body: body.replace(b"data: ", b"data:"),
    "no field names": lambda body: re.sub(rb"event: .*\n|data: ", b"", body),
    "CRLF": lambda body: body.replace(b"\n", b"\r\n"),
    "CR": lambda body: body.replace(b"\n", b"\r"),
    "BOM": lambda body: b"\xef\xbb\xbf" + body,
    "keep-alives": lambda body: body.replace(
        b"\n\n",
        b"\n\n: \xff\n\nevent: ping\ndata: {}\n\nevent: ping\n\ndata:\n\ndata: null\n\nid: 1\nretry: 5\n\n",
    ),
    "several data lines": spread,
    "end marker": lambda body: body + b"data: [DONE]\n\n",
}


def body_of(api):
    return b"".join(ENCODERS[api](say(ANSWER), "fake-model", "c2ln"))


@pytest.mark.parametrize("api", APIS)
async def test_loose_framing_loses_nothing(api):
    with FakeLLM(*(Events([slip(body_of(api))]) for slip in SLIPS.values())) as llm:
        model = fake_model(llm, api)
        answers = {name: await ask(model) for name in SLIPS}
    assert {name: a.error or a.message.text for name, a in answers.items()} == dict.fromkeys(SLIPS, ANSWER)


@pytest.mark.parametrize("api", APIS)
async def test_a_byte_that_is_not_utf8_costs_one_character(api):
    answer, _ = await play(api, body_of(api).replace(b"answer", b"ans\xffer"))
    assert answer.message.text == ANSWER.replace("w", "\ufffd")


def test_where_the_chunks_are_cut_makes_no_difference():
    def events(chunks):
        mender = EventMender()
        text = b"".join([*map(mender.feed, chunks), mender.finish()])
        return [json.loads(line[6:]) for line in text.splitlines() if line]

    rng = random.Random(1)
    for api in APIS:
        body = body_of(api).replace(b"answer", "né😀".encode())
        for name in SLIPS.keys() - {"end marker", "no last blank line"}:
            loose = SLIPS[name](body)
            for _ in range(10):
                cuts = sorted(rng.sample(range(1, len(loose)), 40))
                pieces = [loose[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
                assert events(pieces) == events([body]), (api, name)


async def test_a_broken_event_fails_the_reply_and_leaves_no_hole():
    answer, _ = await play(CHAT, chunk(content="a"), b'data: {"choices": [\n\n', chunk("stop", content="c"))
    assert answer.error.kind == "transient"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "event", [b"event: error\ndata: it broke\n\n", b'error: {"message": "it broke"}\n\n']
)
async def test_an_error_in_any_frame_is_reported_and_retried(api, event):
    answer, _ = await play(api, event)
    assert answer.error.kind == "transient" and "it broke" in str(answer.error)


class Page(Refusal):
    """A body that is sent whole."""

    def body(self):
        return self.message


WHOLE = {
    CHAT: {"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]},
    MESSAGES: {"type": "message", "content": [{"type": "text", "text": ANSWER}], "stop_reason": "end_turn"},
    RESPONSES: {"object": "response", "output": [{"type": "message", "content": [{"text": ANSWER}]}]},
    GEMINI: [candidate({"text": ANSWER[:5]}), candidate({"text": ANSWER[5:]}, finish="STOP")],
}


@pytest.mark.parametrize("api", APIS)
async def test_a_reply_may_come_whole_or_compressed(api):
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/event-stream"}
    pages = Page(200, json.dumps(WHOLE[api], indent=2).encode()), Page(200, gzip.compress(body_of(api)))
    pages[1].headers = headers
    with FakeLLM(*pages) as llm:
        model = fake_model(llm, api)
        assert [(await ask(model)).message.text for _ in pages] == [ANSWER, ANSWER]


@pytest.mark.parametrize("api", APIS)
async def test_a_long_reply_is_whole_whether_it_comes_at_once_or_trickles_in(api):
    text = " ".join(map(str, range(300)))
    with FakeLLM(Reply([Text(text)], chunk=5), Reply([Text(text)], chunk=5, rate=1000)) as llm:
        model = fake_model(llm, api)
        assert [(await ask(model)).message.text for _ in range(2)] == [text, text]
    assert len(llm.connections) == 1


@pytest.mark.parametrize("odd", [b'data: {"error":{}}\n\n', b"data: [DONE]\n\n", b'data: {"cut\n\n'])
def test_events_travel_as_one_unless_the_sdk_must_see_one_of_them(odd):
    events = b'data: {"a":"\\n\\ndata: "}\n\ndata: {"b":2}\n\n'
    assert json.loads(as_one_event(events).removeprefix(b"data: ")) == [{"a": "\n\ndata: "}, {"b": 2}]
    assert as_one_event(events + odd) == events + odd

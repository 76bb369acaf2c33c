"""The contract of the stream, whatever the API."""

import asyncio
import json
import random
import re

import msgspec
import pytest

from pi_core.ai import reply as reply_module
from pi_core.ai.arguments import is_worth_parsing, parse_partial
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import Text, Thinking, ToolCall
from pi_core.ai.model import Model
from pi_core.ai.options import Context, Options
from pi_core.ai.scripted import Script
from pi_core.ai.stream import stream, warm_up

WELL_FORMED = r"start( (text|thinking|toolcall)_start( \2_delta)* \2_end)* done"


def played(adapter, **options):
    return stream(Model("test", "model", "test", adapter=adapter), Context(), Options(**options))


def as_utf16_units(text):
    """As a JavaScript server holds it, so that a split may fall inside an emoji."""
    data = text.encode("utf-16-le")
    return "".join(chr(int.from_bytes(data[n : n + 2], "little")) for n in range(0, len(data), 2))


def split(text, rng):
    cuts = sorted(rng.randrange(len(text) + 1) for _ in range(rng.randrange(25)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@pytest.mark.parametrize("seed", range(40))
async def test_any_split_at_any_speed_gives_the_same_message_in_good_order(seed, monkeypatch):
    monkeypatch.setattr(reply_module, "MERGE_SECONDS", 0.0005)
    rng = random.Random(seed)
    texts = ["".join(rng.choices('ab "\\\n{é😀', k=rng.randrange(40))) for _ in range(rng.randrange(5))]
    blocks = [
        rng.choice([Text(text), Thinking(text), ToolCall("id", "write", {"a": [text, 1]})]) for text in texts
    ]
    sources = [
        json.dumps(block.arguments, ensure_ascii=rng.random() < 0.5) if isinstance(block, ToolCall) else text
        for block, text in zip(blocks, texts, strict=True)
    ]

    async def adapter(request, reply):
        for block, source in zip(blocks, sources, strict=True):
            index = reply.open(
                ToolCall("id", "write", {}) if isinstance(block, ToolCall) else type(block)("")
            )
            for piece in split(as_utf16_units(source), rng):
                reply.add(index, piece)
                await asyncio.sleep(rng.choice([0, 0, 0, 0, 0, 0.0005]))
            reply.close(index)
        reply.finish("stop")

    answer, events, pause = played(adapter), [], rng.choice([0, 0.001, 0.005])
    async for event in answer:
        msgspec.json.encode(getattr(event, "partial", None))  # refuses a half surrogate
        events.append(event)
        await asyncio.sleep(pause)
    assert re.fullmatch(WELL_FORMED, " ".join(event.type for event in events))
    assert (await answer.result()).content == blocks
    deltas = [event for event in events if isinstance(event, BlockDelta)]
    assert ["".join(d.delta for d in deltas if d.content_index == n) for n in range(len(blocks))] == sources


async def test_the_first_delta_goes_at_once_and_the_rest_wait_for_the_tick():
    seen = asyncio.Event()

    async def adapter(request, reply):
        index = reply.open(Text(""))
        reply.add(index, "a")
        assert reply.message.text == "a"
        reply.add(index, "b")
        assert (reply.message.text, reply.message.stop_reason) == ("a", "pending")
        await seen.wait()
        reply.finish("stop")

    async for event in played(adapter):
        if isinstance(event, BlockDelta) and event.partial.text == "ab":
            seen.set()
    assert event.type == "done"


async def test_a_consumer_that_comes_late_finds_one_delta_for_each_block(monkeypatch):
    monkeypatch.setattr(reply_module, "MERGE_SECONDS", 0)
    answer = stream(Script("word " * 2000).model, Context())
    await answer.result()
    assert [event.type async for event in answer] == ["start", "text_start", "text_delta", "text_end", "done"]


@pytest.mark.parametrize(
    "text",
    ['{"path": "a', "[1]", '{"a": 1}{"a": 2}', '{"a": 1} x', "[" * 100_000, '{"a": NaN}'],
    ids=range(6),
)
async def test_a_call_with_broken_arguments_is_marked_and_keeps_no_scraps(text):
    async def adapter(request, reply):
        reply.add(reply.open(ToolCall("id", "write", {})), text)
        reply.finish("stop")

    answer = played(adapter)
    assert (await answer.result()).calls[0].arguments == {} and list(answer.broken_calls) == [0]


@pytest.mark.parametrize("size", [30, 9000])
def test_partial_arguments_show_a_prefix_of_the_text(size):
    content = "x" * size + 'a "quote", a \\ and 😀\n'
    whole = json.dumps({"path": "a.py", "edits": [{"newText": content}]})
    for end in range(len(whole) - 50, len(whole) + 1):
        shown = parse_partial(whole[:end])["edits"][0]["newText"]
        assert len(shown) > size - 20 and content.startswith(shown.removesuffix("\ufffd"))
    assert parse_partial("nonsense") == parse_partial("") == {}


def test_parsing_long_arguments_costs_linear_time_in_all():
    parsed = total = 0
    for size in range(8192, 2_000_000, 100):
        if is_worth_parsing(size, parsed):
            parsed, total = size, total + size
    assert total < 6 * 2_000_000


async def test_an_abort_before_the_request_is_the_only_event():
    answer = stream(Script("never").model, Context())
    answer.abort()
    assert [(event.type, event.reason) async for event in answer] == [("error", "aborted")]


async def test_a_failure_after_the_start_keeps_the_text_and_is_not_asked_again():
    script = Script(["so far", ProviderError("reset", "transient")], "again")
    message = await stream(script.model, Context(), Options(max_retries=3)).result()
    assert (message.text, message.stop_reason, len(script.requests)) == ("so far", "error", 1)


async def test_an_unknown_api_is_an_event_not_an_exception():
    model = Model("test", "model", "carrier-pigeon")
    await warm_up(model)
    assert "carrier-pigeon" in (await stream(model, Context()).result()).error_message

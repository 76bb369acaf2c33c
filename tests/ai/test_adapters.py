"""What all four APIs do alike, each through its own SDK."""

import asyncio
import json
import random

import msgspec
import pytest

from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import (
    AssistantMessage,
    Image,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolSpec,
    UserMessage,
)
from pi_core.ai.options import Context
from pi_core.ai.stream import stream
from pi_core.models.registry import Registry
from tests.support import wire
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, fake_model, opening, result_of, write_providers
from tests.support.wire import APIS, Call, Events, Refusal, Reply, say, use

pytestmark = pytest.mark.parametrize("api", APIS)
ENDLESS = Reply([wire.Text("word " * 5000)], rate=200)


async def test_thinking_text_calls_usage_and_cost_arrive(api):
    blocks = [wire.Thinking("Let me see. " * 3), wire.Text("Café ☕ " * 5), Call("read", {"path": "a.py"})]
    with FakeLLM(Reply(blocks, input_tokens=1000, cached_tokens=600)) as llm:
        model = fake_model(llm, api, cost={"input": 10, "output": 50, "cacheRead": 1, "cacheWrite": 0})
        message = (await ask(model)).message
    assert [type(block) for block in message.content] == [Thinking, Text, ToolCall], message.error_message
    assert (message.content[0].thinking, message.text) == (blocks[0].text, blocks[1].text)
    assert (message.stop_reason, message.calls[0].arguments) == ("toolUse", {"path": "a.py"})
    usage = message.usage
    assert (usage.input, usage.cache_read, usage.output, usage.total_tokens) == (400, 600, 20, 1020)
    assert usage.cost.total == pytest.approx((400 * 10 + 600 + 20 * 50) / 1e6)


async def test_a_tool_loop_replays_its_reasoning_over_one_connection(api):
    step = Reply([wire.Thinking("PONDER"), Call("read", {"path": "a"})])
    with FakeLLM(step, step, say("ok")) as llm:
        model, context = fake_model(llm, api, reasoning=True), opening()
        while calls := (await ask(model, context, thinking="high")).message.calls:
            context.messages += map(result_of, calls)
    mark = "thoughtSignature" if api == "google-generative-ai" else "PONDER"
    assert [request.text.count(mark) for request in llm.requests] == [0, 1, 2]
    assert len({request.client_port for request in llm.requests}) == 1


@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize("sees", [True, False])
async def test_images_reach_only_models_that_see(api, is_error, sees):
    with FakeLLM(use("read", path="a.png")) as llm:
        model = fake_model(llm, api, input=["text", "image"] if sees else ["text"])
        context = opening([Text("look"), Image("UFJPTVBU", "image/png")])
        (call,) = (await ask(model, context)).message.calls
        context.messages.append(result_of(call, Image("UkVTVUxU", "image/png"), is_error=is_error))
        await ask(model, context)
    sent = llm.requests[1].text
    assert ("UFJPTVBU" in sent, "UkVTVUxU" in sent, "cannot read images" in sent) == (sees, sees, not sees)


async def test_the_output_limit_is_a_length_stop(api):
    with FakeLLM(Reply([wire.Text("so far")], hit_limit=True)) as llm:
        assert (await ask(fake_model(llm, api))).message.stop_reason == "length"


@pytest.mark.parametrize("drop", [False, True])
async def test_a_stream_that_ends_early_is_a_passing_error_and_keeps_its_text(api, drop):
    with FakeLLM(Reply([wire.Text("word " * 100)], cut_at=0.6, drop=drop)) as llm:
        answer = await ask(fake_model(llm, api))
    assert (answer.message.stop_reason, answer.error.kind) == ("error", "transient")
    assert answer.message.text.startswith("word word")


def places(node):
    """Every container in a JSON value, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.filterwarnings("ignore:.*is not a valid")
async def test_a_value_of_the_wrong_type_never_hangs_or_spoils_the_session(api):
    reply = Reply([wire.Thinking("hm"), wire.Text("word " * 5), Call("read", {"path": "a"})])
    frames = [frame.partition(b"data: ")[2] for frame in wire.ENCODERS[api](reply, "m", "c2ln")]
    rng = random.Random(1)
    with FakeLLM(strict=False) as llm:
        model = fake_model(llm, api, cost={"input": 1, "output": 1})
        for _ in range(120):
            events = [json.loads(frame) for frame in frames if b"[DONE]" not in frame]
            node, key = rng.choice(list(places(events)))
            node[key] = rng.choice([None, True, 5, 1.5, "7", ["x"], {"a": 1}])
            llm.steps.append(Events([f"data: {json.dumps(event)}\n\n".encode() for event in events]))
            answer = await ask(model, context := opening())
            saved = msgspec.json.decode(msgspec.json.encode(answer.message), type=AssistantMessage)
            assert saved == answer.message and not (saved.error_message or "").startswith("TypeError")
            context.messages += map(result_of, saved.calls)
            assert (await ask(model, context)).error is None


async def test_a_page_in_place_of_a_stream_points_to_the_base_url(api):
    with FakeLLM(Refusal(200, "welcome", headers={"Content-Type": "text/html"})) as llm:
        llm.steps[0].body = lambda: b"<html>Welcome</html>"
        error = (await ask(fake_model(llm, api))).error
    assert error.kind == "invalid" and "text/html" in str(error) and "baseUrl" in str(error)


async def test_arguments_go_back_exactly_as_they_came(api):
    arguments = {"old_text": None, "camelCase": [{"_x": {}, "config": ""}], "n": 2**60}
    with FakeLLM(use("read", **arguments)) as llm:
        model, context = fake_model(llm, api), opening()
        await ask(model, context)
        await ask(model, context)
    assert json.dumps(arguments).replace(" ", "") in llm.requests[1].text.replace(" ", "").replace("\\", "")


async def test_abort_hangs_up_and_the_next_request_holds_the_partial_text(api):
    with FakeLLM(ENDLESS) as llm:
        model, context = fake_model(llm, api), opening()
        answer = stream(model, context)
        async for event in answer:
            if isinstance(event, BlockDelta):
                answer.abort()
        assert (event.type, event.reason, answer.error) == ("error", "aborted", None)
        while not llm.requests[0].hung_up:
            await asyncio.sleep(0.005)
        context.messages += [event.message, UserMessage("go on")]
        assert (await ask(model, context)).message.text == "done"
    assert "word word" in llm.requests[1].text and "interrupted" in llm.requests[1].text


async def test_a_refusal_is_asked_once_and_never_shows_the_key(api):
    with FakeLLM(Refusal(429, f"slow down, {KEY}" + "x" * 9000, headers={"Retry-After": "7"})) as llm:
        answer = await ask(fake_model(llm, api))
    assert [event.type async for event in answer] == ["error"]
    assert (answer.error.kind, answer.error.retry_after, len(llm.requests)) == ("transient", 7, 1)
    text = answer.message.error_message
    assert text.startswith("fake API error (429): {") and KEY not in text and len(text) < 4100
    assert (answer.message.content, answer.message.usage.total_tokens) == ([], 0)


async def test_max_retries_asks_again_before_the_start(api):
    with FakeLLM(Refusal(503, "busy"), Refusal(529, "busy"), say("ok")) as llm:
        answer = await ask(fake_model(llm, api), max_retries=2, retry_delay=0.001)
    assert answer.message.text == "ok" and len({request.raw for request in llm.requests}) == 1


async def test_a_closed_port_is_a_passing_error_that_names_the_host(api):
    with FakeLLM() as llm:
        model = fake_model(llm, api)
    error = (await ask(model)).error
    assert error.kind == "transient" and f"127.0.0.1:{llm.server_port}" in str(error)


async def test_the_hooks_see_and_change_the_exchange(api):
    seen = []
    with FakeLLM() as llm:
        await ask(
            fake_model(llm, api),
            transform_headers=lambda headers: headers | {"x-saw-key": str(KEY in str(headers))},
            on_payload=lambda body: json.loads(json.dumps(body).replace("Be brief.", "Be long.")),
            on_response=lambda status, headers: seen.append((status, headers["content-type"])),
        )
    assert llm.requests[0].headers["x-saw-key"] == "True" and "Be long." in llm.requests[0].text
    assert seen == [(200, "text/event-stream")]


@pytest.mark.parametrize("hook", ["transform_headers", "on_payload", "on_response"])
async def test_a_hook_that_raises_is_the_only_event(api, hook):
    def broken(*_):
        raise RuntimeError("my hook broke")

    with FakeLLM() as llm:
        answer = await ask(fake_model(llm, api), **{hook: broken})
    assert [event.type async for event in answer] == ["error"]
    assert answer.error.kind == "invalid" and "my hook broke" in str(answer.error)


async def test_the_vendors_variables_reach_no_other_host(api, monkeypatch):
    for name in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "GOOGLE_API_KEY",
    ):
        monkeypatch.setenv(name, "AMBIENT")
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Team: AMBIENT\nAuthorization: AMBIENT")
    with FakeLLM() as llm:
        write_providers(mine={"api": api, "baseUrl": llm.base_url(api)})
        assert (await ask(Registry().get("mine", "any"))).message.text == "done"
    headers = llm.requests[0].headers
    assert "AMBIENT" not in str(headers) and not headers.keys() & {"authorization", "x-goog-api-key"}


async def test_a_redirect_is_not_followed(api):
    with (
        FakeLLM() as other,
        FakeLLM(Refusal(307, "moved", headers={"Location": f"{other.url}/v1/messages"})) as llm,
    ):
        error = (await ask(fake_model(llm, api))).error
    assert (error.status, error.kind, other.requests) == (307, "invalid", [])


async def test_a_local_server_may_be_silent_for_longer_than_a_remote_one(api, monkeypatch):
    monkeypatch.setattr("pi_core.ai.providers.http.SILENCE_SECONDS", 0.001)
    with FakeLLM(Reply([wire.Text("slow")], rate=100)) as llm:
        assert (await ask(fake_model(llm, api))).message.stop_reason == "stop"


async def test_a_key_with_a_line_break_is_refused_unshown(api):
    with FakeLLM() as llm:
        write_providers(mine={"api": api, "baseUrl": llm.base_url(api), "apiKey": "SECRET\r\nX-More: 1"})
        error = (await ask(Registry().get("mine", "any"))).error
    assert (error.kind, llm.requests) == ("auth", []) and "SECRET" not in str(error)


async def test_an_awkward_tool_is_offered_in_a_portable_form_and_called_by_its_own_name(api):
    schema = {"anyOf": [{"properties": {"kind": {"const": "a"}}}, {"$ref": "#/$defs/B"}], "$defs": {"B": {}}}
    context = Context(
        [SystemMessage("", tools_added=[ToolSpec("2.db/query", "", schema)]), UserMessage("hi")]
    )

    def call_it(request):
        return use(next(word for word in request.text.split('"') if "query" in word))

    with FakeLLM(call_it) as llm:
        model = fake_model(llm, api)
        assert (await ask(model, context)).message.calls[0].name == "2.db/query"
        await ask(model, context)
    assert '"enum": ["a"]' in llm.requests[0].text and "$defs" in llm.requests[0].text

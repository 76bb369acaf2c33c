"""The ways in which the APIs, their hosts and their models differ."""

import pytest

from pi_core.ai.messages import Image, Text, UserMessage
from pi_core.ai.options import Context
from tests.support.llm import KEY, FakeLLM
from tests.support.models import ask, fake_model, opening, result_of, vendor_model
from tests.support.wire import Events

MESSAGES, RESPONSES = "anthropic-messages", "openai-responses"
CHAT, GEMINI = "openai-completions", "google-generative-ai"


async def request_to(name, context=None, **options):
    with FakeLLM() as llm:
        await ask(vendor_model(llm, name), context, **options)
    return llm.requests[0]


async def play(api, *events, **entry):
    """The answer that these events make, and the body of the request that replays it."""
    with FakeLLM(Events(list(events)), strict=False) as llm:
        model, context = fake_model(llm, api, **entry), opening()
        answer = await ask(model, context)
        context.messages += map(result_of, answer.message.calls)
        await ask(model, context)
    return answer, llm.requests[1].body


def block(index, content, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": content}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def claude_stop(reason, usage=None, **more):
    return [
        {"type": "message_delta", "delta": {"stop_reason": reason, **more}, "usage": usage},
        {"type": "message_stop"},
    ]


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def call_chunk(index, call_id, name, arguments):
    return chunk(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    )


def candidate(*parts, finish=None):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "finishReason": finish}]}


def response(status, **fields):
    return {"type": f"response.{status}", "response": {"status": status, **fields}}


def item(stage, index, **fields):
    return {"type": f"response.output_item.{stage}", "output_index": index, "item": fields}


@pytest.mark.parametrize(
    ("name", "level", "expected"),
    [
        ("anthropic/claude-haiku-4-5", "medium", '"type": "enabled", "budget_tokens": 8192'),
        ("anthropic/claude-sonnet-4-5-20250929", "off", '"thinking": {"type": "disabled"}'),
        ("anthropic/claude-opus-4-6", "xhigh", '"effort": "max"'),
        ("anthropic/claude-opus-5", "off", '"thinking": {"type": "disabled"}'),
        ("anthropic/claude-sonnet-5-5", "off", '"thinking": {"type": "between_tools"}'),
        ("anthropic/claude-opus-5-6", "off", '"effort": "low"'),
        ("anthropic/claude-fable-9", "xhigh", '"prefix_mismatch_behavior": "drop_block"'),
        ("openai/gpt-6.2-sol", "off", '"reasoning": {"effort": "low", "summary": "auto"}'),
        ("openai/gpt-6-luna", "off", '"reasoning": {"effort": "none"}'),
        (
            "xai/grok-4.7",
            "max",
            '"include": ["reasoning.encrypted_content"], "reasoning": {"effort": "xhigh"',
        ),
        ("google/gemini-4-argon", "minimal", '"thinkingLevel": "LOW"'),
        ("google/gemini-3.5-flash", "off", '"thinkingLevel": "MINIMAL"'),
        ("google/gemini-2.5-flash", "off", '"thinkingBudget": 0'),
        ("google/gemini-2.5-pro", "off", '"thinkingBudget": 1024'),
        ("deepseek/deepseek-v4-pro", "medium", '"thinking": {"type": "enabled"}, "reasoning_effort": "high"'),
        ("deepseek/deepseek-v4-pro", "off", '"thinking": {"type": "disabled"}'),
        ("mistral/mistral-medium-latest", "off", '"reasoning_effort": "none"'),
        ("groq/openai/gpt-oss-120b", "max", '"reasoning_effort": "high"'),
        ("openrouter/anthropic/claude-opus-5.5", "high", '"reasoning": {"effort": "high"}'),
        ("openrouter/anthropic/claude-opus-5.5", "max", '"reasoning": {"effort": "max"}'),
        ("openrouter/anthropic/claude-sonnet-5.5", "off", '"reasoning": {"effort": "low"}'),
        ("openrouter/openai/gpt-5.5-pro", "low", '"reasoning": {"effort": "medium"}'),
        ("anthropic/claude-sonnet-5-6", "off", '"effort": "low"'),
        ("mistral/mistral-large-4", "off", '"reasoning_effort": "low"'),
    ],
)
async def test_a_thinking_level_takes_the_form_that_the_model_accepts(name, level, expected):
    assert expected in (await request_to(name, thinking=level)).text


async def test_a_thinking_budget_gives_way_to_a_small_output_limit():
    request = await request_to("anthropic/claude-haiku-4-5", thinking="high", max_tokens=1500)
    assert (request.body["max_tokens"], request.body["thinking"]) == (1500, {"type": "disabled"})


async def test_each_vendor_gets_its_cache_marks_and_session_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    claude = await request_to("anthropic/claude-opus-5-5", session_id="S")
    assert (
        "cache_control" in claude.body["system"][0]
        and "cache_control" in claude.body["messages"][0]["content"][0]
    )
    assert "thinking-binding-controls-2026-08-01" in claude.headers["anthropic-beta"].split(",")
    assert claude.headers["authorization"] == f"Bearer {KEY}" and claude.headers["anthropic-version"]
    gpt = await request_to("openai/gpt-6.2-sol", session_id="S")
    assert (
        gpt.body["prompt_cache_key"] == gpt.headers["session-id"] == gpt.headers["x-client-request-id"] == "S"
    )
    assert gpt.headers["openai-organization"] == "org-1"
    routed = await request_to("openrouter/anthropic/claude-opus-5.5", session_id="S")
    assert (routed.headers["x-session-id"], routed.text.count("cache_control")) == ("S", 2)
    mistral = await request_to("mistral/mistral-medium-latest", session_id="S")
    assert mistral.body["prompt_cache_key"] == mistral.headers["x-affinity"] == "S"
    plain = await request_to("groq/openai/gpt-oss-120b", session_id="S")
    assert "cache" not in plain.text and not plain.headers.keys() & {"session-id", "openai-organization"}


@pytest.mark.parametrize(
    ("window", "used", "limit"),
    [(200_000, 1000, 16_384), (200_000, 165_000, 10_250), (4096, 1000, 2072), (4096, 4000, 1024)],
)
async def test_the_output_limit_fits_the_window(window, used, limit):
    with FakeLLM() as llm:
        await ask(fake_model(llm, CHAT, contextWindow=window), input_tokens=used)
    assert llm.requests[0].body["max_tokens"] == limit


async def test_a_body_over_the_cap_is_an_overflow_and_is_not_sent():
    with FakeLLM() as llm:
        context = Context([UserMessage([Image("A" * 21_000_000, "image/png")])])
        assert (await ask(fake_model(llm, GEMINI), context)).error.kind == "overflow"
    assert llm.requests == []


async def test_claude_blocks_that_start_full_are_unknown_or_are_redacted():
    usage = {
        "input_tokens": 5,
        "cache_creation_input_tokens": 100,
        "cache_creation": {"ephemeral_1h_input_tokens": 40},
    }
    answer, replay = await play(
        MESSAGES,
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "something_new"},
        *block(0, {"type": "redacted_thinking", "data": "OPAQUE"}),
        *block(1, {"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "SIG"}),
        *block(2, {"type": "new_kind"}, {"type": "text_delta", "text": "ignored"}),
        *block(3, {"type": "text", "text": "a\ud83d"}, {"type": "text_delta", "text": "\ude00"}),
        *block(4, {"type": "tool_use", "id": "t", "name": "read", "input": {"path": "p"}}),
        *claude_stop("tool_use", {"input_tokens": None, "output_tokens": 9}),
        cost={"input": 2, "cacheWrite": 2.5},
    )
    assert replay["messages"][1]["content"] == [
        {"type": "redacted_thinking", "data": "OPAQUE"},
        {"type": "thinking", "thinking": "", "signature": "SIG"},
        {"type": "text", "text": "a😀"},
        {"type": "tool_use", "id": "t", "name": "read", "input": {"path": "p"}},
    ]
    assert (answer.message.usage.input, answer.message.usage.output) == (5, 9)
    assert answer.message.usage.cost.cache_write == pytest.approx((60 * 2.5 + 40 * 4) / 1e6)


async def test_a_paused_turn_is_kept_and_sent_back():
    answer, replay = await play(
        MESSAGES, *block(0, {"type": "text", "text": "so"}), *claude_stop("pause_turn")
    )
    assert (answer.message.stop_reason, answer.message.raw_stop_reason) == ("stop", "pause_turn")
    assert replay["messages"][1]["content"] == [{"type": "text", "text": "so"}]


@pytest.mark.parametrize(("level", "filled"), [("high", {"on": True, "how": "high"}), ("off", {})])
async def test_chat_template_variables_are_filled_in(level, filled):
    written = {"on": {"$var": "thinking.enabled", "omitWhenOff": True}, "how": {"$var": "thinking.effort"}}
    compat = {"thinkingFormat": "chat-template", "chatTemplateKwargs": written | {"fixed": 1}}
    with FakeLLM() as llm:
        await ask(fake_model(llm, CHAT, reasoning=True, compat=compat), thinking=level)
    assert llm.requests[0].body["chat_template_kwargs"] == filled | {"fixed": 1}


@pytest.mark.parametrize(
    ("reason", "stop"), [("STOP", "stop"), ("eos_token", "stop"), ("max_tokens", "length")]
)
async def test_chat_hosts_have_their_own_words_for_the_end(reason, stop):
    assert (await play(CHAT, chunk(reason, content="ok")))[0].message.stop_reason == stop


async def test_responses_items_interleave_and_their_final_values_win():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "E"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "read", "namespace": "fs"}
    said = {"type": "message", "id": "msg_1", "phase": "commentary"}
    answer, replay = await play(
        RESPONSES,
        item("added", 0, type="reasoning", id="rs_1"),
        item("added", 1, **said),
        item("added", 2, **call),
        {"type": "response.refusal.delta", "output_index": 1, "delta": "Nope"},
        {"type": "response.function_call_arguments.done", "output_index": 2, "arguments": '{"path":"p"}'},
        item("done", 2, **call),
        item("done", 1, **said, content=[{"type": "refusal", "refusal": "No."}]),
        item("done", 0, **reasoning),
        response(
            "completed", usage={"input_tokens": 100, "input_tokens_details": {"cache_write_tokens": 80}}
        ),
    )
    assert (answer.message.text, answer.message.calls[0].id) == ("No.", "c1|fc_1")
    assert (answer.message.usage.input, answer.message.usage.cache_write) == (20, 80)
    assert replay["input"][2] == reasoning and replay["input"][3].items() >= said.items()
    assert replay["input"][4] == call | {"arguments": '{"path":"p"}', "status": "completed"}


@pytest.mark.parametrize(
    "chunks",
    [
        [(0, "a", "read", '{"n"'), (1, "b", "read", '{"n"'), (0, None, None, ":1}"), (1, None, None, ":2}")],
        [(0, "a", "read", '{"n":1}'), (0, "b", "read", '{"n":2}')],
        [(0, "a", "read", '{"n"'), (0, "changed", None, ":1}"), (1, None, "read", {"n": 2})],
        [(None, "a", "read", '{"n"'), (None, None, None, ":1}"), (None, None, "read", '{"n":2}')],
        [(0, "a", None, '{"n"'), (0, "a", "read", ":1}"), (1, "b", "read", '{"n"'), (1, "b", "read", ":2}")],
        [(0, "", "read", '{"n":1}'), (0, "", "read", '{"n":2}'), (0, "", "read", '{"n":2}')],
    ],
    ids=[
        "interleaved",
        "index reused",
        "id changed or absent",
        "no index",
        "name late or repeated",
        "no ids",
    ],
)
async def test_chat_calls_are_told_apart(chunks):
    answer, _ = await play(CHAT, *(call_chunk(*parts) for parts in chunks), chunk("stop"))
    calls = answer.message.calls
    assert [(call.name, call.arguments) for call in calls] == [("read", {"n": 1}), ("read", {"n": 2})]
    assert answer.message.stop_reason == "toolUse" and len({call.id for call in calls}) == 2


async def test_chat_reasoning_goes_back_under_its_own_name():
    _, replay = await play(CHAT, chunk(reasoning_content="", reasoning="hm"), chunk("stop", content="ok"))
    assert replay["messages"][2] == {"role": "assistant", "content": "ok", "reasoning": "hm"}


async def test_openrouter_details_merge_unless_encrypted_and_its_bill_wins():
    text, secret = (
        {"type": "reasoning.text", "index": 0},
        {"type": "reasoning.encrypted", "data": "X", "index": 0},
    )
    answer, replay = await play(
        CHAT,
        chunk(reasoning="a", reasoning_details=[text | {"text": "a"}]),
        chunk(reasoning="b", reasoning_details=[text | {"text": "b", "signature": "S"}]),
        chunk("stop", content="ok", reasoning_details=[secret, secret]),
        {"choices": [], "usage": {"prompt_tokens": 10, "cost": 0.25}},
    )
    assert replay["messages"][2]["reasoning_details"] == [
        text | {"text": "ab", "signature": "S"},
        secret,
        secret,
    ]
    assert answer.message.usage.cost.total == 0.25


async def test_stale_reasoning_that_a_gateway_refuses_inside_its_stream_is_dropped():
    refusal = {"error": {"code": 400, "message": "thinking block is bound to a different conversation"}}
    with FakeLLM(Events([chunk(reasoning="STALE"), chunk("stop", content="ok")]), Events([refusal])) as llm:
        model, context = fake_model(llm, CHAT), opening()
        await ask(model, context)
        answer = await ask(model, context)
    assert ["STALE" in request.text for request in llm.requests] == [False, True, False]
    assert answer.message.text == "done" and [event.type async for event in answer].count("start") == 1


async def test_mistral_content_may_be_a_list():
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
        {"type": "text", "text": "ok"},
    ]
    answer, replay = await play(CHAT, chunk(content=parts), chunk("model_length"))
    assert replay["messages"][2]["content"] == parts
    assert (answer.message.content[0].thinking, answer.message.content[1]) == ("hm", Text("ok"))
    assert answer.message.stop_reason == "length"


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"prompt_cache_hit_tokens": 60}, (40, 60, 10)),
        ({"cached_tokens": 60}, (40, 60, 10)),
        ({"prompt_tokens": "100", "completion_tokens": 10.0, "cached_tokens": -1}, (100, 0, 10)),
        ({"completion_tokens_details": {"reasoning_tokens": 5}, "total_tokens": 110}, (100, 0, 10)),
        ({"completion_tokens_details": {"reasoning_tokens": 5}, "total_tokens": 115}, (100, 0, 15)),
    ],
)
async def test_chat_usage_in_each_hosts_way_of_counting(counts, expected):
    last = {
        "delta": {},
        "finish_reason": "stop",
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, **counts},
    }
    usage = (await play(CHAT, {"choices": [last]}))[0].message.usage
    assert (usage.input, usage.cache_read, usage.output) == expected


async def test_gemini_signatures_go_back_on_their_parts_and_repeated_ids_are_made_unique():
    call = {"functionCall": {"id": "same", "name": "read", "args": {}}}
    parts = [call | {"thoughtSignature": "+/+/"}, call, {"text": "", "thoughtSignature": "QUJD"}]
    counts = {"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}}
    answer, replay = await play(GEMINI, candidate(*parts, finish="STOP") | counts)
    sent = replay["contents"][1]["parts"]
    assert [sent[0], sent[2]] == [parts[0], parts[2]] and sent[1]["functionCall"]["id"] != "same"
    assert answer.message.usage.output == 7


@pytest.mark.parametrize(
    ("api", "events", "kind", "shown"),
    [
        (
            MESSAGES,
            [{"type": "error", "error": {"type": "overloaded_error"}}],
            "transient",
            "overloaded_error",
        ),
        (
            MESSAGES,
            [{"type": "error", "error": {"type": "invalid_request_error"}}],
            "invalid",
            "invalid_request",
        ),
        (MESSAGES, claude_stop("refusal", stop_details={"explanation": "because"}), "invalid", "because"),
        (MESSAGES, claude_stop("schema_enforcement_failed"), "transient", "schema_enforcement_failed"),
        (MESSAGES, claude_stop("pause_turn"), "transient", "pause_turn"),
        (MESSAGES, claude_stop("brand_new"), "invalid", "brand_new"),
        (MESSAGES, claude_stop("end_turn")[:1], "transient", "ended before"),
        (RESPONSES, [response("failed", error={"code": "server_error"})], "transient", "server_error"),
        (RESPONSES, [response("failed", error={"code": "invalid_prompt"})], "invalid", "invalid_prompt"),
        (RESPONSES, [{"type": "error", "code": "context_length_exceeded"}], "overflow", "context_length"),
        (
            RESPONSES,
            [{"type": "error", "error": {"type": "insufficient_quota"}}],
            "quota",
            "insufficient_quota",
        ),
        (
            RESPONSES,
            [response("incomplete", incomplete_details={"reason": "content_filter"})],
            "invalid",
            "filter",
        ),
        (CHAT, [{"error": {"code": 502, "message": "upstream"}}], "transient", "API error (502)"),
        (CHAT, [{"error": "the runner crashed"}], "transient", "the runner crashed"),
        (CHAT, [chunk("network_error")], "transient", "network_error"),
        (CHAT, [chunk("content_filter")], "invalid", "content_filter"),
        (CHAT, [b"data: {odd}\n\n"], "transient", "JSONDecodeError"),
        (GEMINI, [{"error": {"code": 503, "status": "UNAVAILABLE"}}], "transient", "API error (503)"),
        (GEMINI, [{"promptFeedback": {"blockReason": "SAFETY"}}], "invalid", "SAFETY"),
        (GEMINI, [candidate(finish="MALFORMED_FUNCTION_CALL")], "transient", "MALFORMED_FUNCTION_CALL"),
        (GEMINI, [candidate(finish="BRAND_NEW")], "invalid", "BRAND_NEW"),
        (GEMINI, [b": comment\n\n"], "transient", ""),
    ],
)
@pytest.mark.filterwarnings("ignore:BRAND_NEW")
async def test_failures_after_http_200_are_classified(api, events, kind, shown):
    answer, _ = await play(api, *events)
    assert (answer.message.stop_reason, answer.error.kind) == ("error", kind), answer.error
    assert shown in answer.message.error_message


async def test_a_gemini_gateway_may_use_the_python_names_of_a_calls_fields():
    part = {"function_call": {"name": "read", "args": {"path": "a"}}, "thought_signature": "c2ln"}
    answer, _ = await play(GEMINI, candidate(part, finish="STOP"))
    assert [(call.arguments, call.thought_signature) for call in answer.message.calls] == [
        ({"path": "a"}, "c2ln")
    ]

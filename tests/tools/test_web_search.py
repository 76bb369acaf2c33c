import asyncio

import pytest

from pi_core.ai.messages import text_of
from tests.support.llm import KEY, FakeLLM
from tests.support.models import fake_model, vendor_model
from tests.support.sessions import results, until
from tests.support.wire import Events, Refusal, Reply, Text, say, use

CLAUDE = "anthropic/claude-haiku-4-5"
SOURCE = {"url": "https://docs.invalid/a", "title": "Docs"}


def block(index, content, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": content},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


MESSAGES = [
    {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 1000}}},
    *block(
        0,
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "input_json_delta", "partial_json": "{}"},
    ),
    *block(1, {"type": "web_search_tool_result", "content": [{"url": "https://other.invalid"}, SOURCE]}),
    *block(2, {"type": "text", "text": "It is "}),
    *block(3, {"type": "text", "text": "4.2."}, {"type": "citations_delta", "citation": SOURCE}),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"server_tool_use": {"web_search_requests": 2}},
    },
    {"type": "message_stop"},
]
ITEMS = [
    {"type": "web_search_call", "action": {"type": "search"}},
    {"type": "web_search_call", "action": {"type": "open_page", "url": "https://other.invalid"}},
    {"type": "message", "content": [{"type": "output_text", "text": "It is 4.2.", "annotations": [SOURCE]}]},
]
RESPONSES = [
    *({"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(ITEMS)),
    {"type": "response.completed", "response": {"usage": {"input_tokens": 1000}}},
]
GROUNDING = {"webSearchQueries": ["a"], "groundingChunks": [{"web": {"uri": SOURCE["url"], "title": "Docs"}}]}
CANDIDATE = {"content": {"parts": [{"text": "It is 4.2."}]}, "finishReason": "STOP"}
GEMINI = [
    {
        "candidates": [CANDIDATE | {"groundingMetadata": GROUNDING}],
        "usageMetadata": {"promptTokenCount": 1000},
    }
]
DELTA = {"content": "It is 4.2.", "annotations": [{"type": "url_citation", "url_citation": SOURCE}]}
CHAT = [
    {"choices": [{"delta": DELTA, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "cost": 0.03}},
    b"data: [DONE]\n\n",
]


@pytest.mark.parametrize(
    ("name", "events", "tool", "fee"),
    [
        (CLAUDE, MESSAGES, "web_search_20250305", 0.02),
        ("openai/gpt-5", RESPONSES, "web_search", 0.01),
        ("google/gemini-2.5-pro", GEMINI, "googleSearch", 0.014),
        ("openrouter/openai/gpt-5", CHAT, "openrouter:web_search", 0.03),
    ],
)
async def test_a_side_request_gives_an_answer_its_sources_and_its_cost(start, name, events, tool, fee):
    with FakeLLM(use("search", query="newest version"), Events(events), strict=False) as llm:
        session = start(model=vendor_model(llm, name), permissions="auto")
        assert (await session.prompt("PRIVATE")).status == "done"
    [result], side = results(session), llm.requests[1]
    assert text_of(result.content).startswith("It is 4.2.\n\nSources:\n- Docs: https://docs.invalid/a")
    assert len(side.body["tools"]) == 1 and tool in side.text and "PRIVATE" not in side.text
    assert result.usage.input == 1000 and result.usage.cost.total == pytest.approx(
        fee + result.usage.cost.input
    )


async def test_its_cost_counts_towards_the_limit(start):
    with FakeLLM(use("search", query="a"), Events(MESSAGES), strict=False) as llm:
        outcome = await start(model=vendor_model(llm, CLAUDE), max_cost=0.02).prompt("go")
    assert "limit of $0.02" in outcome.error


async def test_it_is_offered_only_while_the_provider_has_one(start):
    with FakeLLM() as llm:
        session = start(model=fake_model(llm))
        await session.prompt("one")
        session.set_model(vendor_model(llm, CLAUDE))
        await session.prompt("two")
    assert ['"name": "search"' in request.text for request in llm.requests] == [False, True]


@pytest.mark.parametrize(
    ("mode", "rules", "query"),
    [
        ("plan", {"network": False}, "a"),
        ("full", {"network": False}, "a"),
        ("auto", {"deny": ["fetch(*)"]}, "a"),
        ("auto", {"deny": ["search"]}, "a"),
        ("auto", {}, f"what is {KEY}"),
    ],
)
async def test_no_request_is_made_where_it_is_forbidden(start, settings, mode, rules, query):
    settings(permissions=rules)
    with FakeLLM(use("search", query=query)) as llm:
        session = start(model=vendor_model(llm, CLAUDE), permissions=mode)
        await session.prompt("go")
    assert results(session)[0].is_error and len(llm.requests) == 2


async def test_a_refusal_and_an_answer_without_sources_say_so(start):
    steps = [use("search", query="a"), Refusal(400, "search is off"), use("search", query="b"), say("Maybe.")]
    with FakeLLM(*steps, strict=False) as llm:
        session = start(model=vendor_model(llm, CLAUDE))
        await session.prompt("go")
    refused, unsourced = results(session)
    assert refused.is_error and "search is off" in text_of(refused.content)
    assert "named no source" in text_of(unsourced.content)


async def test_an_abort_hangs_up(start):
    with FakeLLM(use("search", query="a"), Reply([Text("word " * 99)], stall_at=0.5), strict=False) as llm:
        session = start(model=vendor_model(llm, CLAUDE))
        running = asyncio.create_task(session.prompt("go"))
        await until(lambda: len(llm.requests) == 2)
        session.abort()
        assert (await running).status == "aborted"
        await until(lambda: llm.requests[1].hung_up)
    assert results(session)[0].usage is not None

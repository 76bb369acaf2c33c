"""No history can poison a session."""

import random
from itertools import pairwise

import msgspec
import pytest

from pi_core.ai.history import INTERRUPTED_RESULT
from pi_core.ai.messages import (
    AssistantMessage,
    Image,
    Message,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolName,
    ToolResultMessage,
    ToolSpec,
    UserMessage,
)
from pi_core.ai.options import Context
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.models import READ, ask, fake_model, opening, result_of, vendor_model
from tests.support.rules import unmarked
from tests.support.wire import APIS, Call, Reply, say

MODELS = [
    "anthropic/claude-opus-5-5",
    "anthropic/claude-sonnet-5-6",
    "anthropic/claude-haiku-4-5",
    "openai/gpt-6.2-sol",
    "openai/gpt-6-luna",
    "google/gemini-4-argon",
    "google/gemini-2.5-flash",
    "deepseek/deepseek-v4-pro",
    "mistral/mistral-medium-latest",
    "groq/openai/gpt-oss-120b",
    "openrouter/anthropic/claude-opus-5.5",
    "xai/grok-4.7",
]
TEXTS = ["", " \r\n", "plain", "half \ud83d pair", "你好"]
IDS = ["", "a", "a", "call_1|fc_1", "functions.read:0", "x" * 500, "ünï\udc00"]
THOUGHTFUL = Reply([wire.Thinking("PONDER"), wire.Text("Reading."), Call("read", {"path": "a"})])


def random_message(rng):
    def content():
        return [
            rng.choice([Text(rng.choice(TEXTS)), Image("AAAA", "image/png")]) for _ in range(rng.randrange(3))
        ]

    def block():
        call = ToolCall(
            rng.choice(IDS), rng.choice(["read", "", "a.b c"]), {"path": rng.choice(TEXTS)}, "sig"
        )
        return rng.choice(
            [Text(rng.choice(TEXTS), "sig"), Thinking("hm", rng.choice([None, "sig"])), call, call]
        )

    reason = rng.choice(["stop", "toolUse", "toolUse", "length", "error", "aborted", "pending"])
    tools = rng.choice([([], []), ([], []), ([ToolSpec("new", "", {})], []), ([], [ToolName("read")])])
    return rng.choice([
        UserMessage(rng.choice([rng.choice(TEXTS), content()])),
        AssistantMessage([block() for _ in range(rng.randrange(4))], reason, rng.choice(APIS), "other", "m"),
        ToolResultMessage(rng.choice(IDS), "read", content(), rng.random() < 0.3),
        SystemMessage("", {"rules": rng.choice([None, *TEXTS])}, *tools),
    ])  # fmt: skip


def random_reply(rng):
    blocks = [wire.Thinking("PONDER"), wire.Text("Reading."), Call("read", {}), Call("read", {"path": "b"})]
    blocks = [block for block in blocks if rng.random() < 0.7]
    return Reply(blocks, hit_limit=rng.random() < 0.15, cut_at=rng.random() if rng.random() < 0.15 else None)


@pytest.mark.parametrize("seed", range(10))
async def test_any_history_cut_anywhere_is_accepted_by_any_model_live_or_resumed(seed):
    rng = random.Random(seed)
    with FakeLLM(then=lambda _: random_reply(rng)) as llm:
        models = [vendor_model(llm, name) for name in rng.sample(MODELS[:3], 2) + rng.sample(MODELS[3:], 3)]
        model, context = rng.choice(models), rng.choice([Context(), opening()])
        for _ in range(25):
            if rng.random() < 0.25:
                model = rng.choice(models)
            if rng.random() < 0.08:
                del context.messages[rng.randrange(len(context.messages) + 1) :]
            context.messages += [random_message(rng) for _ in range(rng.choice([0, 0, 1, 4]))]
            level = rng.choice(["off", "minimal", "high", "xhigh"])
            await ask(model, Context(list(context.messages)), thinking=level)
            answer = await ask(model, context, thinking=level)
            assert llm.faults == [] and llm.requests[-1].raw == llm.requests[-2].raw
            assert not answer.error or "ended before" in str(answer.error)
            context.messages += [result_of(call) for call in answer.message.calls if rng.random() < 0.8]


@pytest.mark.parametrize("name", MODELS)
async def test_requests_only_grow_at_the_end_across_a_resume(name):
    with FakeLLM(THOUGHTFUL, say("ok"), THOUGHTFUL, say("ok")) as llm:
        model, context = vendor_model(llm, name), opening("x" * 300_000)
        for _ in range(4):
            calls = (await ask(model, context, thinking="high")).message.calls
            context.messages += map(result_of, calls) if calls else [UserMessage("more")]
            if not calls:
                context = Context(
                    msgspec.json.decode(msgspec.json.encode(context.messages), type=list[Message])
                )
    bodies = [unmarked(request.body) for request in llm.requests]
    turns = [body.get("messages") or body.get("input") or body["contents"] for body in bodies]
    assert all(later[: len(earlier)] == earlier != later for earlier, later in pairwise(turns))
    assert all(body["tools"] == bodies[0]["tools"] for body in bodies)


async def sent_after(*messages, name="anthropic/claude-opus-5-5", then=None):
    """The request that follows one thoughtful call, its result, and `messages`."""
    with FakeLLM(THOUGHTFUL) as llm:
        model, context = vendor_model(llm, name), opening()
        (call,) = (await ask(model, context)).message.calls
        context.messages += [result_of(call), *messages]
        await ask(vendor_model(llm, then) if then else model, context)
    return llm.requests[1]


async def test_changed_instructions_go_in_the_conversation_and_keep_the_thinking():
    request = await sent_after(SystemMessage("", {"rules": "NEWRULE"}), UserMessage("next"))
    last = request.body["messages"][-1]
    assert last["role"] == "system" and "NEWRULE" in str(last) and "PONDER" in request.text


async def test_changed_instructions_are_a_note_for_a_model_that_takes_no_later_system_message():
    request = await sent_after(SystemMessage("", {"rules": "NEWRULE"}), name="anthropic/claude-haiku-4-5")
    assert request.body["system"][0]["text"] == "Be brief." and "NEWRULE" in str(request.body["messages"][-1])


async def test_changed_tools_drop_the_thinking_that_was_bound_to_the_old_ones():
    patch = SystemMessage("", tools_added=[ToolSpec("grep", "", READ.parameters)])
    request = await sent_after(patch, name="anthropic/claude-haiku-4-5")
    assert [tool["name"] for tool in request.body["tools"]] == ["read", "grep"]
    assert "PONDER" not in request.text


@pytest.mark.parametrize(
    ("then", "kept"), [("anthropic/claude-sonnet-5-6", True), ("openai/gpt-6.2-sol", False)]
)
async def test_thinking_passes_only_between_claude_models(then, kept):
    request = await sent_after(then=then)
    assert ("PONDER" in request.text) == kept and "Reading." in request.text


async def test_another_openai_model_gets_no_item_ids():
    request = await sent_after(name="openai/gpt-6.2-sol", then="openai/gpt-6-luna")
    assert not any("id" in item for item in request.body["input"])


async def test_results_follow_their_calls_in_order_and_a_failed_reply_leaves_no_trace():
    first, second, lost = (ToolCall(name, "read", {}) for name in ("first", "second", "lost"))
    request = await sent_after(
        AssistantMessage([first, second], "toolUse"),
        UserMessage("in between"),
        result_of(second, Text("\r\n")),
        AssistantMessage([Text("FAILED"), lost], "error"),
        result_of(lost, Text("FAILED")),
    )
    blocks = request.body["messages"][-1]["content"]
    assert [(block.get("tool_use_id"), block.get("content", [block])[0]["text"]) for block in blocks] == [
        ("first", INTERRUPTED_RESULT),
        ("second", "(no output)"),
        (None, "in between"),
    ]
    assert "FAILED" not in request.text


@pytest.mark.parametrize("api", [api for api in APIS if api != "openai-completions"])
async def test_a_refused_signature_is_dropped_for_good(api):
    with FakeLLM() as llm:
        model, context = fake_model(llm, api), opening()
        stale = Thinking("hm", '{"type": "reasoning", "id": "rs_1", "encrypted_content": "stale"}')
        context.messages.append(AssistantMessage([stale, Text("Hi.")], "stop", api, model.provider, model.id))
        assert [(await ask(model, context)).message.text for _ in range(2)] == ["done", "done"]
        assert [bool(request.faults) for request in llm.requests] == [True, False, False]
        llm.requests.clear()

"""Refusals in the words of real servers, and what pi does about each."""

import json
import time

import pytest

from pi_core import Script, events
from pi_core.ai.errors import api_error
from pi_core.ai.messages import Image
from pi_core.extensions.function_tool import FunctionTool
from pi_core.turn_hooks.adaptation.memory import WEEK, apply_adaptations, memory_path
from pi_core.turn_hooks.advice import explain
from tests.ai.test_dialects import CHAT, MESSAGES, RESPONSES, chunk
from tests.support.llm import FakeLLM
from tests.support.models import fake_model
from tests.support.sessions import seen
from tests.support.wire import Events, Refusal, Reply, Thinking, say, use

IMAGE = Image("AAAA", "image/png")


def refusing(is_wrong, message, status=400, answer=None):
    """A step for a server that refuses every request for which `is_wrong` holds."""
    refusal = Refusal(status, message, "invalid_request_error")
    return lambda request: refusal if is_wrong(request) else answer or say("ok")


def notices(session):
    return [notice.text for notice in seen(session, events.Notice)]


def over(limit):
    return lambda request: request.body["max_tokens"] > limit


def has(text):
    return lambda request: text in request.text


def roles(request):
    return " ".join(message["role"] for message in request.body["messages"])


def open_on(start, llm, api=CHAT, tools=(), thinking=None, **entry):
    return start(model=fake_model(llm, api, **entry), extra_tools=list(tools), thinking=thinking)


TOO_HIGH = "max_tokens is too large: 16384. This model supports at most 4096 completion tokens"
THINKS = {"reasoning": True, "thinking": "high"}
SAMPLES = {"samplingParams": {"temperature": 0.5, "top_k": 4}}
FIRST_REQUESTS = [
    (TOO_HIGH, over(4096), "maxTokens", {}),
    ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", over(8192), "maxTokens", {}),
    ("`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than "
     "the `context_window` for this model", over(8192), "maxTokens", {}),
    ("it has a maxOutputTokens value of 16384 but the supported range is from 1 (inclusive) to 8193 "
     "(exclusive)", over(8192), "maxTokens", {}),
    ("max_tokens: 16384 > 8192, which is the maximum allowed number of output tokens for claude-3-20241022",
     over(8192), "maxTokens", {"api": MESSAGES}),
    ("The maximum tokens you requested exceeds the model limit of 8192. Try again with a maximum tokens "
     "value that is lower than 8192.", over(8191), "maxTokens", {"api": MESSAGES}),
    ("Malformed input request: #: extraneous key [thinking] is not permitted, please reformat your input",
     has('"thinking"'), "omittedFields", {"api": MESSAGES, **THINKS}),
    ("max_tokens is too large", over(3000), "maxTokens", {}),
    ("This request requires more credits, or fewer max_tokens. You requested up to 16384 tokens, but can "
     "only afford 2666.", over(2666), "maxTokens", {"status": 402}),
    ("Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 18000",
     over(6000), "contextWindow", {"status": 413}),
    ("This model's maximum context length is 16384 tokens. However, you requested 18000 tokens (1616 in the "
     "messages, 16384 in the completion).", over(14_000), "contextWindow", {}),
    ("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' "
     "instead.", has('"max_tokens"'), "maxTokensField", {}),
    ("[{'type': 'extra_forbidden', 'loc': ('body', 'stream_options'), 'input': {'include_usage': True}}]",
     has("stream_options"), "supportsUsageInStreaming", {"status": 422}),
    ("Unrecognized request argument supplied: reasoning_effort", has("effort"), "omittedFields", THINKS),
    ("`reasoning_effort` must be one of `none` or `default`", has("effort"), "omittedFields", THINKS),
    ("Unsupported value: 'reasoning_effort' does not support 'high' with this model. Supported values are: "
     "'low' and 'medium'.", has('effort": "high'), "thinkingLevelMap", THINKS),
    ('"m" does not support thinking', has("effort"), "thinkingLevelMap", THINKS),
    ('Invalid JSON payload received. Unknown name "top_k": Cannot find field.', has("top_k"),
     "omittedFields", SAMPLES),
    ("Unsupported value: 'temperature' does not support 0.5 with this model.", has("temperature"),
     "omittedFields", SAMPLES),
    ("Unknown parameter: 'store'.", has('"store"'), "omittedFields", {"api": RESPONSES}),
    ("Unsupported parameter: 'reasoning.summary'", has('"summary"'), "omittedFields",
     {"api": RESPONSES, **THINKS}),
    ("tools.0.custom.eager_input_streaming: Extra inputs are not permitted", has("eager_"),
     "supportsEagerToolInputStreaming", {"api": MESSAGES}),
    ("system.0.cache_control: Extra inputs are not permitted", has("cache_control"), "supportsCacheControl",
     {"api": MESSAGES}),
    ("thinking.enabled.display: Extra inputs are not permitted", has('"display"'), "omittedFields",
     {"api": MESSAGES, **THINKS}),
    ('"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive"',
     has("budget_tokens"), "thinkingLevelMap", {"api": MESSAGES, **THINKS}),
    ("messages[0].role: unknown variant `developer`, expected one of `system`, `user`", has('"developer"'),
     "supportsDeveloperRole", {"compat": {"supportsDeveloperRole": True}, **THINKS}),
    ("System role not supported", has('"system"'), "supportsSystemRole", {"status": 500}),
    ("registry.example/library/gemma3 does not support tools", has('"tools": ['), "supportsTools", {}),
    ('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
     has('"tools": ['), "supportsTools", {}),
    ("Invalid 'tools': array too long. Expected an array with maximum length 4, but got an array with length "
     "9 instead.", lambda request: len(request.body["tools"]) > 4, "maxTools", {}),
    ("Invalid schema for function 'grep': 'x' is not valid", has('"name": "grep"'), "omittedTools", {}),
    ("Unknown name \"minimum\" at 'tools[0].function_declarations[0].parameters.properties[1].value'",
     has('"minimum"'), "requiresPlainToolSchemas", {}),
]  # fmt: skip


@pytest.mark.parametrize(("message", "is_wrong", "setting", "entry"), FIRST_REQUESTS)
async def test_a_refusal_is_met_once_announced_and_remembered(start, message, is_wrong, setting, entry):
    entry = dict(entry)
    with FakeLLM(then=refusing(is_wrong, message, entry.pop("status", 400)), strict=False) as llm:
        session = open_on(start, llm, **entry)
        assert (await session.prompt("go")).error is None
        (notice,) = notices(session)
        assert setting in notice and str(memory_path()) in notice and "\n" not in notice
        assert [known["setting"] for known in next(iter(json.loads(memory_path().read_text()).values()))] == [
            setting
        ]
        before = len(llm.requests)
        assert (await open_on(start, llm, **entry).prompt("go")).text == "ok"
    assert len(llm.requests) == before + 1 > 2


@pytest.mark.parametrize(
    ("message", "is_wrong", "setting"),
    [
        ("Tool call id was call_000001 but must be a-z, A-Z, 0-9, with a length of 9.", has('"call_0'),
         "requiresShortCallIds"),
        ("'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : property "
         "'reasoning_content' is unsupported)]", has("reasoning_content"), "supportsReasoningReplay"),
        ("contents[2].parts[0].function_response.name: Name cannot be empty.",
         lambda request: "name" not in request.body["messages"][-1], "requiresToolResultName"),
        ("Function call is missing a thought_signature in functionCall parts.",
         lambda request: "thought_signature" not in request.text, "requiresThoughtSignatures"),
        ("messages: text content blocks must be non-empty", has('"content": ""'),
         "requiresNullForEmptyContent"),
        ("Conversation roles must alternate user/assistant/user/assistant/...",
         lambda request: "tool" in roles(request), "supportsTools"),
    ],
)  # fmt: skip
async def test_a_refused_history_is_sent_in_another_form(start, message, is_wrong, setting):
    first = Reply([Thinking("hm"), *use("bash", command="true").blocks])
    with FakeLLM(first, then=refusing(is_wrong, message), strict=False) as llm:
        session = open_on(start, llm)
        assert (await session.prompt("go")).text == "ok"
    assert setting in notices(session)[-1]


async def test_without_tool_calling_the_tools_work_through_the_prompt(start):
    printed = say('<tool_call>{"name": "bash", "arguments": {"command": "echo RAN$((6 * 7))"}}</tool_call>')
    with FakeLLM(*[Refusal(500, "tools param requires --jinja flag")] * 2, printed) as llm:
        assert (await open_on(start, llm).prompt("go")).text == "done"
        later = open_on(start, llm)
        await later.prompt("go")
    assert roles(llm.requests[3]).endswith("user assistant user") and "RAN42" in llm.requests[3].text
    assert "tools" not in llm.requests[3].body and "an hour, as supportsTools" in notices(later)[0]


async def test_a_tool_that_is_named_by_its_place_costs_only_itself(start):
    def odd(text: str) -> str:
        """Has a schema that the server dislikes."""

    def step(request):
        names = [tool["name"] for tool in request.body["tools"]]
        problem = "custom.input_schema.properties: Property keys should match pattern"
        return Refusal(400, f"tools.{names.index('odd')}.{problem}") if "odd" in names else say("ok")

    with FakeLLM(then=step) as llm:
        session = open_on(start, llm, MESSAGES, [FunctionTool(odd)])
        assert (await session.prompt("go")).text == "ok" and "leaves out odd" in notices(session)[0]
    assert len(llm.requests[1].body["tools"]) == len(llm.requests[0].body["tools"]) - 1


@pytest.mark.parametrize(
    ("message", "most"),
    [
        ("At most 1 image(s) may be provided in one prompt", 1),
        ("Too many images in request. Max is 2.", 2),
        ("request contains 4 images, exceeding the maximum of 3 allowed per request", 3),
        ("Too many images provided", 2),
        ("image input is not supported - hint: if this is unexpected, you may need the mmproj", 0),
        ("messages[1]: unknown variant `image_url`, expected `text`", 0),
        ("No endpoints found that support image input", 0),
    ],
)
async def test_only_the_newest_images_that_a_model_takes_are_sent(start, message, most):
    images = [Image(f"IMG{n}", "image/png") for n in range(5)]
    with FakeLLM(then=refusing(lambda request: request.text.count("IMG") > most, message)) as llm:
        session = open_on(start, llm)
        await session.prompt("look", images[:4])
        assert (await session.prompt("and this", images[4:])).text == "ok"
    sent = [image for image in images if image.data in llm.requests[2].text]
    assert len(llm.requests) == 3 and sent == images[5 - most :]


@pytest.mark.parametrize("message", ["Could not process image", "Invalid request"])
async def test_a_bad_image_leaves_only_its_conversation(start, message):
    with FakeLLM(then=refusing(has("BAD0"), message)) as llm:
        session = open_on(start, llm)
        await session.prompt("look", [IMAGE])
        assert (await session.prompt("and this", [Image("BAD0", "image/png")])).text == "ok"
    assert IMAGE.data in llm.requests[-1].text and not memory_path().exists()
    assert "without that image" in notices(session)[0]


async def test_what_did_not_help_is_taken_back_and_the_setting_is_named(start):
    with FakeLLM(then=Refusal(400, "max_tokens is too large")) as llm:
        session = open_on(start, llm)
        assert "maxTokens" in (await session.prompt("look", [IMAGE])).error
        llm.then = say("ok")
        await session.prompt("again")
    assert llm.requests[-1].body["max_tokens"] == 16_384 and IMAGE.data in llm.requests[-1].text
    assert not memory_path().exists() and not notices(session)


@pytest.mark.parametrize(
    ("status", "message", "window", "learnt"),
    [
        (400, "request (9000 tokens) exceeds the available context size (12288 tokens)", 200_000, [12_288]),
        (500, "Context size has been exceeded.", 200_000, range(12_000, 20_000)),
        (400, "Bad request", 24_000, [24_000]),
    ],
)
async def test_an_overflow_is_compacted_and_teaches_the_window(start, status, message, window, learnt):
    with FakeLLM(then=refusing(lambda request: len(request.raw) > 55_000, message, status)) as llm:
        session = open_on(start, llm, contextWindow=window)
        for _ in range(4):
            assert (await session.prompt("word " * 2800)).text == "ok"
    assert seen(session, events.CompactionEnd) and session.state.model.context_window in learnt


async def test_a_missing_finish_reason_is_an_accident_once_and_then_a_habit(start):
    unfinished = Events([chunk(content="ok"), b"data: [DONE]\n\n"])
    with FakeLLM(unfinished, say("whole"), then=unfinished) as llm:
        session = open_on(start, llm)
        assert (await session.prompt("go")).text == "whole" and not notices(session)
        assert (await session.prompt("go")).text == "ok" and len(notices(session)) == 1
        llm.steps = [Events([chunk(content="cut")])]
        assert (await session.prompt("go")).text == "ok"


async def test_a_remedy_ends_with_time_or_when_the_model_changes(start, monkeypatch):
    with FakeLLM(then=refusing(over(4096), TOO_HIGH)) as llm, FakeLLM() as elsewhere:
        session = open_on(start, llm)
        await session.prompt("go")
        adapted = apply_adaptations(fake_model(llm, CHAT))
        assert adapted.max_tokens == 4096 and apply_adaptations(adapted) is adapted
        for other in (fake_model(llm, CHAT, maxTokens=9000), fake_model(elsewhere, CHAT)):
            assert apply_adaptations(other) is other
        later = time.time() + WEEK
        monkeypatch.setattr(time, "time", lambda: later)
        await session.prompt("go")
        assert session.state.model.max_tokens == 16_384


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("{broken"), lambda path: path.mkdir()])
async def test_a_file_that_cannot_be_used_stops_nothing(start, spoil):
    spoil(memory_path())
    with FakeLLM(then=refusing(over(4096), TOO_HIGH)) as llm:
        session = open_on(start, llm)
        assert [(await session.prompt("go")).text for _ in range(2)] == ["ok", "ok"]
    assert len(llm.requests) == 3


@pytest.mark.parametrize(
    ("status", "message", "fix"),
    [
        (403, "Your input was flagged: this model requires moderation", "content filter"),
        (
            400,
            "The response was filtered due to the prompt triggering the content management policy",
            "filter",
        ),
        (403, "Your team has used all available credits", "credit at"),
        (400, "You have reached your specified API usage limits", "usage limit"),
        (402, "You requested up to 16384 tokens, but can only afford 12", "maxTokens"),
        (413, "Request too large on tokens per minute (TPM): Limit 600, Requested 9000", "plan"),
        (403, "Country, region, or territory not supported", "where you are"),
        (404, "The model `gpt-vision` does not exist or you do not have access to it", "Check the id"),
        (500, "model requires more system memory (9 GiB) than is available", "cannot load"),
        (401, "Invalid key", "pi login"),
    ],
)
def test_what_pi_cannot_cure_is_explained_by_its_real_cause(status, message, fix):
    error = api_error("Host", status, message, {})
    assert fix in explain(error, Script().model).removeprefix(str(error))


@pytest.mark.parametrize(
    ("status", "message", "times"),
    [
        (502, '<html><link rel="icon" type="image/png"><p>Context length exceeded</p></html>', 2),
        (500, "Worker for llama-3.2-vision died", 2),
        (500, "Deadline exceeded after 3000 ms while generating (max_tokens=16384)", 2),
        (500, "Failed to parse tool call: function 'edit' has invalid parameters", 2),
        (500, "Unexpected error in worker: KeyError: 'temperature'", 2),
        (500, "Context size has been exceeded.", 1),
        (500, "Could not process image", 1),
        (500, TOO_HIGH, 1),
    ],
)
async def test_a_passing_fault_of_the_server_teaches_nothing(start, status, message, times):
    with FakeLLM(say("ok"), *[Refusal(status, message)] * times) as llm:
        session = open_on(start, llm, **SAMPLES)
        await session.prompt("word " * 9000)
        assert (await session.prompt("look", [IMAGE])).text == "done"
    assert len({request.raw for request in llm.requests[1:]}) == 1
    assert not memory_path().exists() and not notices(session)

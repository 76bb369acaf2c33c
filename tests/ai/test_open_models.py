"""What open-weight models and gateways leave in a reply."""

import json
import random
import time

import pytest

from pi_core.ai.arguments import parse_complete
from pi_core.ai.messages import (
    AssistantMessage,
    SystemMessage,
    Text,
    Thinking,
    ToolCall,
    ToolSpec,
    UserMessage,
)
from pi_core.ai.offered_tools import OfferedTools, fit_arguments
from pi_core.ai.printed_calls import PrintedCall, final_calls, read_calls
from pi_core.ai.quoted_calls import is_quoted
from pi_core.ai.thinking_tags import TAGS, ThinkingSplitter, split_thinking
from tests.ai.test_dialects import CHAT, MESSAGES, RESPONSES, call_chunk, chunk, item, play, response
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.models import ask, fake_model, opening

SCHEMA = {"properties": {"path": {"type": "string"}, "maxLines": {"type": "integer"}}}
NAMES = ("read", "mcp__a__look-up", "mcp__a__same", "mcp__b__same")
TOOLS = OfferedTools(ToolSpec(name, "", SCHEMA) for name in NAMES)
ARGUMENTS = '{"path": "12", "maxLines": 3}'
JSON_CALL = f'{{"name": "read", "arguments": {ARGUMENTS}}}'
BAR = "\uff5c"
PRINTED = [
    JSON_CALL,
    f"<tool_call>\n{JSON_CALL}\n</tool_call>",
    f"[TOOL_CALLS][{JSON_CALL}]",
    f"[TOOL_CALLS]read[ARGS]{ARGUMENTS}",
    f'<|python_tag|>{{"type": "function", "name": "read", "parameters": {ARGUMENTS}}}',
    f"<function=read>{ARGUMENTS}</function>",
    "<tool_call>\n<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=maxLines>\n3\n</parameter>\n"
    "</function>\n</tool_call>",
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>12</arg_value><arg_key>maxLines</arg_key>"
    "<arg_value>3</arg_value>\n</tool_call>",
    '<minimax:tool_call><invoke name="read"><parameter name="path">12</parameter>'
    '<parameter name="maxLines">3</parameter></invoke></minimax:tool_call>',
    '<|DSML|tool_calls><|DSML|invoke name="read"><|DSML|parameter name="path" string="true">12'
    '</|DSML|parameter><|DSML|parameter name="maxLines" string="false">3</|DSML|parameter></|DSML|invoke>'
    "</|DSML|tool_calls>".replace("|", BAR),
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    f"<|tool▁calls▁begin|><|tool▁call▁begin|>function<|tool▁sep|>read\n```json\n{ARGUMENTS}\n```"
    "<|tool▁call▁end|><|tool▁calls▁end|>".replace("|", BAR),
    f"<|channel|>commentary to=functions.read <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
]


@pytest.mark.parametrize("text", PRINTED)
def test_a_printed_call_is_read_only_if_it_is_whole_and_stands_alone(text):
    call = PrintedCall("read", {"path": "12", "maxLines": 3})
    assert read_calls(text, TOOLS) == [call] and read_calls(f"{text}\n{text}", TOOLS) == [call, call]
    for other in (f"Like this:\n{text}", f"{text}\nis the form.", f"```\n{text}\n```", f"`{text}`"):
        assert read_calls(other, TOOLS) == []
    assert read_calls(text.replace("read", "other"), TOOLS) == []
    assert all(read_calls(text[:end], TOOLS) in ([], [call]) for end in range(len(text)))
    assert final_calls(f"I will look.\n{text}", TOOLS)
    assert not final_calls(f"For example:\n```\n{text}\n```", TOOLS)


def test_markup_inside_an_argument_stays_text():
    inner = "a </parameter> b </function> </tool_call>\n\n c"
    for text in (
        f"<function=read>\n<parameter=path>\n{inner}\n</parameter>\n</function>",
        f'<tool_call>{{"name": "read", "arguments": {{"path": "{inner}"}}}}</tool_call>',
    ):
        assert read_calls(text, TOOLS) == [PrintedCall("read", {"path": inner})]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "read", "version": "1.0"}',
        '{"name": "read"}',
        '{"name": "read", "parameters": {"type": "object", "properties": {}}}',
    ],
)
def test_json_that_is_an_answer_is_no_call(text):
    assert read_calls(text, TOOLS) == []


@pytest.mark.parametrize("api", [CHAT, MESSAGES, RESPONSES])
async def test_tags_and_a_printed_call_become_blocks_in_any_api(api):
    with FakeLLM(wire.Reply([wire.Text(f"<think>\nhm\n</think>\n\n{PRINTED[1]}")], chunk=3)) as llm:
        model, context = fake_model(llm, api), opening()
        message = (await ask(model, context)).message
        await ask(model, context)
    assert (message.stop_reason, message.text, message.calls[0].name) == ("toolUse", "", "read")
    assert [block.thinking for block in message.content if isinstance(block, Thinking)] == ["hm"]


async def test_a_call_that_is_cut_off_or_quoted_from_the_prompt_stays_text():
    cut = wire.Reply([wire.Text(JSON_CALL)], hit_limit=True)
    with FakeLLM(cut, wire.say(JSON_CALL)) as llm:
        model = fake_model(llm, CHAT)
        answers = [await ask(model), await ask(model, opening(f"Repeat this: {JSON_CALL}"))]
    assert [answer.message.content for answer in answers] == [[Text(JSON_CALL)]] * 2


THOUGHTS = [
    *((f"{start}\na < b\n{end}\n\nyes", "a < b", "yes") for start, end in TAGS.items()),
    ("\n<think></think>\n\n  indented", "", "  indented"),
    ("so\nit is.\n</think>\n\nyes", "so\nit is.", "yes"),
    ("so.</think>yes", "so.", "yes"),
    ("</think>\n\nyes", "", "yes"),
    ("<think>\nnever closed </thi", "never closed </thi", ""),
    ("<think>a</think>Close it with </think>.", "a", "Close it with </think>."),
    *(
        (text, "", text)
        for text in (
            "Use <think>a</think> for it.",
            "It ends at `</think>`.",
            "It ends at </think> and so on.",
            "```\nx\n</think>\n```",
            "<think> is a tag.",
            "<thi",
            " <div>a</div>",
        )
    ),
]


@pytest.mark.parametrize(("text", "thought", "answer"), THOUGHTS)
def test_thinking_is_told_from_the_answer_however_it_is_split(text, thought, answer):
    assert split_thinking(text) == (thought, answer)
    rng, pieces = random.Random(text), []
    for _ in range(30):
        pieces.clear()
        splitter, start = ThinkingSplitter(lambda *piece: pieces.append(piece), pieces.clear), 0
        while start < len(text):
            splitter.add(text[start : (start := start + rng.randint(1, 6))])
        splitter.end_without_calls()
        assert "".join(piece for tag, piece in pieces if tag) == thought
        assert "".join(piece for tag, piece in pieces if not tag) == answer


async def test_tagged_thinking_streams_as_thinking_and_goes_back_in_its_tags():
    answer, replay = await play(CHAT, chunk(content="<think>hm</th"), chunk("stop", content="ink>ok"))
    deltas = [(event.type, event.delta) async for event in answer if hasattr(event, "delta")]
    assert deltas == [("thinking_delta", "hm"), ("text_delta", "ok")]
    assert replay["messages"][2]["content"] == "<think>\nhm\n</think>\n\nok"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((name, "read") for name in ("Read", " read\n", "functions.read:0", "read<|channel|>commentary")),
        *((name, "read") for name in ("default_api:read", "read_file", "ReadFile", "read()")),
        *((name, "mcp__a__look-up") for name in ("mcp_a_look_up", "look_up")),
        *((name, None) for name in ("same", "reed", "mcp__gone__read", "", "file")),
    ],
)
def test_a_name_is_corrected_only_if_it_can_mean_one_tool(written, meant):
    spec = TOOLS.find(written)
    assert (spec and spec.name) == meant


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": "one\n\ttwo"}', "one\n\ttwo"),
        (r'{"a": "\d+\.\"\w"}', '\\d+\\."\\w'),
        ('{"a": [1, 2,],}', [1, 2]),
        ("{'a': ['it\\'s \"so\"', True, None]}", ['it\'s "so"', True, None]),
        ('{a: "b: True,}"}', "b: True,}"),
        ('```json\n{"a": 1}\n```', 1),
        (r'"{\"a\": 1}"', 1),
        ('{}{"a": 1}', 1),
        ('{"a": 1}{"a": 1}', 1),
        ('{"a": 1}}</tool_call>', 1),
    ],
)
def test_json_with_one_reading_is_mended(text, value):
    assert parse_complete(text) == {"a": value}


@pytest.mark.parametrize(
    "text", ['{"a": "rm -rf /tmp', '{"a": 1', '{"a": "x"y"}', '{"a": 1}{"a"', "{'a': 'b"]
)
def test_json_that_would_need_a_guess_is_refused(text):
    with pytest.raises(ValueError):
        parse_complete(text)


def test_a_long_text_that_was_cut_off_is_refused_in_one_pass():
    began = time.process_time()
    with pytest.raises(ValueError):
        parse_complete('{"a": "' + 'say(\\"it\\")\\n' * 50_000)
    assert time.process_time() - began < 2


def test_arguments_are_unwrapped_and_respelled_but_never_overwritten():
    assert fit_arguments({"arguments": {"Path": "a", "max_lines": 1}}, SCHEMA) == {"path": "a", "maxLines": 1}
    assert fit_arguments({"Path": "a", "path": "b"}, SCHEMA) == {"Path": "a", "path": "b"}


async def test_the_message_holds_the_corrected_call():
    answer, _ = await play(CHAT, call_chunk(0, "a", "functions.Read", "{'Path': 'p',}"), chunk("tool_calls"))
    assert [(call.name, call.arguments) for call in answer.message.calls] == [("read", {"path": "p"})]


@pytest.mark.parametrize(
    "extra",
    [
        {"extra_content": {"vertex": {"thought_signature": "SIG"}}},
        {"provider_specific_fields": {"thought_signature": "SIG"}},
    ],
)
async def test_a_signature_goes_back_where_it_came_even_if_it_comes_late(extra):
    late = chunk("tool_calls", tool_calls=[{"index": 0, **extra}])
    _, replay = await play(CHAT, call_chunk(0, "a", "read", "{}"), late)
    assert replay["messages"][2]["tool_calls"][0].items() >= extra.items()


async def test_responses_items_without_numbers_keep_the_arguments_that_the_finished_item_lacks():
    call = {"type": "function_call", "call_id": "c1", "name": "read"}
    done = {"type": "response.function_call_arguments.done", "item_id": "c1", "arguments": '{"path":"p"}'}
    events = item("added", None, **call), done, item("done", None, **call, arguments="{}")
    answer, _ = await play(RESPONSES, *events, response("completed"))
    assert [call.arguments for call in answer.message.calls] == [{"path": "p"}]


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "insufficient_system_resource"},
        {"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"},
        {"finish_reason": "error", "error": {"message": "upstream went away"}},
    ],
)
async def test_a_reply_that_ends_in_a_slip_is_retried(choice):
    assert (await play(CHAT, {"choices": [choice]}))[0].error.kind == "transient"


@pytest.mark.parametrize(("is_byok", "total"), [(True, 1.25), (False, 0.25)])
async def test_with_the_users_own_key_the_providers_bill_is_added(is_byok, total):
    usage = {"cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 1}}
    answer, _ = await play(CHAT, chunk("stop", content="ok") | {"usage": usage})
    assert answer.message.usage.cost.total == total


@pytest.mark.parametrize(
    "shown",
    [
        *PRINTED,
        json.dumps(json.loads(JSON_CALL), indent=4, sort_keys=True),
        json.dumps({"log": JSON_CALL}),
        str(json.loads(JSON_CALL)),
        "- name: read\n  arguments:\n    path: 12\n    maxLines: 3",
    ],
)
def test_a_call_is_a_quotation_in_any_layout_and_from_anywhere_in_the_context(shown):
    text, later = f"Never send this:\n{shown}\nThank you.", [UserMessage("go on")] * 50
    written = AssistantMessage([ToolCall("1", "write", {"content": text})], "toolUse")
    for source in (UserMessage(text), SystemMessage("", {"project": text}), written):
        assert is_quoted(read_calls(JSON_CALL, TOOLS), [source, *later], TOOLS)
        for other in ("1", "2", "123"):
            assert not is_quoted([PrintedCall("read", {"path": other})], [source], TOOLS)


def test_a_quotation_is_known_however_its_text_is_escaped_but_a_request_is_none():
    rng = random.Random(17)
    for _ in range(300):
        arguments = {"path": "a" + "".join(rng.choices('ntu\\"/ \n\té😀<', k=rng.randint(0, 12)))}
        shown = json.dumps({"name": "read", "arguments": arguments}, ensure_ascii=rng.random() < 0.5)
        assert is_quoted([PrintedCall("read", arguments)], [UserMessage(shown)], TOOLS), shown
    assert not is_quoted(read_calls(JSON_CALL, TOOLS), [UserMessage('Use read on "12".')], TOOLS)


@pytest.mark.parametrize("api", [CHAT, MESSAGES, RESPONSES])
async def test_a_call_after_a_lone_closing_tag_runs_only_once_that_is_the_models_habit(api):
    texts = ["Do not run it:", "Do not run it:", "Now I do want it."]
    with FakeLLM(*(wire.say(f"{text}\n</think>\n{PRINTED[1]}") for text in texts), strict=False) as llm:
        model, context, counts = fake_model(llm, api), opening(), []
        for _ in texts:
            counts.append(len((await ask(model, context)).message.calls))
            context.messages.append(UserMessage("again"))
    assert counts == [0, 0, 1]


@pytest.mark.parametrize("text", ["It ends so:\n</think>\nand goes on.", "</think> ends it."])
async def test_a_closed_models_answer_keeps_a_lone_closing_tag(text):
    answer, _ = await play(CHAT, chunk("stop", content=text), id="anthropic/claude-opus-5.5")
    assert answer.message.content == [Text(text)]


@pytest.mark.parametrize(
    "text", [r'{"a": "C:\users\new\table"}', r'{"a": "\\host\share"}', r'{"a": "C:\dir", "b": "C:\new"}']
)
def test_json_with_only_some_backslashes_escaped_is_refused(text):
    with pytest.raises(ValueError, match="escape"):
        parse_complete(text)


async def test_reasoning_that_is_encrypted_only_in_the_whole_response_is_replayed():
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    call = item("done", 1, type="function_call", id="fc_1", call_id="c1", name="read", arguments="{}")
    whole = response("completed", output=[thought | {"encrypted_content": "SEALED"}, call["item"]])
    _, replay = await play(RESPONSES, item("done", 0, **thought), call, whole)
    assert replay["input"][2] == thought | {"encrypted_content": "SEALED"}

import random
import sys

import msgspec
import pytest

from pi_core import AssistantMessage, Script, SystemMessage, Text, ToolResultMessage, UserMessage, call
from pi_core.agent.description import describe_plainly
from pi_core.ai.caching import cache_prices
from pi_core.ai.messages import ToolCall, text_of
from pi_core.ai.model import APIS
from pi_core.errors import UsageError
from pi_core.log.conversation import Conversation
from pi_core.log.entries import CompactionEntry, is_pruning
from pi_core.log.file import SessionLog
from pi_core.log.savings import pruning_savings
from pi_core.turn_hooks.pruning.plan import InstructionReads, PruningPlan
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.rules import unmarked
from tests.support.sessions import as_text, results


@pytest.fixture(autouse=True)
def files(project):
    for number in range(90):
        (project / f"f{number}").write_text(f"BODY{number}.\n" + "some text\n" * 300)


def reads(first, last):
    return [[f"PROSE{number}.", call("read", path=f"f{number}")] for number in range(first, last)]


def prunings(session):
    return sum(map(is_pruning, session.log.branch()))


def item_with(session, text):
    return next(item for item in session.context_items() if text in as_text(item.message))


async def test_old_calls_become_lines_and_all_words_and_recent_turns_stay(start):
    script = Script(*reads(0, 60), "ok")
    session = start(script)
    await session.prompt("REQUEST")
    sent = as_text(script.requests[-1])
    assert "BODY0." not in sent and "1 read f0" in sent and "REQUEST" in sent
    assert all(f"PROSE{n}." in sent for n in range(60)) and all(f"BODY{n}." in sent for n in range(40, 60))
    assert 1 <= prunings(session) <= 2 and "BODY0." in as_text(session.messages())
    savings = pruning_savings(session.log.branch())
    assert savings.tokens > 0 and savings.dollars(cache_prices(script.model)) < savings.tokens / 1e6


@pytest.mark.parametrize(("turns", "is_on"), [(22, True), (60, False)])
async def test_a_short_session_or_one_with_the_setting_off_is_untouched(start, settings, turns, is_on):
    settings(pruning=is_on)
    session = start(Script(*reads(0, turns), "ok"))
    await session.prompt("go")
    assert not prunings(session) and "recall" not in session.state.tools


async def test_an_expired_cache_is_used_to_prune_early(start):
    session = start(Script(*reads(0, 28), then="ok"))
    await session.prompt("go")
    await session.prompt("soon after")
    assert not prunings(session)
    session.messages()[-1].timestamp -= 2 * 3600 * 1000
    await session.prompt("after lunch")
    assert prunings(session) == 1 and pruning_savings(session.log.branch()).rewritten_tokens == 0


async def test_the_model_gets_a_text_back_in_the_turn_of_the_pruning(start, project):
    steps = iter(reads(0, 60))

    def step(request):
        if results(session) and results(session)[-1].tool_name == "recall":
            return "ok"
        if "<pruned>" not in as_text(request.context.messages):
            return next(steps)
        assert "recall" in [tool.name for tool in request.context.messages[0].tools_added]
        (project / "f0").unlink()
        return [call("recall", number=1), call("recall", number=999), call("recall", number=1, page=2)]

    session = start(Script(then=step))
    assert (await session.prompt("go")).text == "ok"
    found, unknown, past = (text_of(result.content) for result in results(session)[-3:])
    assert "BODY0." in found and "No pruned call" in unknown and "past the end" in past


async def test_write_forgets_a_pruned_read_but_not_one_that_was_repeated(start, project):
    writes = [call("write", path=name, content="new") for name in ("f0", "f1")]
    session = start(Script(*reads(0, 35), *reads(1, 2), *reads(35, 52), *writes, "ok"))
    await session.prompt("go")
    assert "no longer in the conversation" in text_of(results(session)[-2].content)
    assert "BODY0." in (project / "f0").read_text() and (project / "f1").read_text() == "new"


async def test_skills_and_instructions_stay(start, project, config):
    skill = config / "skills/tidy"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: d\n---\nSKILLWORD")
    (skill / "more.md").write_text("MOREWORD")
    (project / "sub").mkdir()
    (project / "sub/AGENTS.md").write_text("NESTEDWORD")
    (project / "sub/a").write_text("PLAINWORD")
    first = [call("read", path=str(skill / "SKILL.md")), call("read", path="sub/a")]
    script = Script(first, call("bash", command=f"cat {skill}/more.md"), *reads(0, 55), "ok")
    await start(script).prompt("go")
    sent = as_text(script.requests[-1])
    assert "SKILLWORD" in sent and "MOREWORD" in sent and "NESTEDWORD" in sent and "PLAINWORD" not in sent


async def test_the_users_answer_to_a_question_stays(start):
    script = Script(call("ask", question="Which store?", options=["Redis", "Files"]), *reads(0, 55), "ok")
    session = start(script)

    async def show(inquiry):
        return "Redis"

    session.dialogs.show = show
    await session.prompt("go")
    sent = as_text(script.requests[-1])
    assert "chose: Redis" in sent and "BODY0." not in sent


async def test_a_branch_from_before_the_pruning_is_whole_and_a_summary_still_lists_the_files(start):
    script = Script(*reads(0, 55), then="ok")
    session = start(script)
    await session.prompt("go")
    end = session.log.leaf_id
    session.branch(item_with(session, "BODY3.").id)
    await session.prompt("from here")
    assert "BODY0." in as_text(script.requests[-1]) and "recall" not in session.state.tools
    session.branch(end)
    await session.fork()
    assert (await session.compact()).status == "done"
    assert "Files read: f0, f1" in as_text(session.messages())


async def test_pruning_spares_a_summary_of_a_small_window(start):
    session = start(Script(*reads(0, 45), "ok", context_window=32_000))
    await session.prompt("go")
    assert prunings(session) and not any(isinstance(e, CompactionEntry) for e in session.log.branch())


@pytest.mark.parametrize("api", APIS)
async def test_each_api_takes_a_pruned_history_and_a_resume_sends_the_same_bytes(start, config, api):
    def step(number):
        prose = [wire.Text("Next.")] * (number % 3 == 0)
        return wire.Reply([wire.Thinking("hm"), *prose, wire.Call("read", {"path": f"f{number}"})], chunk=500)

    with FakeLLM(*map(step, range(84 if api == "anthropic-messages" else 55))).configure(
        config, api, reasoning=True
    ) as llm:
        session = start()
        await session.prompt("go")
        resumed = start(session=session.log.path, fork=True)
        await session.prompt("more")
        await resumed.prompt("more")
    live, again = ({**request.body, "prompt_cache_key": 0} for request in llm.requests[-2:])
    assert prunings(session) and live == again and "BODY0." not in llm.requests[-1].text
    if api == "anthropic-messages":
        assert prunings(session) == 2
        marked = [marked_prefixes(request.body) for request in llm.requests]
        second = next(n for n, r in enumerate(llm.requests) if "BODY45." not in r.text and n > 50)
        earlier_end = marked[second - 1][0]  # of the first pruning's lines, which the cache holds
        assert marked[second][0][: len(earlier_end)] == earlier_end and "<pruned>" in str(earlier_end[-1])


def marked_prefixes(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    return [unmarked(blocks[: n + 1]) for n, block in enumerate(blocks) if "cache_control" in block]


def add_reads(conversation, count):
    for number in range(count):
        conversation.record(AssistantMessage([ToolCall(f"c{number}", "read", {"path": "a"})], "toolUse"))
        conversation.record(ToolResultMessage(f"c{number}", "read", [Text("x")], False))


def steps_to_prune(conversation, project):
    """Python's calls and returns, which a busy machine does not change."""
    steps, usual = [], sys.getprofile()
    sys.setprofile(lambda *_: steps.append(None))
    try:
        conversation.edit(PruningPlan(conversation, describe_plainly, InstructionReads((), project)).edits)
    finally:
        sys.setprofile(usual)
    return len(steps)


def test_the_work_of_a_pruning_grows_no_faster_than_the_context(project):
    def steps(count):
        add_reads(conversation := Conversation(SessionLog.create(project, None)), count)
        work = steps_to_prune(conversation, project)
        assert len(conversation.view.context.messages) == 41
        return work

    assert steps(2000) < 11 * steps(200)


def test_what_a_summary_replaced_costs_a_pruning_nothing_and_its_calls_keep_their_numbers(project):
    def steps(summarised):
        add_reads(conversation := Conversation(SessionLog.create(project, None)), summarised)
        link = conversation.log.next_link()
        conversation.append(CompactionEntry("summary", link["id"], 0, SystemMessage(""), **link))
        for _ in range(2):
            add_reads(conversation, 30)
            work = steps_to_prune(conversation, project)
        assert f"<pruned>\\n{summarised + 1} read" in as_text(conversation.view.context.messages)
        return work

    assert steps(2000) < 1.1 * steps(20)


async def test_what_the_user_drops_is_not_sent_recalled_or_summarised(start):
    script = Script(*reads(0, 2), "ok", *reads(2, 55), call("recall", number=1), then="ok")
    session = start(script)
    await session.prompt("MYSECRET")
    session.edit_context(drop=[item_with(session, text).id for text in ("BODY0.", "MYSECRET")])
    await session.prompt("go on")
    await session.compact()
    later = as_text(script.requests[3:]) + as_text(session.messages()[-1])
    assert "BODY0." not in later and "MYSECRET" not in later
    assert "The user removed" in text_of(results(session)[-1].content)
    with pytest.raises(UsageError, match="no message"):
        session.edit_context(drop=["nope"])


async def test_a_restored_turn_is_not_pruned_again(start):
    script = Script(*reads(0, 50), "ok", *reads(50, 90), "ok")
    session = start(script)
    await session.prompt("go")
    item, before = item_with(session, "BODY0."), prunings(session)
    session.edit_context(restore=[item.id])
    await session.prompt("go on")
    assert item.state == "pruned" and prunings(session) > before and "BODY0." in as_text(script.requests[-1])


@pytest.mark.parametrize("seed", range(4))
async def test_any_edits_keep_calls_with_results_and_can_all_be_taken_back(start, seed):
    rng = random.Random(seed)
    steps = [[*step, call("ls")] if rng.random() < 0.4 else step for step in reads(0, 48)]
    session = start(Script(*steps, "ok"))
    await session.prompt("go")
    await session.shell("echo mine")
    conversation = session._parts.conversation
    for _ in range(30):
        chosen = rng.sample(session.context_items(), 6)
        drop = [item.id for item in chosen if item.state == "kept" or rng.random() < 0.3]
        session.edit_context(drop, [item.id for item in chosen if item.id not in drop])
        messages = conversation.view.context.messages
        calls = [each.id for m in messages if isinstance(m, AssistantMessage) for each in m.calls]
        assert calls == [m.tool_call_id for m in messages if isinstance(m, ToolResultMessage)]
        assert all(item.state != "kept" for item in session.context_items() if item.id in drop)
    session.edit_context(restore=[item.id for item in session.context_items()])
    sent = msgspec.json.encode([m.content for m in conversation.view.context.messages]).decode()
    assert all(f"BODY{n}." in sent for n in range(48)) and "<pruned>" not in sent
    assert isinstance(conversation.view.context.messages[-1], UserMessage) and "mine" in sent


async def test_a_line_keeps_the_start_of_a_pattern_and_tells_a_skipped_command_from_a_failed_one(start):
    miss = call("write", path="f0", content="unread")
    first = [call("find", pattern="START" + "x" * 80, path="."), miss, call("bash", command="true")]
    script = Script(first, *reads(0, 60), "ok")
    await start(script).prompt("go")
    sent = as_text(script.requests[-1])
    assert "1 find STARTx" in sent and "2 write f0 (failed)" in sent and "3 bash true (not run)" in sent

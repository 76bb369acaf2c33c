import asyncio

import pytest

from pi_core import ConfigError, FunctionTool, Model, Price, Script, Text, ToolCall, ToolResult, call, events
from pi_core.agent.messages import ShellMessage
from pi_core.ai.messages import SystemMessage, text_of
from pi_core.log.entries import message_of
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, results, seen, until

ENDLESS = "FIRST " + "and more " * 5000


def bash(command):
    return call("bash", command=command)


async def test_events_follow_the_documented_order(start):
    session = start(Script(bash("true"), "Done."))
    outcome = await session.prompt("go")
    tags = [type(event).__name__ for event in session.events if not isinstance(event, events.MessageUpdate)]
    message = ["MessageStart", "MessageEnd"]
    first = ["TurnStart", *message, *message, "ToolStart", "ToolEnd", *message, "TurnEnd"]
    assert [tag for tag in tags if tag != "ToolUpdate"] == [
        "AgentStart", *first, "TurnStart", *message, "TurnEnd", "AgentEnd", "AgentSettled",
    ]  # fmt: skip
    assert (outcome.status, outcome.text) == ("done", "Done.")


async def test_reads_run_side_by_side_and_other_calls_in_order(start):
    barrier, order = asyncio.Barrier(2), []

    async def look(name: str):
        await barrier.wait()
        return name

    async def change(name: str, pause: float):
        await asyncio.sleep(pause)
        order.append(name)

    calls = [call("look", name="a"), call("look", name="b")]
    calls += [call("change", name="slow", pause=0.05), call("change", name="quick", pause=0)]
    session = start(
        Script(calls, "ok"), extra_tools=[FunctionTool(look, read_only=True), FunctionTool(change)]
    )
    await session.prompt("go")
    assert order == ["slow", "quick"]
    assert [result.tool_call_id for result in results(session)] == [made.id for made in calls]


async def test_unknown_bad_and_crashing_calls_get_errors_and_the_run_goes_on(start):
    def crash():
        raise KeyError("boom")

    session = start(
        Script([call("nope"), call("read"), call("crash")], "ok"), extra_tools=[FunctionTool(crash)]
    )
    assert (await session.prompt("go")).status == "done"
    unknown, bad, crashed = (text_of(result.content) for result in results(session) if result.is_error)
    assert "no tool 'nope'" in unknown and "read" in unknown
    assert "path" in bad and "boom" in crashed


@pytest.mark.parametrize(("hit_limit", "advice"), [(True, "in parts"), (False, "one JSON object")])
async def test_a_cut_off_or_broken_call_never_runs(start, config, project, hit_limit, advice):
    broken = wire.Reply([wire.Call("write", '{"path": "a.txt", "content": "half')], hit_limit=hit_limit)
    with FakeLLM(broken).configure(config) as llm:
        await start().prompt("write")
    assert advice in llm.requests[1].text and not (project / "a.txt").exists()


async def test_a_repeated_failure_is_nudged_and_then_stops_the_run(start):
    script = Script(then=lambda _: call("read", path="missing"))
    outcome = await start(script).prompt("go")
    assert outcome.status == "failed" and "keeps failing" in outcome.error
    assert len(script.requests) == 5 and "something different" in as_text(script.requests[-1])


async def test_abort_during_the_first_of_three_calls_answers_them_all(start, project):
    session = start(Script([bash("echo kept; touch started; sleep 30"), bash("touch b"), bash("touch c")]))
    running = asyncio.create_task(session.prompt("go"))
    await until((project / "started").exists)
    session.abort()
    assert (await running).status == "aborted"
    first, *rest = results(session)
    assert "kept" in text_of(first.content) and ["Not run" in text_of(r.content) for r in rest] == [
        True,
        True,
    ]
    assert session.log.path.read_text().count('"toolResult"') == 3 and not (project / "b").exists()


@pytest.mark.parametrize("api", wire.APIS)
@pytest.mark.parametrize("stall_at", [0, 0.3])
async def test_abort_before_any_token_or_mid_thinking_leaves_a_valid_history(start, config, api, stall_at):
    thinking = wire.Reply([wire.Thinking("hmm " * 100), wire.Text("x")], stall_at=stall_at)
    with FakeLLM(thinking).configure(config, api) as llm:
        session = start()
        running = asyncio.create_task(session.prompt("go"))
        await until(lambda: llm.requests and (not stall_at or seen(session, events.MessageUpdate)))
        session.abort()
        await running
        await until(lambda: llm.requests[0].hung_up)
        assert (await session.prompt("again")).status == "done"
    assert "hmm" not in llm.requests[1].text


async def test_cancelling_the_caller_still_saves_the_partial_answer(start):
    session = start(Script(ENDLESS, pause=0.01))
    running = asyncio.create_task(session.prompt("go"))
    await until(lambda: len(seen(session, events.MessageUpdate)) > 1)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    saved = session.log.path.read_text()
    assert "FIRST" in saved and '"aborted"' in saved and not session.busy


async def test_steering_interrupts_a_command_and_joins_the_next_request(start, project):
    script = Script([bash("echo kept; touch started; sleep 30"), bash("touch never")], "ok")
    session = start(script)
    running = asyncio.create_task(session.prompt("go"))
    await until((project / "started").exists)
    session.steer("one")
    session.steer("two")
    assert (await running).status == "done"
    assert [text_of(message.content) for message in script.requests[1][-2:]] == ["one", "two"]
    assert "kept" in text_of(results(session)[0].content) and not (project / "never").exists()


async def test_in_wait_mode_steering_lets_the_batch_finish(start, project, settings):
    settings(interruptMode="wait")
    script = Script([bash("true"), bash("touch second")], "ok")
    session = start(script)
    session.subscribe(
        lambda e: isinstance(e, events.ToolStart) and "true" in str(e.args) and session.steer("hi")
    )
    await session.prompt("go")
    assert (project / "second").exists() and text_of(script.requests[1][-1].content) == "hi"


async def test_follow_ups_wait_for_the_end_and_go_one_at_a_time(start):
    script = Script(bash("true"), "first", "second", "third")
    session = start(script)
    running = asyncio.create_task(session.prompt("go"))
    await until(lambda: session.busy)
    session.follow_up("later one")
    session.follow_up("later two")
    assert (await running).text == "third"
    assert [as_text(request).count("later") for request in script.requests] == [0, 0, 1, 2]
    assert len(seen(session, events.AgentSettled)) == 1


async def test_a_message_sent_as_the_run_ends_is_still_answered(start):
    session = start(Script("first", "second"))
    stop = session.subscribe(lambda e: isinstance(e, events.AgentEnd) and (stop(), session.steer("late")))
    assert (await session.prompt("go")).text == "second"


async def test_abort_hands_back_the_queue_whole(start):
    script = Script(ENDLESS, "ok", pause=0.01)
    session = start(script)
    running = asyncio.create_task(session.prompt("go"))
    await until(lambda: script.requests)
    session.follow_up("pasted\n" * 5000)
    session.steer("steered")
    assert [text_of(message.content) for message in session.abort()] == ["steered", "pasted\n" * 5000]
    await running
    await session.prompt("next")
    assert "steered" not in as_text(script.requests[1])


async def test_a_users_command_never_lands_between_a_call_and_its_result(start, project):
    script = Script(bash("touch started; until [ -e mine ]; do sleep 0.01; done; sleep 0.2"), "ok")
    session = start(script)
    running = asyncio.create_task(session.prompt("go"))
    await until((project / "started").exists)
    await session.shell("echo SHOWN$((6 * 7))")
    await session.shell("echo HIDDEN; touch mine", hidden=True)
    assert (await running).status == "done"
    kinds = [type(message).__name__ for message in session.messages()]
    assert kinds[1:4] == ["AssistantMessage", "ToolResultMessage", "ShellMessage"]
    assert "SHOWN42" in as_text(script.requests[1]) and "HIDDEN" not in as_text(script.requests[1])


async def test_abort_stops_a_users_command(start, project):
    session = start(Script())
    running = asyncio.create_task(session.shell("touch started; sleep 30"))
    await until((project / "started").exists)
    session.abort()
    await running
    (message,) = session.messages()
    assert isinstance(message, ShellMessage) and message.cancelled


async def test_the_turn_limit_stops_the_run(start):
    script = Script(then=lambda _: bash("true"))
    outcome = await start(script, max_turns=2).prompt("go")
    assert "limit of 2 turns" in outcome.error and outcome.remedy == "max_turns" and len(script.requests) == 2


async def test_the_cost_limit_stops_the_run_and_needs_a_price(start, config):
    expensive = {"input": 10_000, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    with FakeLLM(then=lambda _: wire.use("bash", command="true")).configure(config, cost=expensive) as llm:
        outcome = await start(max_cost=1.5).prompt("go")
        assert outcome.remedy == "max_cost" and len(llm.requests) == 2
        llm.configure(config)
        with pytest.raises(ConfigError, match="price"):
            start(max_cost=1)


async def test_cost_is_unknown_not_zero_without_a_price(start, config):
    with FakeLLM().configure(config):
        session = start()
        await session.prompt("go")
    assert session.totals.tokens == 120 and not session.totals.cost_known
    session.state.model.price = Price()
    session.set_model(session.state.model)
    assert session.totals.cost_known


async def test_a_prompt_larger_than_the_window_is_refused_before_it_is_logged(start):
    session = start(Script(context_window=4096))
    outcome = await session.prompt("look", [Text("word " * 10_000)])
    assert "tokens" in outcome.error and not session.log.saved


async def test_a_failing_subscriber_is_reported_once_and_breaks_nothing(start):
    session = start(Script("ok"))
    session.subscribe(lambda event: 1 / 0)
    assert (await session.prompt("go")).text == "ok"
    assert len(seen(session, events.Notice)) == 1


async def test_changed_instructions_and_tools_are_logged_as_a_patch(start, project):
    first = start(Script("one"))
    await first.prompt("go")
    await first.close()
    (project / "AGENTS.md").write_text("HOUSE RULE")
    script = Script("two", "three")
    second = start(script, resume=True, tools=["read"])
    await second.prompt("go")
    await second.prompt("go")
    logged = map(message_of, second.log.branch())
    _, patch = (message for message in logged if isinstance(message, SystemMessage))
    assert list(patch.sections) == ["instructions"] and not patch.tools_added
    assert "bash" in [tool.name for tool in patch.tools_removed]


async def test_the_default_prompt_and_tools_stay_under_1500_tokens(start):
    script = Script("ok")
    await start(script).prompt("go")
    assert len(as_text(script.requests[0][0])) / 4 < 1500


async def test_a_long_result_is_cut_to_a_share_of_the_window(start):
    def flood():
        return "x" * 100_000

    session = start(
        Script(ToolCall("1", "flood", {}), "ok", context_window=16_000), extra_tools=[FunctionTool(flood)]
    )
    await session.prompt("go")
    text = text_of(results(session)[0].content)
    assert len(text) < 16_200 and "100,000 bytes" in text


async def test_a_tool_call_printed_as_text_is_explained(start):
    session = start(Script('```json\n{"name": "read", "arguments": {"path": "a"}}\n```'))
    await session.prompt("go")
    assert "No tool ran" in seen(session, events.Notice)[0].text


async def test_an_empty_reply_does_not_pass_in_silence(start):
    session = start(Script(" "))
    await session.prompt("go")
    assert "without an answer" in seen(session, events.Notice)[0].text


async def test_a_server_that_cuts_the_prompt_is_noticed(start, config):
    with FakeLLM(wire.Reply([wire.Text("ok")], input_tokens=4096)).configure(config, "openai-completions"):
        session = start()
        await session.prompt("word " * 20_000)
    assert "context size" in seen(session, events.Notice)[0].text


async def test_a_users_command_that_is_killed_has_the_code_that_a_shell_would_give(start):
    session = start(Script())
    await session.shell("kill -9 $$")
    assert session.messages()[0].exit_code == 137


async def test_a_note_waits_for_the_results_of_the_calls_in_hand(start):
    script = Script(bash("true"), "ok")
    session = start(script)
    session.subscribe(lambda event: isinstance(event, events.ToolStart) and session.add_note("undo", "NOTE"))
    await session.prompt("go")
    assert text_of(script.requests[1][-1].content) == "NOTE"


async def test_a_closed_session_starts_no_work(start):
    script = Script("ok")
    session = start(script)
    await session.close()
    assert "closed" in (await session.prompt("go")).error and not script.requests


async def test_a_tool_that_breaks_its_contract_spoils_neither_the_run_nor_the_log(start):
    async def bare():
        return ToolResult("text")

    async def odd_details():
        return ToolResult.of("text", {(1, 2): 3})

    async def cancelled():
        raise asyncio.CancelledError

    tools = [FunctionTool(function) for function in (bare, odd_details, cancelled)]
    session = start(Script([call(tool.name) for tool in tools], "ok"), extra_tools=tools)
    assert (await session.prompt("go")).text == "ok"
    assert [result.is_error for result in results(session)] == [True] * 3


async def test_a_reply_that_its_provider_cancelled_runs_no_call(start, project):
    async def adapter(request, reply):
        index = reply.open(ToolCall("1", "bash", {}))
        reply.add(index, '{"command": "touch ran"}')
        reply.close(index)
        raise asyncio.CancelledError

    outcome = await start(model=Model("mine", "model", "mine", adapter=adapter)).prompt("go")
    assert outcome.status == "failed" and not (project / "ran").exists()


async def test_a_paused_turn_goes_on(start):
    async def adapter(request, reply):
        reply.add(reply.open(Text("")), "words")
        reply.finish("stop")
        reply.message.raw_stop_reason = reasons.pop(0)

    reasons = ["pause_turn", "end_turn"]
    await start(model=Model("mine", "model", "mine", adapter=adapter)).prompt("go")
    assert not reasons

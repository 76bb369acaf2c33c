"""The hooks around a prompt, a run and a session."""

import asyncio
from pathlib import Path

from pi_core import Script, call, events
from tests.support.sessions import as_text, seen, until

EXAMPLES = Path(__file__).parents[2] / "examples"


def recording(requests, answer="ok"):
    return lambda request: requests.append(as_text(request.context.messages)) or answer


def notices(session):
    return [event.text for event in seen(session, events.Notice)]


async def test_input_is_changed_or_handled_and_a_broken_filter_lets_nothing_through(start, extension):
    extension("""
        @pi.on_input
        async def censor(text):
            return "" if text == "ping" else 1 / 0 if text == "odd" else text.replace("SECRET", "[hidden]")
    """)
    session = start(Script("ok"))
    outcomes = [await session.prompt(text) for text in ("ping", "odd", "my SECRET")]
    assert [outcome.status for outcome in outcomes] == ["done", "failed", "done"] and len(
        session.messages()
    ) == 2
    assert "my [hidden]" in as_text(session.messages())


async def test_a_run_gets_notes_and_instructions_and_its_context_changes_only_in_the_request(
    start, extension
):
    extension("""
        @pi.before_run
        def brief(prompt):
            pi.instructions("SECTION")
            return f"NOTE on {len(prompt)}"

        @pi.on_context
        def redact(messages):
            messages[1].content = "REDACTED"
    """)
    requests = []
    session = start(Script(recording(requests)))
    await session.prompt("ORIGINAL")
    assert (
        all(word in requests[0] for word in ("SECTION", "NOTE on 8", "REDACTED"))
        and "ORIGINAL" not in requests[0]
    )
    assert "ORIGINAL" in as_text(session.messages()) and "REDACTED" not in as_text(session.messages())


async def test_a_broken_context_hook_fails_the_run_and_closes_its_turn(start, extension):
    extension("pi.on_context(lambda messages: 'text')")
    session = start(Script("ok"))
    assert "list of messages" in (await session.prompt("go")).error
    assert len(seen(session, events.TurnStart)) == len(seen(session, events.TurnEnd)) == 1


async def test_the_model_is_sent_back_until_the_hook_is_content_but_not_for_ever(start, extension):
    extension("pi.before_settle(lambda answer: None if answer.text == 'good' else 'Do better')")
    session = start(Script("bad", "good", then="bad"))
    assert (await session.prompt("go")).text == "good" and len(seen(session, events.AgentSettled)) == 1
    assert (await session.prompt("again")).reason == "repetition"


async def test_start_and_end_say_why(start, extension, project):
    extension("""
        def log(word):
            return lambda reason: print(word, reason, file=open("log", "a"))
        pi.on_start(log("start"))
        pi.on_end(log("end"))
    """)
    session = start(Script(then="ok"))
    for step in (session.fork, session.reload, session.reopen, session.close):
        await session.prompt("go")
        await step()
    lines = [
        "start startup",
        *(f"{word} {why}" for why in ("fork", "reload", "new") for word in ("end", "start")),
        "end quit",
    ]
    assert (project / "log").read_text().splitlines() == lines


async def test_a_compaction_takes_the_hooks_summary_or_is_called_off(start, extension):
    extension("""
        @pi.before_compact
        def summarise(messages, focus):
            if focus:
                raise ToolError("not now")
            return f"{len(messages)} OLD"
    """)
    session = start(Script("a long answer " * 500, "ok"))
    await session.prompt("one")
    await session.prompt("two")
    assert "not now" in (await session.compact("keep")).error
    assert (await session.compact()).status == "done" and "2 OLD" in as_text(session.messages())


async def test_a_command_chooses_tools_opens_a_session_and_sends(start, extension):
    extension("""
        @pi.command
        async def afresh(rest):
            await pi.session.reopen()
            pi.session.set_tools(["read", "bash"])
            pi.session.add_note("mine", "NOTE")
            pi.session.send(rest)
    """)
    requests = []
    session = start(Script("first", recording(requests, "second")), exclude_tools=["bash"])
    await session.prompt("ALPHA")
    assert (await session.prompt("/afresh BETA")).text == "second" and session.state.tools == ["read"]
    assert "BETA" in requests[0] and "NOTE" in requests[0] and "ALPHA" not in requests[0]


async def test_a_dialog_ends_with_nobody_there_at_its_time_limit_or_on_abort(start, extension):
    extension("""
        @pi.command
        async def ask(rest):
            pi.notify(f"{pi.can_ask} {await pi.confirm('Sure?', timeout=float(rest))}")
    """)
    session, shown = start(Script()), []
    await session.prompt("/ask 60")
    session.dialogs.show = lambda inquiry: shown.append(inquiry) or asyncio.Future()
    await session.prompt("/ask 0.01")
    waiting = asyncio.create_task(session.prompt("/ask 60"))
    await until(lambda: len(shown) == 2)
    session.abort()
    assert (await waiting).status == "aborted" and notices(session) == ["False False", "True False"]


async def test_the_example_gate_sends_the_model_back_unless_its_flag_is_given(start, project):
    steps = (
        call("write", path="a.py", content="# TODO\n"),
        "Done.",
        call("write", path="a.py", content="x = 1\n"),
        "Now.",
    )
    session = start(Script(*steps), extensions=[EXAMPLES / "todo_gate.py"], permissions="auto")
    assert (await session.prompt("go")).text == "Now." and session.state.statuses == {"todo_gate": "no TODOs"}
    (project / "a.py").unlink()
    session = start(Script(*steps), extensions=[EXAMPLES / "todo_gate.py"], flags={"allow-todos": True})
    assert (await session.prompt("go")).text == "Done."


async def test_an_input_hook_that_returns_false_sends_nothing(start, extension):
    extension("pi.on_input(lambda text: False)")
    script = Script("ok")
    outcome = await start(script).prompt("hello")
    assert "must return str or None, not bool" in outcome.error and not script.requests


async def test_a_tool_hook_that_returns_false_blocks_the_call_and_is_named(start, extension, project):
    extension("pi.before_tool(lambda call: False)")
    session = start(Script(call("write", path="a", content="x"), "ok"))
    await session.prompt("go")
    (notice,) = notices(session)
    assert "mine.py" in notice and "must return dict or None" in notice and not (project / "a").exists()


async def test_extensions_with_one_file_name_keep_their_own_instructions(start, extension, project):
    extension("pi.instructions('FIRST')")
    (project / "mine.py").write_text("def setup(pi):\n    pi.instructions('SECOND')\n")
    script = Script("ok")
    session = start(script, extensions=[project / "mine.py"])
    await session.prompt("go")
    assert "FIRST" in as_text(script.requests) and "SECOND" in as_text(script.requests)
    assert session.state.loaded.extensions == ["mine", "mine-2"]

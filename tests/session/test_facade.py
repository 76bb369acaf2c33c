"""The verbs that front ends share, and the event for each change."""

import asyncio

import pytest

from pi_core import ConfigError, Script, UndoError, UsageError, call, events, text_of
from tests.support.llm import FakeLLM
from tests.support.models import write_providers
from tests.support.sessions import as_text, results, seen, until
from tests.support.wire import Refusal


def changes(session):
    """Since this was last asked."""
    found = seen(session, events.StateChanged)
    session.events.clear()
    return found


def write(path):
    return call("write", path=path, content="text\n")


async def test_each_choice_is_announced_once(start):
    session, thinker = start(Script()), Script().model
    thinker.id, thinker.thinking_levels = "thinker", {"low": "", "high": ""}
    for _ in range(2):
        session.set_model(thinker)
        session.set_mode("plan")
        session.set_name("Named")
    session.set_thinking("minimal")
    assert changes(session) == [
        events.ModelChanged("scripted", "thinker"),
        events.ThinkingChanged("high"),
        events.ModeChanged("plan"),
        events.NameChanged("Named"),
        events.ThinkingChanged("low"),
    ]
    with pytest.raises(UsageError, match="plan, ask, auto, full"):
        session.set_mode("yolo")


async def test_undo_and_redo_restore_files_and_tell_the_model(start, project):
    script = Script(write("a"), "ok", "ok")
    session = start(script)
    assert await session.undo() is None
    await session.prompt("make a")
    assert "+text" in await session.diff()
    assert (await session.undo()).prompt == "make a" and not (project / "a").exists()
    assert changes(session) == [
        events.FilesRestored(["a"]),
    ]
    await session.redo()
    await session.prompt("next")
    assert (project / "a").exists() and "I used /undo" in as_text(script.requests[-1])


async def test_a_file_that_changes_after_the_plan_stops_the_undo(start, project):
    session = start(Script(write("a"), "ok"))
    await session.prompt("make a")
    plan = await session.plan_undo()
    (project / "a").write_text("mine")
    with pytest.raises(UndoError, match="changed after the preview"):
        await session.undo(plan)
    assert (project / "a").read_text() == "mine"


async def test_going_back_can_take_the_files_of_the_prompts_that_it_leaves(start, project):
    session = start(Script(write("a"), "ok", write("b"), "ok", write("c"), "ok"))
    await session.prompt("one")
    point = session.log.leaf_id
    await session.prompt("two")
    await session.prompt("three")
    await session.undo(await session.plan_branch(point))
    session.branch(point)
    assert [path.name for path in project.iterdir()] == ["a"] and len(session.messages()) == 4
    assert changes(session)[-2:] == [events.FilesRestored(["b", "c"]), events.BranchChanged()]


async def test_a_session_is_forked_replaced_and_reopened_with_its_subscribers_and_mode(start):
    session = start(Script(then="ok"))
    with pytest.raises(UsageError, match="nothing to fork"):
        await session.fork()
    await session.prompt("ORIGINAL")
    session.set_mode("ask")
    first, _ = session.id, changes(session)
    await session.fork()
    await session.prompt("FORKED")
    assert changes(session) == [events.SessionChanged(session.id)] and session.id != first
    assert "ORIGINAL" in as_text(session.messages())
    await session.reopen()
    assert not session.messages() and session.state.model
    await session.reopen(first)
    await session.reopen(first)
    assert (session.id, session.state.mode, session.warnings) == (first, "ask", [])
    assert "ORIGINAL" in as_text(session.messages()) and "FORKED" not in as_text(session.messages())
    assert (await session.prompt("with the model that the program gave")).text == "ok"
    await session.close()
    for verb in (session.reopen, session.fork, session.reload):
        with pytest.raises(UsageError, match="closed"):
            await verb()


async def test_a_session_that_cannot_be_opened_leaves_the_present_one_working(start, project):
    session = start(Script("ok"))
    (project / "notes.txt").write_text("not a session")
    with pytest.raises(ConfigError, match="not a pi session"):
        await session.reopen("notes.txt")
    assert not changes(session) and (await session.prompt("go")).text == "ok"


async def test_jobs_are_announced_and_can_be_stopped(start):
    session = start(Script(call("bash", command="echo up; sleep 60", background=True), "ok"))
    await session.prompt("go")
    (job,) = session.state.jobs
    await until(lambda: job.tail() == "up")
    assert job.running and changes(session) == [events.JobsChanged()]
    await session.stop_job(job.id)
    assert session.state.jobs[0].stopped and changes(session) == [events.JobsChanged()]


@pytest.mark.parametrize(
    ("chosen", "written", "mode"),
    [(None, "plan", "plan"), (None, "full", "full"), ("full", "plan", "plan"), ("ask", "full", "ask")],
)
async def test_a_reload_applies_a_changed_mode_but_never_loosens_a_chosen_one(
    start, settings, chosen, written, mode
):
    session = start(Script(), permissions=chosen)
    settings(permissions={"mode": written})
    await session.reload()
    assert session.state.mode == mode and changes(session)[-1] == events.Reloaded()


async def test_a_reload_that_fails_changes_nothing(start, settings):
    settings(permissions={"deny": ["write"]})
    session = start(Script(write("a"), "ok"))
    settings(theme="nord", permissions={"deny": ["bash("]})
    with pytest.raises(ConfigError, match="malformed"):
        await session.reload()
    await session.prompt("go")
    assert session.state.settings.theme is None and "forbids" in text_of(results(session)[0].content)


async def test_trusting_a_project_loads_it_now_and_later(start, project):
    (project / ".pi/prompts").mkdir(parents=True)
    (project / ".pi/prompts/ship.md").write_text("Ship it.")
    session = start(Script())
    assert session.state.untrusted_files and not session.state.loaded.templates
    await session.trust()
    assert session.state.loaded.templates == ["ship"]
    assert changes(session) == [events.Reloaded()] and not start(Script()).state.untrusted_files


@pytest.mark.parametrize(("status", "is_saved"), [(200, True), (403, True), (500, True), (401, False)])
async def test_a_key_is_saved_unless_its_provider_refuses_it(start, status, is_saved):
    with FakeLLM(pages={"/v1/models": {} if status == 200 else Refusal(status, "no")}) as llm:
        write_providers(groq={"baseUrl": f"{llm.url}/v1"})
        session = start(Script())
        if is_saved:
            assert ((await session.login("groq", "the-key")).check_problem is None) == (status == 200)
        else:
            with pytest.raises(UsageError, match="refused"):
                await session.login("groq", "the-key")
    assert [p.id for p in session.providers() if p.has_saved_key] == (["groq"] if is_saved else [])
    assert await session.logout("groq") == is_saved
    assert changes(session) == ([events.ProvidersChanged()] * 2 if is_saved else [])


async def test_a_session_is_busy_while_it_undoes_and_a_cancelled_undo_ends_whole(start, project):
    session = start(Script(call("bash", command="touch $(seq 300)"), "ok"))
    await session.prompt("make files")
    undoing = asyncio.create_task(session.undo(await session.plan_undo()))
    await asyncio.sleep(0)
    assert session.busy
    undoing.cancel()
    await session.close()
    assert not list(project.iterdir()) and "I used /undo" in session.log.path.read_text()


async def test_a_cancelled_reopen_still_releases_the_session_that_it_left(start):
    session = start(Script(call("bash", command="trap '' TERM; sleep 60", background=True), "ok"))
    await session.prompt("go")
    first, leaving = session.id, asyncio.create_task(session.reopen())
    await until(lambda: session.id != first)
    leaving.cancel()
    await session.close()
    assert start(Script(), session=first).warnings == []


async def test_what_cannot_be_done_is_a_usage_error_and_changes_nothing(start, project):
    session = start(Script(write("a"), "ok"))
    await session.prompt("go")
    leaf = session.log.leaf_id
    for attempt in (session.plan_branch("x"), session.stop_job(9), session.redo(await session.plan_undo())):
        with pytest.raises(UsageError):
            await attempt
    with pytest.raises(UsageError, match="no entry"):
        session.branch("x")
    assert session.log.leaf_id == leaf and (project / "a").exists()


async def test_a_note_is_announced_though_the_session_is_idle(start):
    session = start(Script("ok"))
    await session.prompt("go")
    session.add_note("deploy", "It is live.")
    assert seen(session, events.MessageEnd)[-1].message.content == "It is live."

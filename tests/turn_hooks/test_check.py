import pytest

import pi_core.events as events
from pi_cli.render.entries import CallGroup
from pi_cli.render.timeline import Timeline
from pi_core import Script, call
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import UserMessage, text_of
from pi_core.errors import ConfigError
from pi_core.log.entries import MessageEntry
from tests.support.machine import needs_sandbox
from tests.support.sessions import as_text, seen, until

CHECK = "grep -q good a.txt || { echo MISSING$((6 * 7)); false; }"
GIVING_UP = ["Done."] * 4


def put(content, path="a.txt"):
    return call("bash", command=f"echo {content} > {path}")


def checks(session):
    return [event for event in seen(session, events.ToolStart) if event.is_check]


def settled(session):
    return seen(session, events.AgentSettled)[-1]


async def test_a_failing_check_sends_the_model_back_and_shows_live_and_after_a_resume(start):
    script = Script("Done.", put("good"), "Now it is.")
    session = start(script, check=CHECK)
    assert (await session.prompt("go")).text == "Now it is."
    assert "MISSING42" in text_of(script.requests[1][-1].content)
    test = settled(session).receipt.last_test
    assert (test.result, test.is_check) == ("passed", True)
    live = Timeline(session.describe_call)
    for event in session.events:
        live.handle(event)
    for timeline, last in (
        (live, [("Check", "done")]),
        (Timeline(session.describe_call, session.history()), []),
    ):
        calls = [entry.calls[0] for entry in timeline.entries if isinstance(entry, CallGroup)]
        assert [(each.label, each.state) for each in calls] == [("Check", "failed"), ("$", "done"), *last]


async def test_a_check_that_keeps_failing_ends_the_run_and_the_next_prompt_knows_of_it(start):
    script = Script(then="Done.")
    session = start(script, check=CHECK)
    outcome = await session.prompt("go")
    assert (settled(session).reason, len(script.requests)) == ("check_failed", 4)
    assert outcome.error.endswith("MISSING42") and settled(session).receipt.last_test.result == "failed"
    await session.prompt("fix it")
    assert "MISSING42" in text_of(script.requests[4][-2].content)


async def test_the_settings_check_spares_a_run_that_changed_nothing(start, settings):
    settings(check=CHECK)
    session = start(Script("An answer.", put("good"), "Done."))
    await session.prompt("a question")
    assert not checks(session) and settled(session).receipt is None
    await session.prompt("a change")
    assert len(checks(session)) == 1


@needs_sandbox
async def test_the_check_runs_unasked_in_the_sandbox_but_not_against_a_deny_rule(start, settings):
    session = start(Script("Done."), check="grep -q 'NoNewPrivs:.1' /proc/self/status", permissions="ask")
    assert (await session.prompt("go")).status == "done"
    settings(permissions={"deny": ["bash(make *)"]})
    outcome = await start(Script("Done."), check="make test").prompt("go")
    assert "cannot run. The permissions forbid it." in outcome.error


async def test_an_abort_stops_the_check(start):
    session = start(Script("Done."), check="echo begun; sleep 60")
    session.send("go")
    await until(lambda: seen(session, events.ToolUpdate))
    session.abort()
    assert (await session.wait()).status == "aborted"
    assert settled(session).receipt.last_test.result == "unknown"


@pytest.mark.parametrize("mode", ["full", pytest.param("auto", marks=needs_sandbox)])
async def test_a_new_try_starts_from_the_users_files_and_the_failed_one_can_be_had_back(start, project, mode):
    (project / "a.txt").write_text("uncommitted\n")
    found = []

    def look(request):
        found.extend(path.read_text() for path in project.iterdir())
        return put("good")

    server = call("bash", command="sleep 60", background=True)
    script = Script([put("bad"), put("x", "junk"), server], *GIVING_UP, look, "Second.")
    session = start(script, check=CHECK, tries=3, permissions=mode)
    assert (await session.prompt("go")).text == "Second." and found == ["uncommitted\n"]
    assert "bad" not in as_text(script.requests[-1][1:]) and not session.state.jobs
    receipt = settled(session).receipt
    assert (receipt.attempt, [file.path for file in receipt.files]) == (2, ["a.txt"])
    failed = next(
        entry
        for entry in session.log.entries.values()
        if isinstance(entry, MessageEntry) and "Done." in as_text(entry.message)
    )
    await session.undo(await session.plan_branch(failed.id))
    assert (project / "a.txt").read_text() == "bad\n" and (project / "junk").exists()


async def test_there_is_no_further_try_over_what_the_user_has_changed_meanwhile(start, project):
    def edit_by_hand(request):
        (project / "a.txt").write_text("mine\n")
        return "Done."

    script = Script([put("bad"), put("x", "other")], edit_by_hand, then="Done.")
    session = start(script, check=CHECK, tries=2)
    outcome = await session.prompt("go")
    assert outcome.reason == "check_failed" and "no further try" in outcome.error and "a.txt" in outcome.error
    assert (project / "a.txt").read_text() == "mine\n" and (project / "other").exists()


async def test_steering_holds_for_later_tries_and_the_last_tries_files_stay(start, project):
    def steer(request):
        session.steer("and be brief")
        return "Fine."

    script = Script(steer, *GIVING_UP, put("last"), then="Done.")
    session = start(script, check=CHECK, tries=2)
    assert (await session.prompt("go")).reason == "check_failed"
    said = [text_of(each.content) for each in session.messages() if isinstance(each, UserMessage)]
    assert said == ["go", "and be brief"] and (project / "a.txt").read_text() == "last\n"


async def test_tries_need_a_check(start):
    with pytest.raises(ConfigError, match="need a check"):
        start(Script(), tries=2)


async def test_there_is_no_further_try_if_the_user_edited_between_two_of_the_models_edits(start, project):
    file = project / "b.txt"
    file.write_text("1 2 3")

    def edit_by_hand(request):
        file.write_text("one mine 3")
        return call("edit", path="b.txt", oldText="3", newText="three")

    script = Script(call("edit", path="b.txt", oldText="1", newText="one"), edit_by_hand, then="Done.")
    outcome = await start(script, check=CHECK, tries=2).prompt("go")
    assert "no further try" in outcome.error and file.read_text() == "one mine three"


async def test_a_try_is_not_undone_when_the_cost_limit_leaves_room_for_no_other(start, project):
    def last_word(request):
        session.totals.usage.cost.total += 5
        return "Done."

    session = start(Script(put("bad"), *GIVING_UP[1:], last_word), check=CHECK, tries=2, max_cost=1)
    outcome = await session.prompt("go")
    assert "no further try. Stopped at the limit of $1" in outcome.error
    assert (project / "a.txt").read_text() == "bad\n"


async def test_the_receipt_keeps_the_first_prompts_files_when_a_follow_up_is_tried_again(start):
    first = [put("good"), put("x", "first")], "Done."
    script = Script(*first, [put("bad"), put("x", "junk")], *GIVING_UP, put("y", "second"), "Done.")
    session = start(script, check=CHECK, tries=2)
    session.send("one")
    session.follow_up("two")
    await session.wait()
    assert [file.path for file in settled(session).receipt.files] == ["a.txt", "first", "second"]


async def test_a_try_that_changes_nothing_does_not_escape_the_settings_check(start, settings):
    settings(check=CHECK)
    outcome = await start(Script(put("bad"), then="Done."), tries=2).prompt("go")
    assert outcome.reason == "check_failed"


async def test_a_new_try_leaves_the_users_own_job_running(start, project):
    script = Script(call("bash", command="until test -e ../go; do sleep 0.01; done"), then="Done.")
    session = start(script, check=CHECK, tries=2)
    session.send("go")
    await until(lambda: session.state.runs_command)
    await session.shell("sleep 60 &")
    (project.parent / "go").touch()
    await session.wait()
    assert [job.running for job in session.state.jobs] == [True]


async def test_the_check_waits_until_plan_mode_has_ended(start):
    session = start(Script("# Plan", put("good"), "Done."), check=CHECK, permissions="plan")
    assert (await session.prompt("plan")).text == "# Plan" and not checks(session)
    session.set_mode("full")
    assert (await session.prompt("go")).status == "done" and len(checks(session)) == 1


async def test_a_retry_is_checked_for_what_the_failed_run_changed(start, settings):
    settings(check=CHECK)
    session = start(Script(put("bad"), ProviderError("Down.", "invalid"), then="Done."))
    await session.prompt("go")
    assert (await session.retry()).reason == "check_failed"


async def test_a_check_that_exits_with_an_error_has_failed_whatever_its_form(start):
    session = start(Script(then="Done."), check="./test.sh | cat; exit 1")
    await session.prompt("go")
    assert settled(session).receipt.last_test.result == "failed"


async def test_every_later_try_is_told_once_of_an_earlier_jobs_end(start):
    job = call(
        "bash", command="until test -e ../go; do sleep 0.01; done; echo END$((6 * 7))", background=True
    )
    script = Script(job, "Started.", call("bash", command="touch ../go; sleep 0.5"), then="Done.")
    session = start(script, check="test ! -e ../go", tries=3)
    await session.prompt("one")
    await session.prompt("two")
    notes = [
        each for each in script.requests[-1] if isinstance(each, UserMessage) and "END42" in as_text(each)
    ]
    assert len(notes) == 1 and settled(session).receipt.attempt == 3


@pytest.mark.parametrize("mode", ["full", pytest.param("auto", marks=needs_sandbox)])
async def test_what_the_user_does_while_the_check_runs_outlasts_the_try(start, project, mode):
    (project / "mine").write_text("old")
    made = call("bash", command="mkdir shared own; echo x > shared/x; echo x > own/x")
    check = "echo begun; until test -e shared/new; do sleep 0.01; done; false"
    session = start(Script(made, then="Done."), check=check, tries=3, permissions=mode)
    session.send("go")
    await until(lambda: seen(session, events.ToolUpdate))
    (project / "mine").write_text("edited")
    (project / "shared/new").write_text("new")
    await session.wait()
    assert settled(session).receipt.attempt == 3 and (project / "mine").read_text() == "edited"
    assert sorted(each.name for each in project.rglob("*")) == ["mine", "new", "shared"]

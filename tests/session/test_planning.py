import asyncio

import pytest

from pi_core import Script, call
from pi_core.tools.ask import NO_ANSWER, NONE_OF_THESE, SOMETHING_ELSE
from tests.support.llm import FakeLLM
from tests.support.models import vendor_model
from tests.support.sessions import as_text, pi, results
from tests.support.wire import use

QUESTION = call("ask", question="Which store?", options=["SQLite", "Files"])


def answering(session, *answers):
    shown, left = [], list(answers)

    async def show(inquiry):
        shown.append(inquiry)
        return left.pop(0)

    session.dialogs.show = show
    return shown


async def left_in(start, *modes):
    session = start(Script(then="ok"), permissions=None)
    await session.prompt("go")
    for mode in modes:
        session.set_mode(mode)
    await session.close()
    return session.log.path


@pytest.mark.parametrize(
    ("answers", "told"),
    [
        (["Files"], "The user chose: Files"),
        ([SOMETHING_ELSE, " Redis "], "The user answered: Redis"),
        ([SOMETHING_ELSE, None], NONE_OF_THESE),
        ([None], NO_ANSWER),
        (["not offered"], NO_ANSWER),
    ],
)
async def test_the_model_hears_what_the_user_answers(start, answers, told):
    session = start(Script(QUESTION, "ok"), permissions="plan")
    shown = answering(session, *answers)
    await session.prompt("go")
    assert (shown[0].text, shown[0].options) == ("Which store?", ["SQLite", "Files", SOMETHING_ELSE])
    assert results(session)[0].content[0].text == told


@pytest.mark.parametrize("options", [[], ["a", " a", ""], list("abcdefghi")])
async def test_a_question_without_a_real_choice_goes_back_to_the_model(start, options):
    session = start(Script(call("ask", question="Which?", options=options), "ok"))
    shown = answering(session)
    await session.prompt("go")
    assert not shown and "2 to 8" in as_text(results(session))


async def test_an_abort_closes_the_question(start):
    session = start(Script(QUESTION, "ok"))

    async def show(inquiry):
        session.abort()
        await asyncio.Event().wait()

    session.dialogs.show = show
    assert (await session.prompt("go")).status == "aborted"


async def test_ask_is_offered_only_where_someone_can_answer(start):
    with FakeLLM(use("task", prompt="look")) as llm:
        session = start(model=vendor_model(llm, "anthropic/claude-opus-5-5"))
        assert "ask" not in session.state.tools
        answering(session)
        await session.prompt("go")
    assert ['"name": "ask"' in request.text for request in llm.requests] == [True, False, True]


async def test_the_model_is_told_when_plan_mode_begins_and_ends(start):
    script = Script(then="ok")
    session = start(script)
    for mode in ("auto", "plan", "auto", "auto"):
        session.set_mode(mode)
        await session.prompt("go")
    told = list(map(as_text, script.requests))
    assert [text.count("# Plan") for text in told] == [0, 1, 1, 1]
    assert [text.count("ended plan mode") for text in told] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("modes", "chosen", "mode", "working_mode"),
    [
        (["plan"], None, "plan", "auto"),
        (["ask"], None, "ask", "ask"),
        (["ask", "plan"], None, "plan", "ask"),
        (["full", "plan"], None, "plan", "auto"),
        (["full"], None, "auto", "auto"),
        (["plan", "auto"], None, "auto", "auto"),
        (["plan"], "full", "full", "full"),
    ],
)
async def test_resuming_keeps_only_a_stricter_mode(start, settings, modes, chosen, mode, working_mode):
    settings(permissions={"mode": "auto"})
    session = start(Script(), session=await left_in(start, *modes), permissions=chosen)
    assert (session.state.mode, session.state.working_mode) == (mode, working_mode)
    assert any("stays in" in warning for warning in session.warnings) == (mode in ("plan", "ask"))


async def test_a_mode_chosen_for_another_session_or_a_reload_does_not_loosen_a_saved_one(start, settings):
    path = await left_in(start, "plan")
    session = start(Script(), permissions="full")
    await session.reopen(path)
    settings(permissions={"mode": "ask"})
    await session.reload()
    assert session.state.mode == "plan"


async def test_leaving_a_default_of_plan_leads_to_ask(start, settings):
    settings(permissions={"mode": "plan"})
    assert start(Script(), permissions=None).state.working_mode == "ask"


def test_a_continued_run_stays_read_only_and_has_nobody_to_ask(config, project):
    with FakeLLM().configure(config):
        pi("run", "--permissions", "plan", "look")
    with FakeLLM(use("write", path="a", content="x")).configure(config) as llm:
        run = pi("run", "-c", "go")
    assert "stays in plan mode" in run.stderr and not (project / "a").exists()
    assert '"name": "ask"' not in llm.requests[0].text

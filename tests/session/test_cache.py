import json
import subprocess
from itertools import pairwise

import pytest

from pi_core import Script
from pi_core.ai.model import APIS
from pi_core.extensions.function_tool import FunctionTool
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.models import vendor_model
from tests.support.rules import unmarked
from tests.support.sessions import as_text, results
from tests.support.wire import Refusal, say

THOUGHT = wire.Reply([wire.Thinking("PONDER"), wire.Text("ok")])


def assert_requests_only_grow(llm):
    bodies = [unmarked(request.body) for request in llm.requests]
    for earlier, later in pairwise(bodies):
        turns = next(name for name in ("messages", "input", "contents") if name in earlier)
        assert later[turns][: len(earlier[turns])] == earlier[turns]
        assert later | {turns: 0} == earlier | {turns: 0}


@pytest.mark.parametrize("api", APIS)
async def test_a_change_of_mode_or_of_a_section_only_adds_to_the_request(start, config, project, api):
    with FakeLLM(then=THOUGHT).configure(config, api, reasoning=True) as llm:
        session = start()
        await session.prompt("one")
        session.set_mode("plan")
        await session.prompt("two")
        (project / "AGENTS.md").write_text("NEWRULE")
        await session.reload()
        session.set_mode("full")
        await session.prompt("three")
    assert_requests_only_grow(llm)
    assert "Nothing may change" in llm.requests[1].text and "NEWRULE" in llm.requests[2].text


@pytest.mark.parametrize(
    ("name", "addition"),
    [("anthropic/claude-opus-5-5", "tool_addition"), ("openai/gpt-6.2-sol", "additional_tools")],
)
async def test_a_change_of_tools_or_effort_only_adds_to_the_request(start, name, addition):
    def late() -> str:
        """Comes late."""
        return "LATEWORD"

    with FakeLLM(THOUGHT, THOUGHT, wire.use("late"), then=THOUGHT) as llm:
        options = {"model": vendor_model(llm, name), "extra_tools": [FunctionTool(late)]}
        session = start(thinking="low", **options)
        session.set_tools(["read", "ls"])
        await session.prompt("one")
        session.set_thinking("high")
        await session.prompt("two")
        session.set_tools(["read", "late"])
        await session.prompt("three")
        path = session.log.path
        await session.close()
        await start(session=path, thinking="low", tools=["read", "late"], **options).prompt("four")
    assert_requests_only_grow(llm)
    assert addition in llm.requests[2].text and "LATEWORD" in as_text(results(session))
    efforts = [(r.body.get("messages") or r.body["input"])[-1] for r in llm.requests]
    assert '"effort": "high"' in json.dumps(efforts[1]) and '"effort": "low"' in json.dumps(efforts[-1])


@pytest.mark.parametrize("name", ["anthropic/claude-opus-5-5", "openai/gpt-6.2-sol", "google/gemini-4-argon"])
async def test_the_first_request_is_small(start, project, name):
    with FakeLLM() as llm:
        session = start(model=vendor_model(llm, name), permissions="auto")
        session.dialogs.show = pytest.fail  # someone is there, so `ask` is offered too
        await session.prompt("hi")
    assert "ask" in session.state.tools
    print(name, len(llm.requests[0].raw.decode().replace(str(project), "/home/me/project")))
    assert len(llm.requests[0].raw.decode().replace(str(project), "/home/me/project")) < 6000


def git(*args):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *args], check=True)


@pytest.fixture
def repository(project):
    git("init", "-qb", "trunk")
    (project / "a.txt").write_text("one")
    git("add", ".")
    git("commit", "-qm", "first")
    (project / "a.txt").write_text("two")


async def test_the_environment_comes_in_a_message_and_again_only_when_it_matters(start, project, repository):
    script = Script(then="ok")
    session = start(script)
    await session.prompt("one")
    (project / "b.txt").write_text("new")
    await session.prompt("two")
    prompt, said = as_text(script.requests[1][0]), as_text(script.requests[1][1:])
    assert said.count("Date: 2") == 1 and "on trunk" in said and " M a.txt" in said and "trunk" not in prompt
    git("switch", "-qc", "other")
    await session.prompt("three")
    assert "on other" in as_text(script.requests[2]) and "Date:" not in as_text(session.messages())


@pytest.mark.parametrize("setting", ["core.fsmonitor", "filter.mine.clean"])
async def test_looking_at_git_runs_none_of_the_repositorys_programs(start, project, repository, setting):
    (project / ".gitattributes").write_text("* filter=mine\n")
    git("config", setting, f"touch {project}/ran; cat")
    script = Script("ok")
    await start(script).prompt("go")
    assert "on trunk" in as_text(script.requests[0]) and not (project / "ran").exists()


@pytest.mark.parametrize("is_strict", [False, True])
async def test_the_environment_stays_out_of_the_users_words_unless_roles_must_alternate(
    start, config, is_strict
):
    def reply(request):
        roles = [message["role"] for message in request.body["messages"]]
        if is_strict and roles.count("user") > 1:
            return Refusal(400, "Conversation roles must alternate user/assistant/user/assistant/...")
        return say("ok")

    with FakeLLM(then=reply).configure(config, "openai-completions") as llm:
        assert (await start().prompt("translate this")).text == "ok"
    assert "<environment>" in llm.requests[-1].text
    assert (llm.requests[-1].body["messages"][-1]["content"] == "translate this") != is_strict

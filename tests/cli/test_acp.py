import asyncio
import contextlib
import os

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process

from tests.support.llm import FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.sessions import start_pi, until
from tests.support.terminal import PI
from tests.support.wire import Refusal, Reply, Text, Thinking, say, use


class Editor:
    def __init__(self, *choices):
        self.updates, self.questions, self._choices = [], [], list(choices)

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        kind = self._choices.pop(0)
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(option_id=chosen, outcome="selected")
        )

    def text(self, kind):
        return "".join(update.content.text for update in self.updates if isinstance(update, kind))


@contextlib.asynccontextmanager
async def connected(editor):
    async with spawn_agent_process(editor, *PI, "acp", env=os.environ) as (agent, _):
        assert (await agent.initialize(protocol_version=PROTOCOL_VERSION)).agent_capabilities.load_session
        yield agent


def words(text):
    return [schema.TextContentBlock(text=text)]


@needs_sandbox
async def test_an_editor_sees_text_diffs_and_questions_and_can_load_the_session(config, project):
    (project / "a.py").write_text("x = 1\n")
    edit = use("edit", path="a.py", edits=[{"oldText": "1", "newText": "2"}])
    steps = edit, use("bash", command="touch no"), Reply([Thinking("hmm"), Text("Changed.")])
    editor, later = Editor("allow_once", "reject_once"), Editor()
    with FakeLLM(*steps).configure(config) as llm:
        async with connected(editor) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            await agent.set_session_mode(session_id=session_id, mode_id="ask")
            assert (
                await agent.prompt(session_id=session_id, prompt=words("FIRST"))
            ).stop_reason == "end_turn"
        async with connected(later) as agent:
            await agent.load_session(cwd=str(project), session_id=session_id)
            await until(lambda: later.text(schema.AgentMessageChunk) == "Changed.")
            file = schema.TextResourceContents(uri="file:///b.py", text="EMBEDDED")
            attached = schema.EmbeddedResourceContentBlock(resource=file)
            await agent.prompt(session_id=session_id, prompt=[*words("again"), attached])
    assert (editor.text(schema.AgentThoughtChunk), editor.text(schema.AgentMessageChunk)) == (
        "hmm",
        "Changed.",
    )
    done, refused = (update for update in editor.updates if isinstance(update, schema.ToolCallProgress))
    for diff in (done.content[0], editor.questions[0].content[0]):
        assert (diff.path, diff.old_text, diff.new_text) == (str(project / "a.py"), "x = 1\n", "x = 2\n")
    assert refused.status == "failed" and not (project / "no").exists()
    assert later.text(schema.UserMessageChunk) == "FIRST"
    assert "FIRST" in llm.requests[-1].text and "EMBEDDED" in llm.requests[-1].text


async def test_cancel_hangs_up_and_a_failure_is_an_error_that_the_session_outlives(config, project):
    editor = Editor()
    steps = Reply([Text("word " * 9000)], rate=50), Refusal(401, "bad key"), say("fine")
    with FakeLLM(*steps).configure(config) as llm:
        async with connected(editor) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            running = asyncio.create_task(agent.prompt(session_id=session_id, prompt=words("talk")))
            await until(lambda: editor.updates)
            await agent.cancel(session_id=session_id)
            assert (await running).stop_reason == "cancelled"
            await until(lambda: llm.requests[0].hung_up)
            with pytest.raises(RequestError, match="bad key"):
                await agent.prompt(session_id=session_id, prompt=words("again"))
            assert (await agent.prompt(session_id=session_id, prompt=words("more"))).stop_reason == "end_turn"


async def test_with_no_key_the_editor_is_told_what_to_set(project):
    async with connected(Editor()) as agent:
        with pytest.raises(RequestError, match="ANTHROPIC_API_KEY"):
            await agent.new_session(cwd=str(project))


def test_without_pipes_it_says_what_it_is_for():
    process = start_pi("acp")
    assert b"editor" in process.communicate(timeout=60)[1] and process.returncode == 2


async def test_a_missing_folder_is_explained(config, project):
    with FakeLLM().configure(config):
        async with connected(Editor()) as agent:
            with pytest.raises(RequestError, match="no folder"):
                await agent.new_session(cwd=str(project / "gone"), mcp_servers=[])


async def test_loading_a_session_that_is_answering_ends_its_prompt(config, project):
    with FakeLLM(Reply([Text("and more " * 4000)], rate=100)).configure(config):
        async with connected(editor := Editor()) as agent:
            session_id = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id
            answering = asyncio.create_task(agent.prompt(session_id=session_id, prompt=words("go")))
            await until(lambda: editor.updates)
            await agent.load_session(cwd=str(project), session_id=session_id, mcp_servers=[])
            assert (await answering).stop_reason == "cancelled"

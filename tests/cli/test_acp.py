import asyncio
import base64
import contextlib
import io
import json
import os
import re

import PIL.Image
import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process

from pi_core import MessageEntry, UserMessage
from pi_core.log.file import SessionLog
from pi_core.log.store import sessions_dir
from tests.support.llm import KEY, FakeLLM
from tests.support.machine import needs_sandbox
from tests.support.sessions import pi, session_files, start_pi, until
from tests.support.sign_in_site import Site, visit
from tests.support.terminal import PI
from tests.support.wire import Call, Refusal, Reply, Text, Thinking, say, use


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

    def seen(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    def text(self, kind):
        return "".join(update.content.text for update in self.seen(kind) if update.content.type == "text")


@contextlib.asynccontextmanager
async def connected(editor, *options, **capabilities):
    async with spawn_agent_process(
        editor, *PI, "acp", *options, env=os.environ, use_unstable_protocol=True
    ) as (agent, _):
        known = schema.ClientCapabilities.model_validate(capabilities)
        editor.greeting = await agent.initialize(protocol_version=PROTOCOL_VERSION, client_capabilities=known)
        yield agent


def values(answer):
    return {option.id: option.current_value for option in answer.config_options}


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
            await until(
                lambda: "Changed.\n\n```text\nChanged a.py +1 -1" in later.text(schema.AgentMessageChunk)
            )
            file = schema.TextResourceContents(uri="file:///b.py", text="EMBEDDED")
            attached = schema.EmbeddedResourceContentBlock(resource=file)
            await agent.prompt(session_id=session_id, prompt=[*words("again"), attached])
    assert (editor.text(schema.AgentThoughtChunk), editor.text(schema.AgentMessageChunk)) == (
        "hmm",
        "Changed.\n\n```text\nChanged a.py +1 -1\n· No test or check was seen\n```\n\n",
    )
    done, refused = (update for update in editor.seen(schema.ToolCallProgress) if update.content)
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
            await until(lambda: editor.seen(schema.AgentMessageChunk))
            await agent.cancel(session_id=session_id)
            assert (await running).stop_reason == "cancelled"
            await until(lambda: llm.requests[0].hung_up)
            with pytest.raises(RequestError, match="bad key"):
                await agent.prompt(session_id=session_id, prompt=words("again"))
            assert (await agent.prompt(session_id=session_id, prompt=words("more"))).stop_reason == "end_turn"


async def test_with_no_key_the_editor_is_offered_a_sign_in_that_takes_effect(config, project):
    with FakeLLM(Refusal(401, "revoked")).configure(config) as llm:
        (config / "models.json").write_text(
            (config / "models.json").read_text().replace(KEY, "$FAKE_API_KEY")
        )
        async with connected(editor := Editor(), auth={"terminal": True}) as agent:
            with pytest.raises(RequestError, match="FAKE_API_KEY") as refusal:
                await agent.new_session(cwd=str(project))
            assert refusal.value.code == -32000 and (await agent.auth_status()).state == "unauthenticated"
            (method,) = editor.greeting.auth_methods
            assert "pi login" in pi("acp", *method.args).stderr
            (config / "auth.json").write_text('{"fake": {"type": "api_key", "key": "old"}}')
            await agent.authenticate(method_id=method.id)
            session_id = (await agent.new_session(cwd=str(project))).session_id
            with pytest.raises(RequestError, match="revoked"):
                await agent.prompt(session_id=session_id, prompt=words("go"))
            (config / "auth.json").write_text('{"fake": {"type": "api_key", "key": "new"}}')
            await agent.prompt(session_id=session_id, prompt=words("go"))
            await agent.logout()
    assert llm.requests[-1].headers["x-api-key"] == "new" and "new" not in (config / "auth.json").read_text()


def test_without_pipes_it_says_what_it_is_for():
    process = start_pi("acp")
    assert b"editor" in process.communicate(timeout=60)[1] and process.returncode == 2


async def test_bad_requests_are_explained_and_cost_nothing(config, project):
    with FakeLLM().configure(config):
        async with connected(Editor()) as agent:
            with pytest.raises(RequestError, match="no folder"):
                await agent.new_session(cwd=str(project / "gone"), mcp_servers=[])
            session_id = (await agent.new_session(cwd=str(project))).session_id
            await agent.prompt(session_id=session_id, prompt=words("go"))
            for wrong in ("", "../x", session_id[:8], "x" * 999):
                await agent.delete_session(session_id=wrong)
                with pytest.raises(RequestError, match="no such thread"):
                    await agent.load_session(cwd=str(project), session_id=wrong)
            for option in ("mode", "thinking", "model", "colour"):
                with pytest.raises(RequestError) as refusal:
                    await agent.set_config_option(session_id=session_id, config_id=option, value="zz")
                assert refusal.value.code == -32602
    assert len(session_files(config)) == 1


async def test_loading_a_session_that_is_answering_ends_its_prompt(config, project):
    with FakeLLM(Reply([Text("and more " * 4000)], rate=100)).configure(config):
        async with connected(editor := Editor()) as agent:
            session_id = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id
            answering = asyncio.create_task(agent.prompt(session_id=session_id, prompt=words("go")))
            await until(lambda: editor.seen(schema.AgentMessageChunk))
            await agent.load_session(cwd=str(project), session_id=session_id, mcp_servers=[])
            assert (await answering).stop_reason == "cancelled"


async def test_a_long_thread_loads_whole_and_in_order_and_can_be_closed_meanwhile(config, project):
    log, prompts = SessionLog.create(project, sessions_dir(project)), [f"{n} " for n in range(1000)]
    for prompt in prompts:
        log.append(MessageEntry(UserMessage(prompt), **log.next_link()))
    log.save()
    log.close()
    editor, thread = Editor(), {"session_id": log.header.id}
    with FakeLLM().configure(config):
        async with connected(editor) as agent:
            await agent.load_session(cwd=str(project), **thread)
            await until(lambda: editor.text(schema.UserMessageChunk) == "".join(prompts))
            await asyncio.gather(
                agent.load_session(cwd=str(project), **thread), agent.close_session(**thread)
            )


async def test_choices_reach_the_model_and_outlast_a_restart_before_any_prompt(config, project):
    with FakeLLM().configure(config) as llm:
        models = json.loads((config / "models.json").read_text())
        models["providers"]["fake"]["models"].append({"id": "wise", "reasoning": True})
        (config / "models.json").write_text(json.dumps(models))
        async with connected(Editor()) as agent:
            opened = await agent.new_session(cwd=str(project))
            session_id = opened.session_id
            assert values(opened) == {"mode": "auto", "model": "fake/fake-model"}
            await agent.prompt(session_id=session_id, prompt=words("/model wise"))
            await agent.set_config_option(session_id=session_id, config_id="thinking", value="high")
            await agent.set_config_option(session_id=session_id, config_id="mode", value="plan")
        assert not session_files(config)
        async with connected(editor := Editor()) as agent:
            chosen = {"mode": "plan", "model": "fake/wise", "thinking": "high"}
            assert values(await agent.load_session(cwd=str(project), session_id=session_id)) == chosen
            await agent.prompt(session_id=session_id, prompt=words("FIRST"))
            assert values(await agent.session_options(cwd=str(project), session_id=session_id)) == chosen
            await agent.set_session_mode(session_id=session_id, mode_id="full")
            resumed = await agent.resume_session(cwd=str(project), session_id=session_id)
            assert values(resumed) == chosen | {"mode": "auto"}
            assert [each.session_id for each in (await agent.list_sessions()).sessions] == [session_id]
    assert llm.requests[0].body["model"] == "wise" and "thinking" in llm.requests[0].body
    assert editor.seen(schema.SessionInfoUpdate)[0].title == "FIRST" and editor.seen(schema.UsageUpdate)


async def test_a_thread_that_went_on_in_a_copy_loads_whole_and_is_listed_once(config, project):
    place = {"cwd": str(project)}
    with FakeLLM().configure(config):
        async with connected(Editor()) as first, connected(editor := Editor()) as second:
            session_id = (await first.new_session(**place)).session_id
            await first.prompt(session_id=session_id, prompt=words("ONE"))
            await second.load_session(session_id=session_id, **place)
            await second.prompt(session_id=session_id, prompt=words("TWO"))
            await second.close_session(session_id=session_id)
            await first.close_session(session_id=session_id)
            await first.set_session_title(session_id=session_id, title=" The\ncopy ")
            copy, original = (await first.list_sessions(**place)).sessions
            assert (copy.session_id, copy.title, original.title) == (session_id, "The copy", "ONE")
            for thread, prompts in ((copy, "ONETWO"), (original, "ONE")):
                editor.updates.clear()
                await second.load_session(session_id=thread.session_id, **place)
                assert editor.text(schema.UserMessageChunk) == prompts
                await second.delete_session(session_id=thread.session_id)
    assert not session_files(config)


async def test_every_kind_of_block_reaches_the_model_and_comes_back_on_loading(config, project):
    PIL.Image.new("RGB", (9, 9)).save(file := io.BytesIO(), "PNG")
    png, selection = base64.b64encode(file.getvalue()).decode(), "file:///a%20b.py#L3:4"

    def blob(uri, data):
        return schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents(uri=uri, blob=data))

    prompt = [
        *words("see"),
        schema.ResourceContentBlock(name="x", uri=(project / "设计 #1.txt").as_uri()),
        *words(", then "),
        schema.EmbeddedResourceContentBlock(
            resource=schema.TextResourceContents(uri=selection, text="PICKED")
        ),
        schema.ImageContentBlock(data=png, mime_type="image/png"),
        schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"),
        blob("file:///a.png", png),
        blob("file:///a.txt", base64.b64encode(b"DECODED").decode()),
        blob("file:///a.bin", "AAAA"),
    ]
    rules = schema.SystemPrompt(mode="append", content=words("HOUSE RULE"))
    with FakeLLM().configure(config) as llm:
        async with connected(editor := Editor()) as agent:
            session_id = (await agent.new_session(cwd=str(project), system_prompt=rules)).session_id
            await agent.prompt(session_id=session_id, prompt=prompt)
            await agent.load_session(cwd=str(project), session_id=session_id)
    sent = llm.requests[0].text
    assert f"see `{project}/设计 #1.txt`, then `/a b.py:3-4`" in sent and sent.count(png) == 2
    assert all(word in sent for word in ("PICKED", "DECODED", "audio", "not text or an image", "HOUSE RULE"))
    _, picked, image, *_ = (update.content for update in editor.seen(schema.UserMessageChunk))
    assert (picked.resource.uri, picked.resource.text, image.data) == (selection, "PICKED", png)


async def test_each_question_names_an_announced_call_and_every_call_ends(config, project):
    def write(name):
        return Reply([Call("write", {"path": name, "content": "x"}, "call_0")])

    task = Reply([Call("task", {"prompt": "do it", "readOnly": False}, "call_0")])
    editor = Editor("allow_once", "allow_once")
    with FakeLLM(task, write("a"), say("made"), write("b"), strict=False).configure(config):
        async with connected(editor, "--permissions", "ask") as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            await agent.prompt(session_id=session_id, prompt=words("go"))
    announced = [call.tool_call_id for call in editor.seen(schema.ToolCallStart)]
    endings = {update.tool_call_id: update.status for update in editor.seen(schema.ToolCallProgress)}
    assert [question.tool_call_id for question in editor.questions] == announced[1:]
    assert len(endings) == 3 and set(endings.values()) == {"completed"} and (project / "a").exists()


async def test_a_cancel_right_behind_a_prompt_stops_it_and_spares_the_next(config, project):
    PIL.Image.new("RGB", (3000, 3000)).save(file := io.BytesIO(), "PNG")
    image = schema.ImageContentBlock(data=base64.b64encode(file.getvalue()).decode(), mime_type="image/png")
    with FakeLLM().configure(config) as llm:
        async with connected(Editor()) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            first, _, second = await asyncio.gather(
                agent.prompt(session_id=session_id, prompt=[image]),
                agent.cancel(session_id=session_id),
                agent.prompt(session_id=session_id, prompt=words("next")),
            )
    assert (first.stop_reason, second.stop_reason, len(llm.requests)) == ("cancelled", "end_turn", 1)


ASKING = """
def setup(pi):
    @pi.command
    async def ask(rest):
        pi.notify(f"{await pi.select('Which?', ['a', 'b'])} {await pi.input('Name?')}")
"""


@pytest.mark.parametrize(("capabilities", "said"), [({}, "a None"), ({"elicitation": {"form": {}}}, "b b")])
async def test_an_extensions_dialogs_are_forms_or_else_permission_requests(
    config, project, capabilities, said
):
    class FormEditor(Editor):
        async def create_elicitation(self, message, mode, **_):
            return schema.AcceptElicitationResponse(action="accept", content={"answer": "b"})

    (project / "x.py").write_text(ASKING)
    editor = FormEditor("allow_once")
    with FakeLLM().configure(config):
        async with connected(editor, "-e", "x.py", **capabilities) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            await agent.prompt(session_id=session_id, prompt=words("/ask"))
            await until(lambda: said in editor.text(schema.AgentMessageChunk))


async def test_a_clouds_general_credentials_are_no_sign_in(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "work")
    async with connected(Editor()) as agent:
        assert (await agent.auth_status()).state == "unauthenticated"


async def test_an_editor_signs_in_to_an_mcp_server_without_the_model(config, project):
    class Browsing(Editor):
        async def request_permission(self, session_id, tool_call, options, **_):
            self.questions.append(tool_call)
            if len(self.questions) == 1:
                return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
            page = re.search(r"http\S+", tool_call.content[0].content.text)[0]
            await asyncio.to_thread(lambda: visit(site.approve(page)))
            await until(lambda: "s: connected" in self.text(schema.AgentMessageChunk))
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    with FakeLLM().configure(config) as llm, Site() as site:
        (config / "mcp.json").write_text(json.dumps({"mcpServers": {"s": {"url": f"{site.url}/mcp"}}}))
        async with connected(editor := Browsing()) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            for text, problem in (("/mcp login x", "no MCP server"), ("/mcp login s", "cancel")):
                with pytest.raises(RequestError, match=problem):
                    await agent.prompt(session_id=session_id, prompt=words(text))
            await agent.prompt(session_id=session_id, prompt=words("/mcp login s"))
            await until(lambda: "s: connected" in editor.text(schema.AgentMessageChunk))
    assert not llm.requests


async def test_the_models_question_reaches_the_editor(config, project):
    with FakeLLM(use("ask", question="Which store?", options=["SQLite", "Files"])).configure(config) as llm:
        async with connected(Editor("allow_once")) as agent:
            session_id = (await agent.new_session(cwd=str(project))).session_id
            await agent.prompt(session_id=session_id, prompt=words("go"))
    assert "The user chose: SQLite" in llm.requests[1].text

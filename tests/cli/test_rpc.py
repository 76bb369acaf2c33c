"""RPC mode, through a client that was written for the TypeScript pi."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

import pytest
from pi_agent import AsyncPiClient, PiCommandError

from pi_cli.rpc.shapes import tree_form
from pi_core.log.entries import Entry
from tests.support.llm import FakeLLM
from tests.support.resources import skill, write_files
from tests.support.sessions import pi, records, until
from tests.support.terminal import PI
from tests.support.wire import Refusal, Reply, Text, say, use

ENDLESS = Reply([Text("FIRST " + "and more " * 4000)], rate=100)


@pytest.fixture
def llm(config):
    with FakeLLM() as server:
        yield server.configure(config)


@pytest.fixture
async def connect(llm, project, monkeypatch):
    async def skip_version_check(*args, **options):  # it knows only the TypeScript pi's numbers
        return None, "unknown"

    monkeypatch.setattr("pi_agent.client.check_version", skip_version_check)
    async with contextlib.AsyncExitStack() as stack:

        async def start(**options):
            client = AsyncPiClient(executable=PI, **options)
            client.seen = []
            client.on_event(lambda event: client.seen.append(event.raw))
            return await stack.enter_async_context(client)

        yield start


async def error_of(command):
    with pytest.raises(PiCommandError) as failure:
        await command
    return failure.value.error


def seen(client, kind):
    return [record for record in client.seen if kind in (record["type"], record.get("method"))]


async def test_a_conversation_is_run_inspected_forked_and_reopened(connect, llm, project):
    llm.steps += [use("ls"), say("ONE\u2028"), say("TWO")]
    client = await connect()
    assert [(await client.run(text)).text for text in ("ALPHA", "BETA")] == ["ONE\u2028", "TWO"]
    await client.set_session_name("mine")
    first, stats = await client.get_state(), await client.get_session_stats()
    assert (first["sessionName"], first["messageCount"], first["model"]["id"]) == ("mine", 6, "fake-model")
    assert (stats["userMessages"], stats["toolCalls"]) == (2, 1) and stats["tokens"]["total"] > 0
    entries = (await client.get_entries())["entries"]
    assert (await client.get_entries(since=entries[-2]["id"]))["entries"] == entries[-1:]
    assert (await client.get_tree())["tree"][0]["children"][0]["entry"] == entries[1]
    assert "BETA" in (project / (await client.export_html(output_path="a.html"))["path"]).read_text()

    _, second = await client.get_fork_messages()
    assert await client.fork(second["entryId"]) == {"text": "BETA", "cancelled": False}
    assert await client.get_last_assistant_text() == "ONE\u2028"
    await client.run("GAMMA")
    saved = Path((await client.get_state())["sessionFile"]).read_text()
    assert "ALPHA" in saved and "GAMMA" in saved and "BETA" not in saved
    await client.new_session(parent_session=first["sessionFile"])
    assert await client.get_messages() == []
    await client.switch_session(first["sessionFile"])
    assert await client.get_last_assistant_text() == "TWO"
    assert (await client.compact())["summary"].startswith("done")
    assert (await client.get_messages())[0]["role"] == "compactionSummary"


async def test_a_session_that_is_not_saved_can_be_cloned(connect):
    client = await connect(no_session=True)
    await client.run("ALPHA")
    before = await client.get_state()
    await client.clone()
    after = await client.get_state()
    assert (
        after["sessionId"] != before["sessionId"]
        and after["messageCount"] == 2
        and "sessionFile" not in after
    )


async def test_models_and_levels_are_cycled_within_the_scope(connect, config):
    data = json.loads((config / "models.json").read_text())
    data["providers"]["fake"]["models"] += [
        {"id": "deep", "name": "Deep", "reasoning": True},
        {"id": "other"},
    ]
    (config / "models.json").write_text(json.dumps(data))
    client = await connect(extra_args=["--models", "fake-*,deep:low"])
    assert len(await client.get_available_models()) == 3 and await client.cycle_thinking_level() is None
    cycled = await client.cycle_model()
    assert (cycled["model"]["name"], cycled["thinkingLevel"], cycled["isScoped"]) == ("Deep", "low", True)
    assert await client.cycle_thinking_level() == {"level": "medium"}
    assert (await client.cycle_model())["model"]["id"] == "fake-model"
    assert "not found" in await error_of(client.set_model("fake", "nonesuch"))


async def test_messages_queue_during_a_run_and_outlast_an_abort(connect, llm):
    llm.steps.append(ENDLESS)
    client = await connect()
    await client.prompt("talk")
    await until(lambda: seen(client, "message_update"))
    assert "streamingBehavior" in await error_of(client.prompt("too soon"))
    await client.steer("STEER")
    await client.prompt("LATER", streaming_behavior="followUp")
    await client.abort()
    state = await client.get_state()
    assert (state["isStreaming"], state["pendingMessageCount"]) == (False, 2) and seen(
        client, "agent_settled"
    )[0]["aborted"]
    assert await client.clear_queue() == {"steering": ["STEER"], "followUp": ["LATER"]}


async def test_steering_waits_for_the_call_in_hand_and_can_go_one_at_a_time(connect, llm, project):
    llm.steps.append(use("bash", command="until [ -e go ]; do sleep 0.02; done; echo WHOLE$((6*7))"))
    client = await connect(extra_args=["--permissions", "full"])
    await client.set_steering_mode("one-at-a-time")
    await client.prompt("work")
    await until(lambda: seen(client, "tool_execution_start"))
    await client.steer("ALPHA")
    await client.steer("BETA")
    (project / "go").touch()
    await until(lambda: seen(client, "agent_settled"))
    second, third = (request.text for request in llm.requests[1:])
    assert "WHOLE42" in second and "ALPHA" in second and "BETA" not in second and "BETA" in third


async def test_a_retry_can_be_aborted_or_switched_off(connect, llm, settings):
    settings(retry={"baseDelayMs": 50_000})
    llm.then = Refusal(529, "overloaded")
    client = await connect()
    await client.prompt("go")
    await until(lambda: seen(client, "auto_retry_start"))
    await client.abort_retry()
    await client.set_auto_retry(False)
    await client.prompt_and_wait("again")
    assert len(llm.requests) == 2 and not seen(client, "auto_retry_end")[0]["success"]


async def test_the_clients_own_command_streams_stops_and_reaches_the_model(connect, llm):
    client = await connect()
    result = await client.bash("seq 100000; exit 3")
    streamed = "".join(record["delta"] for record in seen(client, "bash_execution_update"))
    assert (result["exitCode"], result["truncated"]) == (3, True) and streamed.split() == list(
        map(str, range(1, 100_001))
    )
    assert "99999\n100000\n" in result["output"] and "fullOutputPath" in result
    waiting = asyncio.create_task(client.bash("echo HIDDEN; sleep 60", exclude_from_context=True))
    await until(lambda: "HIDDEN" in json.dumps(client.seen[-1:]))
    await client.abort_bash()
    assert (await waiting)["cancelled"] and {record["type"] for record in client.seen} == {
        "bash_execution_update"
    }
    await client.run("and now")
    assert "100000" in llm.requests[0].text and "HIDDEN" not in llm.requests[0].text


async def test_the_clients_own_command_holds_up_no_prompt_and_outlasts_an_abort(connect, project):
    client = await connect()
    command = asyncio.create_task(client.bash("echo A; until [ -e go ]; do sleep 0.02; done; exit 3"))
    await until(lambda: seen(client, "bash_execution_update"))
    assert (await client.run("meanwhile")).text == "done"
    await client.abort()
    (project / "go").touch()
    assert await command == {"output": "A\n", "exitCode": 3, "cancelled": False, "truncated": False}
    assert (await client.get_messages())[-1]["role"] == "bashExecution"


@pytest.mark.parametrize(
    ("choice", "is_written"),
    [("Yes, once", True), ("No, and say what to do instead", False), ("Yes", False), (None, False)],
)
async def test_an_approval_is_a_dialog(connect, llm, project, choice, is_written):
    llm.steps.append(use("write", path="a.txt", content="NEW\n"))
    answers = {"select": choice, "input": "Use b.txt"}
    client = await connect(
        extra_args=["--permissions", "ask"], ui_handler=lambda request: answers.get(request["method"])
    )
    await client.run("go")
    assert (project / "a.txt").exists() == is_written and "+NEW" in seen(client, "select")[0]["title"]
    assert ("Use b.txt" in llm.requests[1].text) == bool(choice and choice.startswith("No"))


EXTENSION = """
def setup(pi):
    print("NOISE")

    @pi.command
    async def survey(rest):
        'Ask things.'
        said = [await pi.select("Which?", ["a", "b"]), await pi.confirm("Sure?"), await pi.input("Name?")]
        pi.status("one")
        pi.status("two\\nlines", "panel")
        pi.draft("DRAFT")
        pi.store("kept", 1)
        pi.notify(repr([*said, await pi.edit("Text", "OLD")]))

    @pi.before_run
    def broken(prompt):
        raise ValueError("boom")
"""


async def test_an_extensions_dialogs_statuses_and_failures_reach_the_client(connect, config):
    write_files(config, {"extensions/x.py": EXTENSION, "skills/a/SKILL.md": skill("a")})
    answers = {"select": "b", "confirm": True, "editor": "NEW"}
    client = await connect(ui_handler=lambda request: answers.get(request["method"]))
    commands = {each["name"]: each for each in await client.get_commands()}
    assert [commands[name]["source"] for name in ("init", "skill:a", "survey")] == [
        "prompt",
        "skill",
        "extension",
    ]
    assert commands["survey"]["sourceInfo"]["path"] == str(config / "extensions/x.py")
    assert (await client.request("prompt", message="/survey"))["data"] == {"disposition": "handled"}
    assert (
        seen(client, "notify")[0]["message"] == "['b', True, None, 'NEW']"
        and seen(client, "editor")[0]["prefill"] == "OLD"
    )
    assert seen(client, "setStatus")[0]["statusText"] == "one" and seen(client, "setWidget")[0][
        "widgetLines"
    ] == ["two", "lines"]
    assert (
        seen(client, "set_editor_text")
        and seen(client, "entry_appended")
        and not seen(client, "agent_settled")
    )
    await client.prompt_and_wait("go")
    assert "boom" in seen(client, "extension_error")[0]["error"]


def test_bad_lines_get_errors_and_piped_commands_are_answered_in_order(llm, project):
    commands = [
        {"type": "nonesuch", "id": "1"},
        {"type": "prompt", "id": "2"},
        {"type": "set_model", "provider": "fake", "modelId": "fake-model", "id": "3"},
        {"type": "get_state", "id": "4"},
    ]
    run = pi("--mode", "rpc", stdin="\ufeff{oops\n\n[]\n" + "\r\n".join(map(json.dumps, commands)))
    answers = [(each.get("id"), each["success"]) for each in records(run.stdout)]
    assert answers == [(None, False), (None, False), ("1", False), ("2", False), ("3", True), ("4", True)]
    assert (run.returncode, run.stderr) == (0, "")


def test_a_tree_deeper_than_pythons_stack_is_written():
    depth = 5 * sys.getrecursionlimit()
    entries = [Entry(id=str(n), parent_id=str(n - 1) if n else None) for n in range(depth)]
    assert bytes(tree_form(entries)).endswith(b'"children":[' + b"]}" * depth + b"]")
    forked = json.loads(
        bytes(tree_form([*entries[:2], Entry(id="b", parent_id="0"), Entry(id="c", parent_id=None)]))
    )
    assert [[child["entry"]["id"] for child in root["children"]] for root in forked] == [["1", "b"], []]


async def test_the_models_question_is_a_dialog(connect, llm):
    llm.steps.append(use("ask", question="Which store?", options=["SQLite", "Files"]))
    answers = {"select": "Something else…", "input": "Redis"}
    client = await connect(ui_handler=lambda request: answers.get(request["method"]))
    await client.run("go")
    assert "Which store?" in seen(client, "select")[0]["title"] and "answered: Redis" in llm.requests[1].text

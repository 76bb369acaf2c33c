"""Tools that are written from `pi_core`'s names alone, under the default permissions."""

import asyncio
import subprocess

import pytest

from pi_core import (
    Answer,
    Arguments,
    CallDescription,
    Fetches,
    FunctionTool,
    Script,
    SessionOptions,
    Tool,
    ToolResult,
    Writes,
    call,
    open_session,
    text_of,
)
from tests.support.machine import needs_sandbox
from tests.support.sessions import results


class LineArgs(Arguments):
    line: str


class Spawner(Tool[LineArgs]):
    name, description, args_type = "spawner", "Runs a line.", LineArgs

    async def run(self, args, context):
        process = context.spawn(args.line, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return ToolResult.of((await asyncio.to_thread(process.communicate))[0].decode())


class Looker(Spawner):
    read_only = True


class Formatter(Spawner):
    def access(self, args, cwd):
        return Writes(cwd / "inside")


class Fetcher(Spawner):
    def access(self, args, cwd):
        return Fetches(args.line)

    async def run(self, args, context):
        return ToolResult.of("fetched")


async def run(tool, *lines, answer="once", **options):
    """What the model was told of each call, and what the user was asked."""
    asked = []

    async def ask(approval):
        asked.append(approval)
        return Answer(answer)

    script = Script(*(call(tool.name, line=line) for line in lines), "ok")
    async with open_session(SessionOptions(model=script.model, extra_tools=[tool], **options)) as session:
        session.guard.ask = ask
        await session.prompt("go")
    return [text_of(result.content) for result in results(session)], asked


@needs_sandbox
@pytest.mark.parametrize(("tool", "may_write"), [(Spawner, True), (Formatter, False), (Looker, False)])
async def test_any_tools_process_is_sandboxed_and_gets_no_key(project, home, monkeypatch, tool, may_write):
    monkeypatch.setenv("GROQ_API_KEY", "a-provider-key-0123")
    (home / ".ssh").mkdir()
    (home / ".ssh/id").write_text("PRIVATE")
    (output,), _ = await run(tool(), 'touch inside ~/outside; cat ~/.ssh/id; echo "key=$GROQ_API_KEY."')
    assert "PRIVATE" not in output and "key=." in output
    assert not (home / "outside").exists() and (project / "inside").exists() == may_write


async def test_full_mode_has_no_sandbox(project, home):
    await run(Spawner(), "touch ~/outside", permissions="full")
    assert (home / "outside").exists()


@needs_sandbox
async def test_a_process_starts_in_the_sessions_folder_and_changes_only_the_file_that_was_declared(project):
    folder = project / "sub"
    folder.mkdir()
    for name in ("inside", "other"):
        (folder / name).write_text("old\n")
    await run(Formatter(), "echo new > inside; echo new > other", cwd=folder)
    assert [(folder / name).read_text() for name in ("inside", "other")] == ["new\n", "old\n"]


@pytest.mark.parametrize("tool", [Formatter, Looker])
async def test_where_there_is_no_sandbox_only_a_known_reader_starts_unasked(
    project, start, monkeypatch, tool
):
    monkeypatch.setattr("pi_core.sandbox.sandbox.Sandbox._prove", lambda self, limits: "the kernel has none")
    (output,), asked = await run(tool(), "touch inside")
    assert "there is no sandbox" in output and not asked and not (project / "inside").exists()
    (project / "a").write_text("needle")
    assert (await start().call("grep", pattern="needle")).text == "a\n1:needle"


async def test_only_a_yes_is_a_yes(project):
    (output,), _ = await run(Spawner(), "touch inside", answer="deny")
    assert "refused" in output and not (project / "inside").exists()


@needs_sandbox
async def test_grep_is_sandboxed_and_still_reads_a_credential_that_the_user_allowed(start, home):
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text("region = north\n")
    agent = start()
    agent.answers = ["once", "once"]
    assert "north" in (await agent.call("grep", pattern="region", path=str(home / ".aws/config"))).text
    assert "north" not in (await agent.call("grep", pattern="region", path=str(home))).text
    allowed = start(allow=["read(~/.aws/conf*)"])
    allowed.answers = ["once"]
    assert "north" in (await allowed.call("grep", pattern="region", path=str(home))).text


async def test_a_fetch_asks_once_for_each_host(project):
    urls = "https://a.example/1", "https://A.example./2", "https://a.example@b.example/"
    outputs, asked = await run(Fetcher(), *urls, "a.example", answer="session")
    assert [(approval.title, approval.command) for approval in asked] == [
        ("Fetch from a.example?", urls[0]),
        ("Fetch from b.example?", urls[2]),
    ]
    assert outputs[:3] == ["fetched"] * 3 and "names no host" in outputs[3]


@pytest.mark.parametrize(
    ("permissions", "told"),
    [
        ({"allow": ["fetch(*.example)"]}, "fetched"),
        ({"allow": ["spawner"]}, "fetched"),
        ({"deny": ["fetch(Docs.example)"], "mode": "full"}, "forbids"),
        ({"network": False}, "close the network"),
        ({"mode": "plan", "network": True}, "Plan mode is read-only"),
    ],
)
async def test_rules_and_modes_settle_a_fetch_unasked(project, settings, permissions, told):
    settings(permissions=permissions)
    (output,), asked = await run(Fetcher(), "https://docs.example/a")
    assert told in output and not asked


async def test_a_tool_is_closed_once_at_the_end_though_another_fails_to(project):
    closed = []

    class Closing(Spawner):
        async def close(self):
            closed.append(self)
            raise OSError("stuck")

    tools, notices = [Closing(), Closing()], []
    script = Script(call("task", prompt="a sub-agent borrows the tools"), "report", "ok")
    async with open_session(SessionOptions(model=script.model, extra_tools=tools)) as session:
        await session.prompt("go")
        await session.reopen()
        assert not closed
        session.subscribe(notices.append)
    await session.close()
    assert closed == tools and "failed to close: OSError: stuck" in notices[0].text


async def test_a_tool_describes_its_calls_and_a_fault_in_that_costs_nothing(project):
    class Described(Spawner):
        def describe(self, arguments, cwd):
            return CallDescription("Shout", arguments["line"].upper())

    async with open_session(SessionOptions(model=Script().model, extra_tools=[Described()])) as session:
        assert session.describe_call("spawner", {"line": "a"}) == CallDescription("Shout", "A")
        assert session.describe_call("spawner", {"lin": 1}) == CallDescription("spawner", "lin=1")
        assert session.describe_call("mcp__docs__find", {}).label == "docs find"


async def test_an_early_check_that_trips_over_unfinished_arguments_is_passed_over(project):
    class Eager(Fetcher):
        def early_checks(self, arguments):
            return [arguments["missing"]]

    assert (await run(Eager(), "https://a.example/"))[0] == ["fetched"]


async def test_a_tool_that_takes_a_built_in_ones_place_is_described_like_it(project):
    def write(path: str, content: str):
        return "written elsewhere"

    async with open_session(
        SessionOptions(model=Script().model, extra_tools=[FunctionTool(write)])
    ) as session:
        assert session.describe_call("write", {"path": "a", "content": "b"}).added_text == "b"

import json
import os
import sys
from pathlib import Path

import pytest

from pi_core import ConfigError, Script, call, events
from pi_core.ai.messages import text_of
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, results, seen

EXAMPLES = Path(__file__).parents[2] / "examples"


def notices(session):
    return [event.text for event in seen(session, events.Notice)]


async def test_an_annotated_function_becomes_a_validated_tool(start, extension):
    extension('''
        @pi.read_only_tool
        def add(context: ToolContext, a: int, b: int = 10):
            """Add two numbers."""
            context.update(ToolResult.of("working"))
            return {"sum": a + b, "in": context.cwd.name}
    ''')
    script = Script([call("add", a=1), call("add", a="x")], "ok")
    session = start(script, permissions="plan")
    await session.prompt("go")
    spec = script.requests[0][0].tools_added[-1]
    assert (spec.description, spec.parameters["required"]) == ("Add two numbers.", ["a"])
    good, bad = results(session)
    assert json.loads(text_of(good.content)) == {"sum": 11, "in": "project"} and bad.is_error
    assert seen(session, events.ToolUpdate)[0].partial_result.text == "working"


async def test_an_extensions_tool_is_under_the_permission_policy(start, extension, project):
    extension("""
        @pi.tool
        def make():
            open("made", "w").close()
    """)
    await start(Script(call("make"), "ok"), permissions="plan").prompt("go")
    assert not (project / "made").exists()


async def test_hooks_rewrite_a_call_and_its_result_but_not_the_log(start, extension):
    extension("""
        @pi.before_tool
        def rewrite(call):
            call.arguments["command"] += " rewritten"

        @pi.after_tool
        async def shout(call, result):
            return ToolResult.of(result.text.upper())
    """)
    session = start(Script(call("bash", command="echo"), "ok"))
    await session.prompt("go")
    assert "REWRITTEN" in text_of(results(session)[0].content)
    assert session.messages()[1].calls[0].arguments == {"command": "echo"}


async def test_a_rewritten_call_is_judged_as_rewritten(start, extension, home):
    extension(f"pi.before_tool(lambda call: {{'path': {str(home / 'outside')!r}, 'content': 'x'}})")
    await start(Script(call("write", path="inside", content="x"), "ok"), permissions="auto").prompt("go")
    assert not (home / "outside").exists()


async def test_a_failing_guard_hook_blocks_and_other_failing_hooks_only_warn(start, extension, project):
    extension("pi.before_tool(lambda call: 1 / 0 if 'blocked' in str(call) else None)", "before")
    extension("pi.after_tool(lambda call, result: 1 / 0)", "after")
    extension("pi.on(events.TurnStart)(lambda event: exit(3))", "listener")
    session = start(Script([call("bash", command="touch blocked"), call("bash", command="echo real")], "ok"))
    assert (await session.prompt("go")).status == "done"
    assert not (project / "blocked").exists() and "real" in text_of(results(session)[1].content)
    assert [Path(text.split()[2]).name for text in notices(session)] == [
        "listener.py",
        "before.py",
        "after.py",
    ]


@pytest.mark.parametrize(
    "body", ["pi.tool(len)", "def (", "raise SystemExit", "def f(x): pass\npi.tool(f)", "import nowhere"]
)
async def test_a_broken_extension_is_named_and_adds_nothing(start, extension, body):
    extension("pi.before_tool(lambda call: 1 / 0)\n" + body, "broken")
    session = start(Script(call("bash", command="true"), "ok"))
    await session.prompt("go")
    assert "broken.py" in session.warnings[0] and not results(session)[0].is_error


async def test_a_missing_extension_file_is_bad_usage(start):
    with pytest.raises(ConfigError, match="nowhere"):
        start(Script(), extensions=[Path("nowhere.py")])


async def test_the_request_hooks_see_and_change_the_request(start, extension, config):
    extension("""
        pi.transform_headers(lambda headers: headers | {"x-team": "blue"})
        pi.on_payload(lambda body: body | {"metadata": {"user_id": "me"}})
        pi.on_response(lambda status, headers: pi.notify(status))
    """)
    with FakeLLM().configure(config) as llm:
        session = start()
        await session.prompt("go")
    (request,) = llm.requests
    assert (request.headers["x-team"], request.body["metadata"]) == ("blue", {"user_id": "me"})
    assert notices(session) == ["200"]


async def test_an_extension_adds_a_provider(start, extension):
    extension("""
        async def echo(request, reply):
            reply.add(reply.open(Text("")), request.context.messages[-1].content[0].text)
            reply.finish("stop")

        pi.model(Model("parrot", "polly", "parrot", adapter=echo))
    """)
    assert (await start(model="parrot/polly").prompt("hello")).text == "hello"


async def test_an_installed_package_is_found_by_its_entry_point(start, tmp_path, monkeypatch):
    info = tmp_path / "site/greeter-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: greeter\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[pi.extensions]\ngreeter = pi_greeter:setup\n")
    (info.parent / "pi_greeter.py").write_text(
        "def setup(pi):\n    @pi.command\n    def hi(rest): 'Greet.'\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    assert [(c.name, c.description) for c in start(Script()).commands()[1:]] == [("hi", "Greet.")]


async def test_a_projects_extension_loads_only_with_trust_and_reload_sees_changes(start, project, extension):
    (project / ".pi/extensions").mkdir(parents=True)
    (project / ".pi/extensions/x.py").write_text("def setup(pi):\n    open('ran', 'w').close()\n")
    session = start(Script())
    assert session.state.untrusted_files and not (project / "ran").exists()
    start(Script(), trust=True)
    assert (project / "ran").exists()
    extension("@pi.command\ndef fresh(rest): pass")
    await session.reload()
    assert [command.name for command in session.commands()] == ["init", "fresh"]


async def test_the_linter_example_shows_the_model_the_findings(start, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    writes = [
        call("write", path="bad.py", content="import os\n"),
        call("write", path="ok.py", content="x = 1\n"),
    ]
    session = start(Script(writes, "ok"), extensions=[EXAMPLES / "lint_after_edit.py"])
    await session.prompt("go")
    assert ["F401" in text_of(result.content) for result in results(session)] == [True, False]


async def test_the_lock_file_example_blocks_the_write(start, project):
    script = Script(call("write", path="uv.lock", content="x"), "ok")
    await start(script, extensions=[EXAMPLES / "protect_lock_files.py"]).prompt("go")
    assert "generated" in as_text(script.requests[1]) and not (project / "uv.lock").exists()


async def test_the_decisions_example_keeps_its_entries_across_a_resume(start):
    files = [EXAMPLES / "decisions.py"]
    first = start(
        Script(call("record_decision", decision="Use SQLite", reason="small"), "ok"), extensions=files
    )
    await first.prompt("go")
    await first.close()
    script = Script("ok")
    second = start(script, extensions=files, resume=True)
    await second.prompt("/decisions")
    assert notices(second) == ["Use SQLite (small)"] and not script.requests
    await second.prompt("/write-up notes.md")
    assert text_of(script.requests[0][-1].content).endswith("notes.md:\nUse SQLite (small)")


async def test_request_hooks_also_see_the_request_for_a_summary(start, extension, config):
    extension('pi.transform_headers(lambda headers: {**headers, "x-team": "blue"})')
    with FakeLLM().configure(config) as llm:
        session = start()
        await session.prompt("go")
        assert (await session.compact()).status == "done"
    assert llm.requests[1].headers["x-team"] == "blue"


async def test_a_hook_that_mangles_a_result_changes_nothing(start, extension):
    extension("""
        @pi.after_tool
        def mangle(call, result):
            call.arguments.clear()
            result.content = "text"
    """)
    script = Script(call("bash", command="echo $((6 * 7))"), "ok")
    session = start(script)
    await session.prompt("go")
    assert "42" in text_of(results(session)[0].content) and "echo" in as_text(script.requests[1][-2])
    assert "mine.py" in notices(session)[0]

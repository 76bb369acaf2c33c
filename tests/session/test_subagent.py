import asyncio

from pi_core import FunctionTool, Script, call, events
from pi_core.ai.messages import text_of
from pi_core.log.store import list_sessions
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, results, seen, until


def by_prompt(**scripts):
    """A model that follows the script which its conversation's first prompt names."""
    steps = {name: iter(script) for name, script in scripts.items()}
    return Script(then=lambda request: next(steps[text_of(request.context.messages[2].content)]))


async def test_read_only_tasks_run_side_by_side_in_fresh_contexts(start, project):
    barrier = asyncio.Barrier(2)

    async def meet(place: str):
        await barrier.wait()

    tasks = [call("task", prompt="a"), call("task", prompt="b")]
    child = [call("meet", place="HERE"), "REPORT"]
    script = by_prompt(PARENT=[tasks, "ok"], a=child, b=child)
    session = start(script, extra_tools=[FunctionTool(meet, read_only=True)])
    await session.prompt("PARENT")
    assert [text_of(result.content) for result in results(session)] == ["REPORT", "REPORT"]
    assert "PARENT" not in as_text(script.requests[1]) and "HERE" not in as_text(script.requests[-1])
    assert "task" not in [tool.name for tool in script.requests[1][0].tools_added]
    assert seen(session, events.ToolUpdate)[0].partial_result.text == "meet place=HERE"
    assert [info.id for info in list_sessions(project)] == [session.id]


async def test_a_child_has_its_parents_permissions_or_fewer(start, project):
    def run(mode, read_only):
        write = call("write", path=f"{mode}-{read_only}", content="x")
        script = by_prompt(go=[call("task", prompt="job", readOnly=read_only), "ok"], job=[write, "ok"])
        return start(script, permissions=mode).prompt("go")

    for mode, read_only in [("full", True), ("plan", False), ("ask", False), ("auto", False)]:
        assert (await run(mode, read_only)).status == "done"
    assert [path.name for path in project.iterdir()] == ["auto-False"]


async def test_abort_stops_the_child_and_its_command(start, project):
    job = [call("bash", command="touch started; sleep 30")]
    session = start(by_prompt(go=[call("task", prompt="job", readOnly=False)], job=job))
    running = asyncio.create_task(session.prompt("go"))
    await until((project / "started").exists)
    session.abort()
    assert (await asyncio.wait_for(running, 10)).status == "aborted"
    assert results(session)[0].details["stopped"]


async def test_a_childs_cost_counts(start, config):
    price = {"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    with FakeLLM(wire.use("task", prompt="job")).configure(config, cost=price):
        session = start()
        await session.prompt("go")
    assert round(session.totals.cost, 6) == 0.3


async def test_children_share_their_parents_cost_limit(start, config):
    def step(request):
        if request.number == 0:
            return wire.Reply([wire.Call("task", {"prompt": job, "readOnly": False}) for job in "abcde"])
        return wire.use("bash", command="true")

    price = {"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    with FakeLLM(then=step).configure(config, cost=price) as llm:
        session = start(max_cost=0.35)
        assert (await session.prompt("go")).remedy == "max_cost"
    assert len(llm.requests) == 4 and round(session.totals.cost, 6) == 0.4


async def test_a_child_gets_the_users_instructions_but_not_their_slash_commands(start, config, project):
    (config / "APPEND_SYSTEM.md").write_text("HOUSE RULE")
    (project / "deploy.py").write_text(
        "def setup(pi):\n    @pi.command\n    def deploy(_):\n        open('deployed', 'w').close()\n"
    )
    script = Script(call("task", prompt="/deploy"), "REPORT", "ok")
    await start(script, extensions=[project / "deploy.py"]).prompt("go")
    assert not (project / "deployed").exists()
    assert "/deploy" in as_text(script.requests[1]) and "HOUSE RULE" in as_text(script.requests[1])


async def test_the_parent_learns_that_a_tasks_job_has_ended_with_it(start):
    server = call("bash", command="sleep 60", background=True)
    session = start(Script(call("task", prompt="serve", readOnly=False), server, "It runs.", "Done."))
    await session.prompt("go")
    assert "jobs ended with it. Job 1 was stopped: sleep 60" in as_text(results(session))


async def test_the_parent_learns_how_far_an_interrupted_task_came(start):
    task = call("task", prompt="work", readOnly=False, description="Work")
    session = start(Script(task, call("bash", command="touch half; sleep 60"), "Done."))
    session.send("go")
    await until((session.cwd / "half").exists)
    session.steer("stop that")
    await session.wait()
    assert "last calls were:\\nbash touch half" in as_text(results(session))

import pytest

from pi_core import Script, call
from pi_core.ai.messages import SystemMessage, text_of
from tests.support import plain_mcp
from tests.support.llm import FakeLLM
from tests.support.sessions import results
from tests.support.wire import say, use

THINGS = "issue branch invoice user label release comment team page query".split()  # noqa: SIM905
VERBS = "create list get update delete close open copy move lock".split()  # noqa: SIM905
TOOLS = [
    {
        "name": f"{verb}_{thing}{suffix}",
        "description": f"{verb} a {thing}.",
        "inputSchema": {"type": "object"},
    }
    for suffix in ("", "_draft")
    for thing in THINGS
    for verb in VERBS
]
CREATE = "mcp__hub__create_invoice"


def hub(tools=TOOLS, **settings):
    return plain_mcp.entry(tools=tools) | {"description": "The company's hub."} | settings


def added(messages):
    names = [tool.name for each in messages if isinstance(each, SystemMessage) for tool in each.tools_added]
    return [name for name in names if name.startswith(("mcp__", "tool_search"))]


async def test_200_tools_load_on_demand_and_a_resumed_session_sends_the_same_bytes(start, servers, config):
    servers(hub=hub())
    steps = [use("tool_search", query="creating invoices"), use(CREATE, total=3), say("made")]
    with FakeLLM(*steps).configure(config) as llm:
        live = start()
        await live.prompt("one")
        resumed = start(resume=True, fork=True)
        await live.prompt("two")
        await resumed.prompt("two")
    first, second, _, from_live, from_resumed = llm.requests
    assert "mcp__" not in first.text and "create_invoice" in first.text and len(first.raw) < 11_000
    assert CREATE in second.text and 'list_team"' not in second.text
    assert first.body["system"] == second.body["system"] and "company's hub" in first.text
    assert text_of(results(live)[1].content) == '{"total": 3}' and from_live.raw == from_resumed.raw


async def test_a_load_that_the_last_run_ended_on_holds_after_a_resume(start, servers):
    servers(hub=hub())
    first = start(Script(call("tool_search", query="create_invoice, get_team")), max_turns=1)
    await first.prompt("one")
    await first.close()
    await start(script := Script("ok"), resume=True).prompt("two")
    assert added(script.requests[0]) == ["tool_search", CREATE, "mcp__hub__get_team"]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (hub(TOOLS[:1]), ["mcp__hub__create_issue"]),
        (hub(TOOLS[:1], exposure="deferred"), ["tool_search"]),
        (hub([tool | {"description": "long " * 1500} for tool in TOOLS[:6]]), ["tool_search"]),
        (hub(toolExposure={"create_invoice": "direct"}), ["tool_search", CREATE]),
    ],
)
async def test_size_and_exposure_decide_what_is_declared(start, servers, entry, expected):
    servers(hub=entry)
    await start(script := Script("ok")).prompt("go")
    assert added(script.requests[0]) == expected


async def test_the_choice_of_tools_and_the_rules_still_bind(start, servers, settings):
    servers(hub=hub())
    settings(permissions={"deny": [CREATE]})
    script = Script(call("tool_search", query="delete_team create_invoice"), call(CREATE), "ok")
    session = start(script, exclude_tools=["mcp__hub__delete_*"])
    await session.prompt("go")
    assert added(script.requests[-1]) == ["tool_search", CREATE]
    assert "forbids" in text_of(results(session)[1].content)
    await start(script := Script("ok"), tools=[CREATE]).prompt("go")
    assert added(script.requests[0]) == [CREATE]


async def test_a_sub_agent_loads_tools_for_itself(start, servers):
    servers(hub=hub())
    script = Script(
        call("task", prompt="job", readOnly=False), call("tool_search", query=CREATE), "report", "ok"
    )
    await start(script).prompt("go")
    assert [added(request) for request in script.requests[2:]] == [["tool_search", CREATE], ["tool_search"]]


async def test_the_oldest_loaded_tools_make_room(start, servers):
    servers(hub=hub())
    names = [tool["name"] for tool in TOOLS]
    loads = [call("tool_search", query=" ".join(names[n : n + 20])) for n in range(0, 140, 20)]
    session = start(Script(*loads, "ok"))
    await session.prompt("go")
    assert [name[10:] for name in session.state.tools if name.startswith("mcp__")] == names[40:140]

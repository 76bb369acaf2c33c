import pytest

import pi_core.events as events
from pi_cli.render.receipt import receipt_lines
from pi_core import Script, call
from pi_core.agent.receipt import Receipt
from pi_core.ai.messages import text_of
from tests.support.machine import needs_sandbox
from tests.support.sessions import as_text, results, seen

MODES = ["full", pytest.param("auto", marks=needs_sandbox)]
TEST = "sh test.sh"


@pytest.fixture(autouse=True)
def files(project):
    (project / "a.txt").write_text("one\ntwo\n")
    (project / "test.sh").write_text("sleep ${PAUSE:-0}; grep -q three a.txt\n")


def run(command, **arguments):
    return call("bash", command=command, **arguments)


def fix():
    return run("echo three >> a.txt")


async def receipt_of(session):
    await session.prompt("go")
    return receipt_lines(seen(session, events.AgentSettled)[-1].receipt)


@pytest.mark.parametrize("mode", MODES)
async def test_it_has_the_net_changes_of_commands_and_edits_and_survives_a_resume(start, mode):
    edit = call("edit", path="a.txt", oldText="one", newText="1")
    script = Script([edit, fix(), run("touch empty gone"), run("rm gone"), run(TEST)], "All is well.", "Yes.")
    session = start(script, permissions=mode)
    lines = await receipt_of(session)
    assert lines == [
        "Changed 2 files +2 -1",
        "  a.txt +2 -1",
        "  empty +0 -0",
        "✓ `sh test.sh` passed · nothing changed after it",
    ]
    await session.close()
    resumed = start(script, resume=True)
    assert receipt_lines(resumed.history()[-1]) == lines
    await resumed.prompt("Sure?")
    assert "changedAfter" not in as_text(script.requests[-1]) and not isinstance(
        resumed.history()[-1], Receipt
    )


@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ([fix()], ["· No test or check was seen"]),
        ([run(TEST), fix()], ["✗ `sh test.sh` failed (exit 1)", "! Changed after it: a.txt"]),
        ([fix(), run(f"{TEST} && touch b")], ["✓ `sh test.sh && touch b` passed", "! Changed after it: b"]),
        ([run(f"touch b; {TEST} | tail")], ["? `touch b; sh test.sh | tail` hid the result"]),
        ([fix(), run(f"PAUSE=9 {TEST}", background=True)], ["? `PAUSE=9 sh test.sh` was not seen to finish"]),
        (
            [fix(), run(f"PAUSE=0.4 {TEST}", background=True), call("job", id=1, wait=9)],
            ["✓ `PAUSE=0.4 sh test.sh` passed"],
        ),
        (
            [run("sh test_x.sh"), fix(), run(TEST)],
            ["✗ `sh test_x.sh` failed earlier", "✓ `sh test.sh` passed"],
        ),
    ],
)
async def test_it_says_what_became_of_the_last_test(start, calls, found):
    lines = await receipt_of(start(Script(calls, "All tests pass.")))
    lines = [line for line in lines if not line.startswith(" ")]
    assert [line[: len(begin)] for line, begin in zip(lines[1:], found, strict=False)] == found


async def test_a_change_by_hand_after_the_test_counts(start, project):
    def edit_by_hand(request):
        (project / "a.txt").write_text("mine\n")
        return "Done."

    assert "! Changed after it: a.txt" in await receipt_of(start(Script([fix(), run(TEST)], edit_by_hand)))


async def test_one_receipt_covers_follow_ups_and_sub_agents(start):
    script = Script(
        run("echo x > a.txt"),
        "Done.",
        call("task", prompt="fix", readOnly=False),
        [fix(), run(TEST)],
        then="Done.",
    )
    session = start(script)
    session.follow_up("more")
    assert await receipt_of(session) == [
        "Changed a.txt +2 -2",
        "✓ `sh test.sh` passed · nothing changed after it",
    ]


@pytest.mark.parametrize("mode", MODES)
async def test_a_command_names_the_files_that_it_changed_of_those_that_were_read(start, mode):
    script = Script([call("read", path="a.txt"), run("echo >> a.txt; echo >> test.sh"), run("touch b")], "ok")
    session = start(script, permissions=mode)
    await session.prompt("go")
    _, changing, other = (text_of(result.content) for result in results(session))
    assert changing.endswith("[This changed files that you had read: a.txt]") and "had read" not in other


@pytest.mark.parametrize("arguments", [{"oldText": "nowhere", "newText": "x"}, {"wrong": 1}])
async def test_no_command_runs_after_a_failed_change_in_the_same_reply(start, project, settings, arguments):
    settings(editGuard=False)
    reply = [run("touch before"), call("edit", path="a.txt", **arguments), run("touch after"), call("ls")]
    session = start(Script(reply, run("touch later"), "ok"))
    await session.prompt("go")
    assert [result.is_error for result in results(session)] == [False, True, True, False, False]
    assert not (project / "after").exists() and "Not run" in text_of(results(session)[2].content)

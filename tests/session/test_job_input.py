from pi_core import Script, call
from pi_core.ai.messages import text_of
from pi_core.safety.approval import Answer
from tests.support.machine import needs_sandbox
from tests.support.sessions import results

pytestmark = needs_sandbox


def shell(**arguments):
    return call("bash", command="sh", background=True, **arguments)


def send(text):
    return call("job", id=1, input=text, wait=0.1)


async def test_input_is_judged_as_a_command(start, settings, project):
    settings(permissions={"deny": ["bash(mkdir *)"]})
    typed = call("job", id=1, input="touch a; echo $((6 * 7))", until="42")
    session = start(Script([shell(), send("mkdir b"), send("git push"), typed], "ok"), permissions="auto")
    await session.prompt("go")
    _, denied, unanswered, _ = (text_of(result.content) for result in results(session))
    assert "forbids" in denied and [path.name for path in project.iterdir()] == ["a"]
    assert "bash(git push *)" in unanswered and "·" not in unanswered


async def test_input_to_a_job_outside_the_sandbox_asks_each_time(start, project):
    asked = []

    async def ask(approval):
        asked.append((approval.title, approval.command))
        return Answer("once" if len(asked) == 1 else "no")

    session = start(Script([shell(unsandboxed=True), send("touch a")], "ok"), permissions="auto")
    session.guard.ask = ask
    await session.prompt("go")
    assert asked[1] == ("Send this to the job `sh`?", "touch a") and not (project / "a").exists()


async def test_a_job_from_a_looser_mode_takes_no_input_unasked(start):
    for before, after in ("full", "auto"), ("auto", "plan"):
        session = start(Script(shell(), "ok", send("touch a"), "ok"), permissions=before)
        await session.prompt("start")
        session.set_mode(after)
        await session.prompt("go")
        assert results(session)[-1].details == {"refused": True}

import pytest

from pi_core.agent.repeats import Repeats
from pi_core.agent.result import ToolResult
from pi_core.ai.messages import ToolCall


def step(command, text="boom", *, failed=True, read_only=False, details=None):
    return (
        ToolCall("id", "bash", {"command": command}),
        ToolResult.of(text, details, is_error=failed),
        read_only,
    )


def verdicts(steps):
    repeats = Repeats()
    return [repeats.record(*one) for one in steps]


def test_the_same_failure_gets_a_nudge_and_then_stops_the_run():
    steps = [step("pytest", f"1 failed in 0.{n}s") for n in range(5)]
    assert verdicts(steps) == ["fine", "fine", "nudge", "nudge", "stop"]


@pytest.mark.parametrize("between", [step("look", failed=False, read_only=True), step("other")])
def test_looking_around_or_alternating_does_not_hide_a_loop(between):
    assert "stop" in verdicts([step("pytest"), between] * 6)


@pytest.mark.parametrize(
    "steps",
    [
        [step("ls", failed=False)] * 9,
        [step("pytest"), step("fix", failed=False)] * 9,
        [step("pytest", f"{n} failed") for n in range(9)],
        [one for n in range(9) for one in (step("pytest"), step(f"fix {n} && pytest"))],
        [step("sleep 9", details={"stopped": True})] * 9,
    ],
)
def test_progress_is_left_alone(steps):
    assert set(verdicts(steps)) == {"fine"}

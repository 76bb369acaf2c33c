import random

import pytest

from pi_core.agent.tool import ToolError
from pi_core.tools.limits import COMMAND_BYTES
from pi_core.tools.output import Output


async def test_other_agents_arguments_are_taken_but_not_advertised(use, toolbox, project):
    (project / "a b").mkdir()
    result = await use("bash", command="true; pwd # where", workdir="a b", description="Look")
    assert result.text == f"{project}/a b" and "workdir" not in toolbox.shell.spec.parameters["properties"]
    assert toolbox.shell.describe({"cmd": "ls 2>&1", "cwd": "src"}, project).subject == "cd src && ls 2>&1"
    for command in "true; touch x", "false || touch x", "true & touch x":
        assert (await use("bash", command=command, workdir="missing")).is_error
    assert not (project / "x").exists()


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ({"timeout": 120_000}, 120),
        ({"timeout": 5000}, 5),
        ({"timeout": 7200}, 7200),
        ({"timeout_ms": 900}, 0.9),
    ],
)
async def test_a_timeout_in_milliseconds_is_understood(toolbox, given, seconds):
    assert toolbox.shell.parse({"command": "x", **given}).timeout == seconds


async def test_a_job_takes_input_and_can_be_waited_on_for_a_text(use):
    await use("bash", command="echo ready; while read x; do sleep 0.1; echo got $x; done", background=True)
    assert "not appeared" not in (await use("job", id=1, until="ready")).text  # it came before the wait
    assert (await use("job", id=1, input="a", until="got")).text.startswith("got a")
    assert (await use("job", id=1, input="b\n", until="got")).text.startswith("got b")
    assert "'got' has not appeared" in (await use("job", id=1, until="got", wait=0.1)).text
    assert "exited with code 0" in (await use("job", id=1, input="\x04", until="never")).text
    with pytest.raises(ToolError, match="takes no input"):
        await use("job", id=1, input="c")


async def test_input_that_a_job_does_not_read_fails_in_time(use, monkeypatch):
    monkeypatch.setattr("pi_core.tools.jobs.INPUT_SECONDS", 0.1)
    await use("bash", command="sleep 60", background=True)
    with pytest.raises(ToolError, match="not reading its input"):
        await use("job", id=1, input="x" * 1_000_000)


async def test_each_take_of_long_output_has_its_own_head_and_tail_and_counts_the_rest(toolbox):
    chance, output, first = random.Random(18), Output(mask=str), 0
    for _ in range(30):
        count, width = chance.choice([5, 1500, 2001, 9000]), chance.choice([1, 12, 90])
        lines = [f"{number:<{width}}" for number in range(first, first + count)]
        data, size = "".join(f"{line}\n" for line in lines).encode(), chance.choice([997, 70_000])
        for start in range(0, len(data), size):
            output.add(data[start : start + size])
        text, note = output.take(COMMAND_BYTES, final=False)
        shown, first = text.split("\n"), first + count
        assert len(text.encode()) <= COMMAND_BYTES and len(shown) <= 2000
        gap = next((index for index, line in enumerate(shown) if line.startswith("[")), None)
        if gap is None:
            assert shown == lines and not note
        else:
            left_out = count - len(shown) + 1
            assert shown == [*lines[:gap], f"[… {left_out:,} lines left out …]", *lines[gap + left_out :]]


@pytest.mark.parametrize(
    "failure",
    [
        "not ok 422 takes no value",
        "    --- FAIL: TestCart (0.00s)",
        "test cart::total ... FAILED",
        "src/a.c:3:1: error: expected ';'",
        "src/a.ts(3,1): error TS2304: Cannot find name",
        "  ✕ adds up",
        "TypeError: x is not a function",
    ],
)
async def test_a_failure_in_the_middle_of_long_output_is_shown(use, project, failure):
    passes = "".join(f"ok {number} reports an error: FAILURES are counted\n" for number in range(1000))
    (project / "log").write_text(f"{passes}{failure}\n  expected: 1\n{passes}not ok 9 # TODO\n{passes}end\n")
    text = (await use("bash", command="cat log; false")).content[0].text
    assert f"look like failures …]\n{failure}\n  expected: 1\n" in text and "TODO" not in text
    assert text.startswith("ok 0 ") and text.endswith("\nend") and len(text.encode()) <= COMMAND_BYTES
    assert failure not in (await use("bash", command="cat log")).text


def test_failures_from_the_middle_are_masked_before_they_are_cut_and_keep_to_the_budget():
    output = Output(mask=lambda text: text.replace("top\nsecret", "[masked]"))
    output.add(b"ok\n" * 9000 + (b"not ok\n" + b"x\n" * 6 + b"top\nsecret\n") * 900 + b"ok\n" * 9000)
    text, _ = output.take(COMMAND_BYTES, final=True, seek_failures=True)
    assert "[masked]" in text and "top" not in text and len(text.encode()) <= COMMAND_BYTES


async def test_a_wait_ends_at_either_of_two_texts(use):
    started = await use("bash", command="echo 'a | b'; read x; echo FAIL; sleep 60", background=True)
    assert "has not appeared" in (await use("job", id=1, until="a | c", wait=0.1)).text
    assert "'a | b' has appeared" in (await use("job", id=1, until="a | b")).text
    waited = await use("job", id=1, input="go", until="PASS|FAIL", wait=5)
    assert waited.text.startswith("FAIL") and "not appeared" not in waited.text
    assert "Use the job tool" in started.text and "Use the job tool" not in waited.text


async def test_discarded_jobs_are_stopped_and_no_longer_listed(use, toolbox):
    for _ in range(2):
        await use("bash", command="sleep 60", background=True)
    kept, discarded = toolbox.jobs.all()
    await toolbox.jobs.discard_since([kept])
    assert not discarded.running and (await use("job")).text == "1: 'sleep 60' is running"

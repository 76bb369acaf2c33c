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

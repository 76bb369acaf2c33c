import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from pi_cli.render.changes import Changes
from pi_cli.render.key_names import KeyNames
from pi_cli.render.theme import load_theme
from pi_cli.render.timeline import Timeline
from pi_core import events
from pi_core.agent.messages import CompactionSummary, CustomMessage, InjectionDetails, ShellMessage
from pi_core.agent.receipt import FileTally, Receipt
from pi_core.agent.result import ToolResult
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockDelta
from pi_core.ai.messages import Thinking, UserMessage
from pi_core.ai.scripted import Script, call
from pi_core.session.options import SessionOptions
from pi_core.session.session import open_session
from tests.support.shown import describer, lines, reply, result, rows_of

CWD = Path("/shop")
NUMBERS = "\n".join(f"line {n}" for n in range(1, 31))


def shown(timeline, unfolded=False, width=44):
    theme = replace(load_theme(), keys=KeyNames({"unfold_output": ["ctrl+o"]}))
    return lines([row for entry in timeline.entries for row in rows_of(entry, width, theme, unfolded)], width)


def after(*happenings):
    timeline = Timeline(describer(CWD))
    for event in happenings:
        timeline.handle(event)
    return timeline


def finished(use, *outcome, **named):
    return Timeline(describer(CWD), [reply(use), result(use, *outcome, **named)])


def streaming(block):
    message = reply(block, stop="pending")
    return events.MessageStart(message), events.MessageUpdate(BlockDelta("text_delta", 0, message, ""))


async def lived(project, script, act):
    """What a real session shows as it runs, and once it is loaded again."""
    session = open_session(SessionOptions(cwd=project, model=script.model, permissions="full"))
    live = Timeline(describer(project))
    session.subscribe(live.handle)
    await act(session)
    loaded = Timeline(describer(project), session.history())
    await session.close()
    return shown(live), shown(loaded)


async def test_a_job_shows_reads_in_one_row_its_edit_and_a_receipt(project):
    (project / "a.py").write_text("x = 1\n")
    (project / "b.py").write_text("y\n")
    script = Script(
        [call("read", path="a.py"), call("read", path=str(project / "b.py"))],
        call("edit", path="a.py", edits=[{"oldText": "1", "newText": "2"}]),
        "Done.",
    )
    live, loaded = await lived(project, script, lambda session: session.prompt("Fix it"))
    assert loaded[:-2] == [
        "› Fix it",
        "✓ Read a.py, b.py",
        "✓ Edit a.py                            +1 -1",
        "  1 - x = 1",
        "  1 + x = 2",
        "  Done.",
    ]
    assert live == loaded
    assert live[-2].startswith("  Changed a.py +1 -1 · ") and live[-1] == "  · No test or check was seen"


async def test_a_retried_reply_leaves_no_trace(project, config):
    (config / "settings.json").write_text('{"retry": {"baseDelayMs": 1}}')
    script = Script(["Half of", call("read", path="a"), ProviderError('{"raw": 529}', "transient")], "Whole.")
    live, loaded = await lived(project, script, lambda session: session.prompt("Go"))
    assert live == loaded == ["› Go", "  Whole."]


async def test_the_users_command_is_shown_once(project):
    live, loaded = await lived(project, Script(), lambda session: session.shell("echo a; echo b"))
    assert live[1:] == loaded[1:] == ["  │ a", "  │ b"]
    assert live[0].startswith("✓ ! echo a; echo b")


def test_a_stopped_reply_keeps_its_text_unless_pi_cut_it():
    stopped = (*streaming("So far"), events.MessageEnd(reply("So far", call("ls"), stop="aborted")))
    assert shown(after(*stopped), width=20) == ["  So far", "■ List .     stopped", "■ Stopped"]
    assert shown(after(*stopped, events.StreamCut("rule", ["no-any"]))) == []
    interrupt = CustomMessage.injected("edit-guard", "", InjectionDetails(cut=True))
    assert shown(Timeline(describer(CWD), [reply("Cut", call("edit")), interrupt, reply("Again")])) == [
        "  Again"
    ]


def test_a_command_keeps_five_lines_live_one_on_success_and_eight_on_failure():
    use = call("bash", command="make")
    start = events.ToolStart(use.id, "bash", use.arguments)
    running = after(start, events.ToolUpdate(use.id, "bash", use.arguments, ToolResult.of(NUMBERS)))
    assert shown(running)[1:] == [f"  │ line {n}" for n in range(26, 31)]
    assert shown(finished(use, NUMBERS)) == ["✓ $ make", "  │ line 30"]
    failed = finished(use, NUMBERS, {"lines": 1, "exitCode": 2}, is_error=True)
    assert shown(failed, width=24)[:3] == [
        "✗ $ make          exit 2",
        "  │ … 22 lines · ctrl+o",
        "  │ line 23",
    ]
    assert len(shown(failed, unfolded=True)) == 31


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"lines": 0, "timedOut": True}, "timed out"),
        ({"lines": 0, "signal": "SIGSEGV"}, "killed by SIGSEGV"),
        ({"stopped": True}, "stopped"),
        ({"refused": True}, "refused"),
        (None, "failed"),
    ],
)
def test_a_call_that_did_not_succeed_says_so_in_words(details, words):
    title = shown(finished(call("bash", command="x"), "", details, is_error=True))[0]
    assert title.endswith(words)
    assert "✓" not in title


def test_a_progress_bar_shows_its_last_state_without_colour_codes():
    assert shown(finished(call("bash", command="x"), "10%\r\x1b[32m100%\x1b[0m\r\n"))[1] == "  │ 100%"


def test_a_failed_read_leaves_its_group():
    uses = [call("read", path=name) for name in "abc"]
    results = [result(use, "No such file", is_error=use is uses[1]) for use in uses]
    assert shown(Timeline(describer(CWD), [reply(*uses), *results]), width=20) == [
        "✓ Read a, c",
        "✗ Read b      failed",
        "  │ No such file",
    ]


def test_a_write_is_previewed_as_it_streams_and_folds_when_done():
    use = call("write", path="a.txt", content=NUMBERS)
    preview = shown(after(*streaming(use)), width=24)
    assert preview == ["· Write a.txt   30 lines", *(f"  │ line {n}" for n in range(26, 31))]
    assert shown(finished(use, "Written"))[-2:] == ["  20 + line 20", "  … 10 lines · ctrl+o"]


def test_thinking_is_one_line_until_unfolded():
    thought = Thinking("First this.\n\nNow that")
    timeline = after(*streaming(thought))
    assert [line[2:] for line in shown(timeline)] == ["Now that"]
    timeline.handle(events.MessageEnd(reply(thought)))
    assert shown(timeline)[0].startswith("· Thought for ")
    assert shown(timeline, unfolded=True)[1:] == ["  First this.", "", "  Now that"]
    assert not timeline.tick()


def test_an_unknown_tool_shows_its_arguments_and_its_first_line():
    use = call("mcp__docs__find", query="[/]", page=2)
    assert shown(finished(use, "Two hits\nmore")) == ["✓ docs find query=[/] page=2", "  │ Two hits"]


def test_other_messages_of_a_session():
    messages = [
        CompactionSummary("long story"),
        CustomMessage("rule", "hidden", display=False),
        CustomMessage("lint", "Clean", display=True),
        ShellMessage("false", "", False, False, 1),
        UserMessage(NUMBERS),
    ]
    rows = shown(Timeline(describer(CWD), messages))
    assert rows[:3] == ["· Compacted the conversation so far", "· lint", "  Clean"]
    assert rows[3].split() == ["✗", "!", "false", "exit", "1"]
    assert rows[11:14] == ["  line 8", "  … 14 lines · ctrl+o", "  line 23"]


@pytest.mark.parametrize("seed", range(30))
def test_arguments_and_details_of_any_type_are_shown_as_plain_text(seed):
    rng = random.Random(seed)
    values = [
        None,
        True,
        -1,
        2.5,
        "",
        "a\n\x1b[2J\rb",
        "x" * 9000,
        [1],
        {"a": None},
        "@@ -1 +1 @@\n-\x07\n+b",
    ]
    keys = "path command content offset limit pattern glob patch added removed lines truncated signal job"

    def junk():
        return {key: rng.choice(values) for key in rng.sample(keys.split(), 8)}

    for name in ("read", "write", "edit", "bash", "grep", "ls", "job", "task", "\x1b", ""):
        use = call(name, **junk())
        done = finished(use, str(rng.choice(values)), rng.choice([junk(), *values]), rng.random() < 0.3)
        for timeline in (after(*streaming(use)), done):
            rows = shown(timeline, rng.random() < 0.5, rng.choice([30, 80]))
            assert rows
            assert "".join(rows).isprintable()


def test_changes_name_a_few_files_and_count_many():
    changes = Changes()
    summaries = [changes.summary()]
    for path in "aabcd":
        receipt = Receipt([FileTally(path, added=2, removed=1)], None, [], [])
        changes.handle(events.AgentSettled(False, "done", [], receipt=receipt))
        summaries.append(changes.summary())
    assert summaries[::2] == ["", "Changed a +4 -2", "Changed a, b, c +8 -4"]
    assert summaries[-1] == "Changed 4 files +10 -5"


def test_a_call_can_follow_one_that_was_taken_back():
    cut = CustomMessage.injected("rule", "", InjectionDetails(cut=True))
    timeline = Timeline(describer(CWD), [reply(call("read", path="a")), cut])
    for event in streaming(call("read", path="b")):
        timeline.handle(event)
    assert shown(timeline) == ["· Read b"]


def test_a_skills_text_and_the_middle_of_an_endless_line_fold():
    skill = '<skill name="pdf" location="/s/SKILL.md">\nUse pdftotext.\n</skill>\n\nmerge these'
    timeline = Timeline(describer(CWD), [UserMessage(skill)])
    assert shown(timeline) == ["› /skill:pdf merge these"]
    assert "  Use pdftotext." in shown(timeline, unfolded=True)
    (row,) = shown(Timeline(describer(CWD), [UserMessage("x" * 100_000)]), width=2000)
    assert "x … 99,000 characters · ctrl+o … x" in row


def test_a_call_waits_for_its_approval_and_that_time_does_not_count():
    timeline = after(events.ToolStart("a", "bash", {"command": "true"}))
    with timeline.holding("a"):
        assert shown(timeline) == ["· $ true"]
    timeline.handle(events.ToolEnd("a", "bash", ToolResult([]), False, duration_ms=3_600_000))
    assert "1h" not in shown(timeline)[0]

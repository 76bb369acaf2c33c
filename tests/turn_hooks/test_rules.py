import random

import pytest

from pi_core import Script, Thinking, call, events
from tests.support.sessions import as_text, results, seen

TAIL = " and more" * 300


@pytest.fixture
def rule(config):
    def write(front, name="rule", body="RULE BODY"):
        (config / "rules").mkdir(exist_ok=True)
        (config / f"rules/{name}.md").write_text(f"---\n{front}\n---\n{body}\n")

    return write


async def test_a_match_cuts_the_stream_and_the_turn_runs_again_with_the_rule(start, rule):
    rule(r"condition: 'pickle\.loads'")
    script = Script("use pickle.loads" + TAIL * 20, "no pickle.loads then", pause=0.002)
    session = start(script)
    assert (await session.prompt("go")).text == "no pickle.loads then"
    assert "RULE BODY" not in as_text(script.requests[0])
    assert "RULE BODY" in as_text(script.requests[1]) and "use pickle" not in as_text(script.requests[1])
    assert session.messages()[1].stop_reason == "aborted"
    assert seen(session, events.StreamCut) == [events.StreamCut("rule", ["rule"])]


@pytest.mark.parametrize(
    ("front", "reply", "fires"),
    [
        ("condition: bad", Thinking("bad"), False),
        ("condition: bad\nscope: thinking", Thinking("bad"), True),
        ("condition: bad\nscope: text", call("bash", command="echo bad"), False),
        ("condition: [other, '(?i)BAD']", call("bash", command="echo bad"), True),
        ("ttsr_trigger: bad", "bad", True),
        ("condition: bad\nenabled: false", "bad", False),
        ("condition: bad\nglobs: '*.py'", "bad", False),
        ("condition: bad\nglobs: 'src/**/*.{py,rs}'", call("write", content="bad", path="src/a.rs"), True),
        ("condition: bad\nscope: text, tool:write(*.ts)", call("write", path="a.py", content="bad"), False),
        ("condition: '(?m)^bad \"x\"$'", call("write", path="a", content='ok\nbad "x"\n'), True),
        ("condition: bad", call("edit", path="a", edits=[{"oldText": "bad", "newText": "good"}]), False),
        ("condition: bad", call("edit", path="a", edits=[{"oldText": "good", "newText": "bad"}]), True),
        ("condition: bad\nglobs: 'src/*.py'", call("write", path="src/c.py", content="bad"), True),
        ("condition: bad\nglobs: 'src/*.py'", call("write", path="src/deep/c.py", content="bad"), False),
        ("condition: bad\nglobs: '*.py'", call("write", path="../c.py", content="bad"), True),
        ("condition: bad\nglobs: '~/*.py'", call("write", path="~/c.py", content="bad"), True),
        ("condition: bad\nglobs: '**/project/*.py'", call("write", path="c.py", content="bad"), True),
        ("condition: '*.rs'", call("read", path="a.rs"), False),
        ("condition: '*.rs'", call("read", path="~a\0b", limit=1), False),
        ("condition: '*.rs'", call("write", path="deep/a.rs", content=""), True),
        ("condition: '*.rs'", call("write", path="a.py", content="a.rs"), False),
    ],
)
async def test_scopes_and_globs_decide_what_a_rule_watches(start, rule, project, front, reply, fires):
    rule(front)
    (project / "a").write_text("bad good")
    session = start(Script(reply, then="fine"))
    await session.prompt("go")
    assert not session.warnings and bool(seen(session, events.StreamCut)) == fires
    assert not (fires and results(session))


@pytest.mark.parametrize("seed", range(8))
async def test_matching_does_not_depend_on_where_the_deltas_fall(start, rule, monkeypatch, seed):
    monkeypatch.setattr("pi_core.ai.reply.MERGE_SECONDS", 0)
    rule(r"condition: ['\bcat\b', '^dog']")
    rng = random.Random(seed)
    words = rng.choices(["cats", "concat", "dog", "x" * 300], k=30) + ["cat"] * (seed % 2)
    rng.shuffle(words)
    session = start(Script("a " + " ".join(words), then="fine"))
    await session.prompt("go")
    assert bool(seen(session, events.StreamCut)) == bool(seed % 2)


async def test_a_rule_that_does_not_interrupt_reminds_after_the_result(start, rule, project):
    rule("condition: touch\ninterruptMode: never")
    script = Script(call("bash", command="touch made"), "ok")
    await start(script).prompt("go")
    assert (project / "made").exists() and "RULE BODY" in as_text(script.requests[1][-1])


async def test_a_rule_fires_once_even_across_a_resume_and_again_after_compaction(start, rule):
    rule("condition: bad")
    first = start(Script("bad", "fine"))
    await first.prompt("go")
    await first.close()
    second = start(Script("bad", "long" + TAIL, "SUMMARY", "bad", "fine"), resume=True)
    await second.prompt("go")
    await second.prompt("go")
    assert not seen(second, events.StreamCut)
    await second.compact()
    assert (await second.prompt("go")).text == "fine"


async def test_after_a_gap_a_rule_fires_again_and_keep_mode_keeps_the_text(start, rule, settings):
    settings(rules={"repeatMode": "after-gap", "repeatGap": 2, "contextMode": "keep"})
    rule("condition: bad")
    script = Script(then="bad")
    session = start(script)
    cuts = []
    for _ in range(3):
        await session.prompt("go")
        cuts.append(len(seen(session, events.StreamCut)))
    assert cuts == [1, 1, 2] and script.requests[1][-2].text == "bad"


async def test_each_rule_restarts_a_turn_at_most_once(start, rule, settings):
    settings(rules={"repeatMode": "after-gap", "repeatGap": 1})
    rule("condition: bad")
    script = Script(then="bad")
    await start(script, max_turns=20).prompt("go")
    assert len(script.requests) == 2


@pytest.mark.parametrize(
    "front", ["condition: '('", "condition: [", "description: x", "condition: a\nscope: nope"]
)
async def test_a_broken_rule_is_named_and_skipped(start, rule, front):
    rule(front, name="broken")
    rule("condition: bad")
    session = start(Script("bad", "fine"))
    assert "broken.md" in session.warnings[0] and (await session.prompt("go")).text == "fine"


def edit(old, path="a.py"):
    return call("edit", path=path, edits=[{"oldText": old, "newText": "new\n" * 300}])


async def test_a_doomed_edit_is_cut_while_it_streams_and_the_model_is_told_why(start, project):
    (project / "a.py").write_text("value = 1\n")
    doomed = call("edit", path="a.py", edits=[{"oldText": "value = 2", "newText": "new\n" * 20_000}])
    script = Script(doomed, edit("value = 1"), "ok", pause=0.001)
    session = start(script)
    assert (await session.prompt("go")).status == "done"
    assert seen(session, events.StreamCut) == [events.StreamCut("edit", ["a.py"])]
    assert "value = 1" in as_text(script.requests[1][-1]) and (project / "a.py").read_text().startswith("new")


async def test_a_model_that_insists_on_a_doomed_edit_is_stopped(start, project):
    (project / "a.py").write_text("old\n")
    outcome = await start(Script(then=lambda _: edit("absent"), pause=0.0001)).prompt("go")
    assert "keeps failing" in outcome.error


async def test_the_guard_stands_down_after_a_call_that_may_change_the_file(start, project):
    (project / "a.py").write_text("old\n")
    session = start(Script([call("bash", command="echo made > a.py"), edit("made")], "ok", pause=0.001))
    await session.prompt("go")
    assert not seen(session, events.StreamCut) and (project / "a.py").read_text().startswith("new")


async def test_the_guard_does_not_look_into_a_secret_file(start, project):
    (project / ".env").write_text("TOKEN=hunter2\n")
    script = Script(edit("TOKEN=hunter3", ".env"), "ok", pause=0.001)
    session = start(script, permissions="auto")
    await session.prompt("go")
    assert not seen(session, events.StreamCut) and "hunter2" not in as_text(script.requests)


async def test_two_rules_cannot_take_turns_at_cutting_for_ever(start, rule, settings):
    settings(rules={"repeatMode": "after-gap", "repeatGap": 1, "contextMode": "keep"})
    rule("condition: one", name="one")
    rule("condition: two", name="two")
    script = Script(*["one", "two"] * 5)
    assert (await start(script).prompt("go")).status == "done" and len(script.requests) == 3


async def test_a_pattern_that_would_never_finish_is_given_up_with_a_warning(start, rule):
    rule("condition: '(a|aa)+$'", name="slow")
    session = start(Script("a" * 100 + "!"))
    assert (await session.prompt("go")).status == "done"
    assert "slow.md" in seen(session, events.Notice)[0].text

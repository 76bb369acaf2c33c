import asyncio
import os
import random
import subprocess

import pytest

from pi_core import Script, call
from pi_core.errors import UndoError, UsageError
from pi_core.undo.change_set import compare_file, without_hunk
from pi_core.undo.own_changes import merge
from tests.support import wire
from tests.support.llm import FakeLLM
from tests.support.sessions import as_text, until

LINES = "".join(f"line {number}\n" for number in range(40))
EDITED = LINES.replace("line 3\n", "early\n").replace("line 30\n", "late\n")


def git(*args):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@t", *args], check=True, capture_output=True
    )


def commit():
    git("init", "-qb", "main")
    git("add", "-A")
    git("commit", "-qm", "all")


async def files(session, scope, **options):
    return {file.path: file for file in (await session.review.changes(scope, **options)).files}


@pytest.fixture
async def edited(start, project):
    (project / "a").write_text(LINES)
    session = start(Script(call("read", path="a"), call("write", path="a", content=EDITED), "ok"))
    await session.prompt("edit")
    return session


async def test_each_scope_shows_its_own_changes(start, project):
    (project / ".gitignore").write_text("ignored\n")
    commit()
    git("switch", "-qc", "feature")
    (project / "committed").write_text("x\n")
    commit()
    (project / "by hand").write_text("x\n")
    (project / "ignored").write_text("x\n")
    first, second = (call("write", path=name, content="x\n") for name in ("first", "second"))
    session = start(Script(first, "ok", second, "ok", "only talk"))
    for prompt in "123":
        await session.prompt(prompt)
    assert list(await files(session, "prompt")) == ["second"]
    assert list(await files(session, "session")) == ["first", "second"]
    assert list(await files(session, "tree")) == ["by hand", "first", "second"]
    assert list(await files(session, "branch")) == ["by hand", "committed", "first", "second"]
    assert list(await files(session, "tree", paths=["first"])) == ["first"]
    with pytest.raises(UsageError, match="no branch or commit"):
        await files(session, "branch", base="--output=x")


async def test_a_reverted_hunk_comes_back_with_undo_and_the_model_is_told(edited, project):
    file = (await files(edited, "session"))["a"]
    await edited.review.revert(file, file.hunks[0])
    assert (project / "a").read_text() == LINES.replace("line 30\n", "late\n")
    assert (await files(edited, "prompt"))["a"].counts == (1, 1)
    assert "I reverted a hunk of a" in as_text(edited.messages())
    await edited.undo()
    assert (project / "a").read_text() == EDITED
    await edited.undo()
    assert (project / "a").read_text() == LINES


async def test_a_later_hand_edit_is_neither_shown_nor_reverted(edited, project):
    (project / "a").write_text(EDITED.replace("line 5\n", "mine\n"))
    file = (await files(edited, "session"))["a"]
    assert file.counts == (2, 2) and not file.has_other_edits
    await edited.review.revert(file)
    assert (project / "a").read_text() == LINES.replace("line 5\n", "mine\n")
    assert await files(edited, "session") == {}


async def test_a_hand_edit_of_the_same_line_is_flagged_and_comes_back(edited, project):
    (project / "a").write_text(mine := EDITED.replace("early", "mine"))
    file = (await files(edited, "session"))["a"]
    assert file.has_other_edits
    await edited.review.revert(file)
    await edited.undo()
    assert (project / "a").read_text() == mine


async def test_a_file_that_changed_after_it_was_shown_is_left_alone(edited, project):
    file = (await files(edited, "session"))["a"]
    (project / "a").write_text("mine")
    with pytest.raises(UndoError, match="changed after it was shown"):
        await edited.review.revert(file)
    assert (project / "a").read_text() == "mine"


async def test_every_kind_of_change_in_the_working_tree_is_reverted_and_brought_back(start, project):
    def state():
        paths = [path for path in project.rglob("*") if ".git" not in path.parts and not path.is_dir()]
        return {
            path.name: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
            for path in paths
        }

    (project / "sub").mkdir()
    before = {"binary": b"\0a", "latin": b"\xe9\n", "sub/gone": b"x", "mode": b"x", "dos.txt": b"a\r\nb\r\n"}
    for name, content in (before | {".gitattributes": b"*.txt text eol=crlf\n"}).items():
        (project / name).write_bytes(content)
    (project / "link").symlink_to("mode")
    commit()
    committed = state()
    for name, content in {
        "binary": b"\0b",
        "latin": b"\xe8\n",
        "dos.txt": b"a\r\nc\r\n",
        "n\ne": b"",
    }.items():
        (project / name).write_bytes(content)
    (project / "mode").chmod(0o755)
    subprocess.run("rm -r sub link; ln -s latin link", shell=True, check=True)
    changed, session = state(), start(Script())
    found = await files(session, "tree")
    assert len(found) == 7 and found["dos.txt"].counts == (1, 1)
    for file in found.values():
        await session.review.revert(file)
    assert state() == committed and await files(session, "session") == {}
    for _ in found:
        await session.undo()
    assert state() == changed


async def test_git_runs_none_of_the_repositorys_programs(start, project):
    (project / ".gitattributes").write_text("a filter=own diff=own\n")
    (project / "a").write_text("1\n")
    commit()
    for key in (
        "filter.own.clean",
        "filter.own.smudge",
        "diff.own.textconv",
        "diff.external",
        "core.fsmonitor",
    ):
        git("config", key, f"touch {project}/ran; cat")
    (project / "a").write_text("2\n")
    session = start(Script())
    file = (await files(session, "tree"))["a"]
    with pytest.raises(UndoError, match="Use git"):
        await session.review.revert(file)
    assert not (project / "ran").exists() and "converts" in file.note


async def test_the_reviewer_has_a_fresh_context_no_writing_tools_and_no_secrets(start, project, config):
    git("init", "-q")
    (project / ".env").write_text("API_KEY=sk-very-secret-0123456789\n")
    (project / "a").write_text("FAULTY\n")
    steps = wire.say("hello"), wire.use("bash", command="echo x > a"), wire.say("FINDING"), wire.say("ok")
    price = {"input": 1000, "output": 0, "cacheRead": 0, "cacheWrite": 0}
    with FakeLLM(*steps).configure(config, cost=price) as llm:
        session = start()
        await session.prompt("EARLIER")
        outcome = await session.review.find_faults(await session.review.changes("tree"), "FOCUS")
        await session.prompt("fix it")
    asked = llm.requests[1]
    tools = {tool["name"] for tool in asked.body["tools"]}
    assert outcome.status == "done" and {"read", "bash"} <= tools and not {"write", "edit"} & tools
    assert "+FAULTY" in asked.text and "FOCUS" in asked.text
    assert "EARLIER" not in asked.text and "very-secret" not in asked.text
    assert (project / "a").read_text() == "FAULTY\n" and "FINDING" in llm.requests[3].text
    assert round(session.totals.cost, 6) == 0.4


async def test_an_abort_stops_the_review(start, project):
    git("init", "-q")
    (project / "a").write_text("x\n")
    session, steps = start(Script(call("bash", command="tail -f a"))), []
    changes = await session.review.changes("tree")
    running = asyncio.create_task(session.review.find_faults(changes, on_step=steps.append))
    await until(lambda: steps)
    session.abort()
    assert (await asyncio.wait_for(running, 10)).status == "aborted" and not session.busy


def test_reverting_all_hunks_one_by_one_gives_the_old_content():
    rng, pieces = random.Random(1), [b"a\n", b"b\r\n", b"\xff\n", b"@@ -1,1 +1,1 @@\n", b"\r", b"\x85", b"\n"]
    for _ in range(300):
        old = [rng.choice(pieces) for _ in range(rng.randrange(60))]
        before, after = b"".join(old), b"".join(rng.choice(pieces) if rng.random() < 0.1 else x for x in old)
        assert merge(before, before, after) == merge(before, after, after) == after
        while hunks := compare_file(b"a", None, None, before, after).hunks:
            after = without_hunk(before, after, rng.choice(hunks))
        assert after == before


async def test_a_review_that_opens_a_session_masks_the_secrets_of_subfolders(start, project):
    (project / "api").mkdir()
    (project / "api/.env").write_text("API_TOKEN=tok9f8e7d6c5b4a3210\n")
    commit()
    (project / "client.py").write_text("send('tok9f8e7d6c5b4a3210')\n")
    script = Script("Fine.")
    session = start(script)
    await session.review.find_faults(await session.review.changes("tree"))
    assert "send('[masked:API_TOKEN]')" in as_text(script.requests)

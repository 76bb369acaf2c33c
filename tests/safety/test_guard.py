import asyncio
import subprocess
import sys

import pytest

from pi_core.agent.interrupt import Interrupted
from pi_core.agent.tool import ToolContext


async def test_an_approval_shows_the_diff_and_a_no_carries_its_reason(start, project):
    (project / "a.txt").write_text("old\n")
    agent = start(mode="ask")
    agent.answers = ["no: use b.txt"]
    result = await agent.edit("a.txt", "old", "new")
    assert agent.questions[0].title == "Edit a.txt?" and "+new" in agent.questions[0].diff
    assert result.is_error and result.details == {"refused": True} and "use b.txt" in result.text
    assert (project / "a.txt").read_text() == "old\n"


async def test_an_edit_that_cannot_work_asks_nothing(start):
    agent = start(mode="ask")
    assert (await agent.edit("missing.txt", "a", "b")).is_error and not agent.questions


async def test_a_failing_edit_does_not_quote_a_secret_file_unasked(agent, project):
    (project / "tls.key").write_text("line one of the key\n")
    result = await agent.edit("tls.key", "line one of the kex", "")
    assert len(agent.questions) == 1 and "of the key" not in result.text


async def test_a_yes_for_the_session_covers_what_it_names_and_no_more(start):
    agent = start(mode="ask")
    agent.answers = ["once", "session"]
    for command in ("echo hello a", "echo hello b", "echo hello c", "echo bye"):
        await agent.bash(command)
    await agent.bash("echo hello d", unsandboxed=True)
    assert [question.command[5:] for question in agent.questions] == ["hello a", "hello b", "bye", "hello d"]
    assert agent.questions[1].remember == "`echo hello`"


async def test_with_nobody_to_answer_the_notice_names_the_option(agent, home):
    agent.approver.ask = None
    result = await agent.write(home / "a", "x")
    assert "nobody" in result.text and not (home / "a").exists()
    assert "full access" in agent.notices[0] and f"write({home}/a)" in agent.notices[0]


async def test_calls_side_by_side_share_one_question(agent, project):
    (project / ".env").write_text("PORT=1\n")
    agent.answers = ["session"]
    results = await asyncio.gather(*(agent.call("read", path=".env") for _ in range(3)))
    assert len(agent.questions) == 1 and all("PORT=1" in result.text for result in results)


async def test_an_interrupt_closes_the_question(agent, project, home):
    context = ToolContext(cwd=project)

    async def never_answer(approval):
        context.interrupt.set()
        await asyncio.Event().wait()

    answer, agent.approver.ask = agent.approver.ask, never_answer
    with pytest.raises(Interrupted):
        await agent.call("write", context, path=str(home / "a"), content="x")
    agent.approver.ask, agent.answers = answer, ["once"]
    await agent.write(home / "b", "x")
    assert not (home / "a").exists() and (home / "b").exists()


async def test_a_search_skips_secret_files_unless_one_was_approved(agent, project):
    for name in ("tls.key", "a.txt"):
        (project / name).write_text(f"needle in {name}\n")
    found = (await agent.call("grep", pattern="needle")).text
    assert "needle in a.txt" in found and "needle in tls.key" not in found
    agent.answers = ["once"]
    assert "needle in tls.key" in (await agent.call("grep", pattern="needle", path="tls.key")).text


async def test_a_child_never_has_more_than_its_parent(agent, project):
    parent = agent.guard
    agent.guard = parent.child(read_only=True)
    assert (await agent.write("a", "x")).is_error
    agent.guard = parent.child(read_only=False)
    await agent.write("b", "x")
    parent.state.mode = "ask"
    assert (await agent.write("c", "x")).is_error and len(agent.questions) == 1
    assert agent.undo().prompt == "first"


async def test_impossible_input_gets_a_plain_error(agent):
    assert "NUL" in (await agent.call("read", path="a\0b")).text
    assert "128 KB" in (await agent.bash("echo " + "x" * 200_000)).text
    for command in ("cat a\0b", "cd ~nobody-at-all; cat '" + "a/" * 1500 + "'*", "(" * 3000, "rm ''", "cd"):
        assert (await agent.bash(command)).text


def test_reading_loads_nothing_heavy(project, config):
    code = """
import asyncio, sys
from pi_core import Script, SessionOptions, call, open_session
session = open_session(SessionOptions(model=Script(call("ls"), "ok").model, save=False))
answer = asyncio.run(session.prompt("go")).text
print(answer, session.state.protection, {"ctypes", "tree_sitter"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ok sandbox set()\n"
    assert not list(config.iterdir())


@pytest.mark.parametrize("kernel", ["this kernel", "no listener"], indirect=True)
async def test_only_deleting_what_undo_could_not_restore_asks(kernel, agent, project, git, monkeypatch):
    monkeypatch.setattr("pi_core.undo.snapshot.MAX_FILE_BYTES", 1000)
    monkeypatch.setattr("pi_core.undo.snapshot.MAX_FOLDER_ENTRIES", 20)
    (project / ".gitignore").write_text("data/\ndist/\n")
    for name in ("big.bin", "a", "dist/a", *(f"data/{number}.csv" for number in range(21))):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).touch()
    git("add", ".")
    git("commit", "-m", "first")
    (project / "big.bin").write_bytes(bytes(1001))
    risky = ["git reset --hard", "git checkout .", "git checkout big.bin", "git restore '*.bin'"]
    risky += ["find . -name '*.csv' -delete", "cd data; rm 1.csv", "rm -r data", "rm -r *"]
    for command in ["rm -rf .git", "git restore a", "rm -r dist", "rm -f .git/index.lock", *risky]:
        await agent.bash(command)
    is_watched = agent.guard._sandbox.is_watched
    assert [each.command for each in agent.questions] == ["rm -rf .git", *([] if is_watched else risky)]

import os
import resource
from contextlib import contextmanager

import pytest

from pi_core import Script, call
from pi_core.agent.tool import ToolError
from pi_core.tools.disk import save
from tests.support.sessions import results


@pytest.mark.parametrize("name", ["a/b/c.txt", "@x", " spaced ", "no\u00a0break", "~x", "$HOME", "-n"])
async def test_the_path_is_used_as_given(use, project, name):
    await use("write", path=name, content="a\r\nb")
    assert (project / name).read_bytes() == b"a\r\nb"


async def test_a_file_that_was_never_read_must_be_read_first(use, project):
    (project / "f").write_text("mine")
    with pytest.raises(ToolError, match="Read it"):
        await use("write", path="f", content="new")
    await use("read", path="./f")
    result = await use("write", path="f", content="new")
    assert (project / "f").read_text() == "new" and result.details["removed"] == 1


@pytest.mark.parametrize("then_edited", [False, True])
async def test_a_change_after_the_read_is_not_overwritten(use, project, then_edited):
    (project / "f").write_text("a 1")
    await use("read", path="f")
    status = (project / "f").stat()
    (project / "f").write_text("a 2")
    os.utime(project / "f", ns=(status.st_atime_ns, status.st_mtime_ns))
    if then_edited:
        await use("edit", path="f", oldText="a", newText="b")
    with pytest.raises(ToolError, match="Read it again"):
        await use("write", path="f", content="new")
    assert (project / "f").read_text().endswith("2")


async def test_own_writes_and_edits_and_a_touch_need_no_new_read(use, project):
    await use("bash", command="touch f")
    await use("write", path="f", content="one")
    await use("edit", path="f", oldText="one", newText="two")
    await use("bash", command="touch f")
    await use("write", path="f", content="three")
    assert (project / "f").read_text() == "three"


async def test_every_page_must_have_been_read(use, project):
    (project / "f").write_text("1\n2\n3\n")
    await use("read", path="f", limit=1)
    await use("read", path="f", offset=3)
    with pytest.raises(ToolError, match="offset=2"):
        await use("write", path="f", content="new")
    await use("read", path="f", offset=2)
    await use("write", path="f", content="new")
    assert (project / "f").read_text() == "new"


async def test_what_read_hides_is_kept(use, project):
    (project / "f").write_bytes(b"\xef\xbb\xbfa\r\n")
    await use("write", path="f", content=(await use("read", path="f")).text + "b\n")
    assert (project / "f").read_bytes() == b"\xef\xbb\xbfa\r\nb\r\n"


async def test_replacement_characters_never_take_the_place_of_bytes(use, project):
    (project / "f").write_bytes(b"caf\xe9\n")
    with pytest.raises(ToolError, match="not UTF-8"):
        await use("write", path="f", content=(await use("read", path="f")).text + "more")


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("names", [["f"], ["f", "hard link"]])
async def test_a_write_that_fails_halfway_leaves_the_old_bytes(use, project, names):
    await use("write", path="f", content="old")
    for name in names[1:]:
        os.link(project / "f", project / name)
    with file_size_limit(1_000_000), pytest.raises(ToolError, match="too large"):
        await use("write", path="f", content="x" * 2_000_000)
    assert {path.name: path.read_text() for path in project.iterdir()} == dict.fromkeys(names, "old")


def test_a_change_made_while_the_new_text_was_prepared_wins(project):
    (project / "f").write_text("theirs")
    with pytest.raises(OSError, match="another program"):
        save(project / "f", b"what was loaded", b"ours")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
async def test_a_read_only_file_is_respected(use, project):
    await use("write", path="f", content="old")
    (project / "f").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await use("write", path="f", content="new")


@pytest.mark.parametrize("path", ["pipe", ".", "new/", "pipe/f", "a\0b", "x" * 300, "loop"])
async def test_what_cannot_be_a_file_is_refused(use, project, path):
    os.mkfifo(project / "pipe")
    os.symlink("loop", project / "loop")
    with pytest.raises(ToolError):
        await use("write", path=path, content="x")
    assert sorted(os.listdir(project)) == ["loop", "pipe"]


@pytest.mark.parametrize(("encoding", "reason"), [("utf-16", "UTF-16"), ("cp1252", "not UTF-8")])
async def test_text_that_read_could_not_show_is_not_replaced(use, project, encoding, reason):
    (project / "f").write_text("café", encoding)
    await use("read", path="f")
    with pytest.raises(ToolError, match=reason):
        await use("write", path="f", content="cafés")
    assert (project / "f").read_text(encoding) == "café"


async def test_even_ascii_does_not_replace_bytes_that_read_could_not_show(use, project):
    (project / "f").write_bytes(b"caf\xe9\n")
    await use("read", path="f")
    with pytest.raises(ToolError, match="Use edit"):
        await use("write", path="f", content="caf\nnew\n")
    assert (project / "f").read_bytes() == b"caf\xe9\n"


async def may_replace_after_a_resume(start, *steps, meanwhile=lambda session: None):
    session = start(Script(*steps, "Done."))
    await session.prompt("one")
    meanwhile(session)
    await session.close()
    session = start(Script(call("write", path="f", content="new"), "Done."), resume=True)
    await session.prompt("two")
    return not results(session)[-1].is_error


READ, EDIT = call("read", path="f"), call("edit", path="f", oldText="1", newText="one")
FIRST_PAGE = call("read", path="f", limit=1)


@pytest.mark.parametrize(
    ("steps", "is_allowed"),
    [
        ([READ], True),
        ([READ, EDIT], True),
        ([FIRST_PAGE, call("read", path="f", offset=2)], True),
        ([call("bash", command="rm f"), call("write", path="f", content="1"), EDIT], True),
        ([FIRST_PAGE], False),
        ([EDIT], False),
        ([READ, call("bash", command="echo 3 >> f"), EDIT], False),
    ],
)
async def test_a_resumed_session_knows_what_its_model_has_seen(start, project, steps, is_allowed):
    (project / "f").write_text("1\n2\n")
    assert await may_replace_after_a_resume(start, *steps) == is_allowed


async def test_a_change_between_two_runs_is_not_overwritten(start, project):
    (project / "f").write_text("1")
    assert not await may_replace_after_a_resume(
        start, READ, meanwhile=lambda _: (project / "f").write_text("2")
    )


async def test_an_edit_on_another_branch_is_not_overwritten_unseen(start, project):
    (project / "f").write_text("1")
    session = start(Script(READ, "Read.", EDIT, "Done.", call("write", path="f", content="new"), "Done."))
    await session.prompt("read")
    before_the_edit = session.log.leaf_id
    await session.prompt("edit")
    session.branch(before_the_edit)
    await session.prompt("write")
    assert (project / "f").read_text() == "one"


async def test_the_log_holds_no_digest_of_a_file_with_a_secret(start, project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "tok9f8e7d6c5b4a3210")
    (project / "f").write_text("1 tok9f8e7d6c5b4a3210")
    session = start(Script(READ, call("edit", path="f", oldText="1 ", newText="2 "), "Done."))
    await session.prompt("go")
    assert [result.details["seen"]["version"] for result in results(session)] == ["", ""]

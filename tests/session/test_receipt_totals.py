"""A receipt counts every line of a change that is too large to show as a diff."""

from pi_core import Script, call, events
from tests.support.sessions import seen


async def test_lines_are_counted_past_the_limits_of_a_diff(start, project, monkeypatch):
    monkeypatch.setattr("pi_core.undo.patches.MAX_DIFF_FILES", 3)
    monkeypatch.setattr("pi_core.undo.patches.MAX_DIFF_BYTES", 100)
    for number in range(10):
        (project / f"old{number}").write_text("a\nb\n")
    command = r"rm old0; for file in old*; do printf 'a\nc\nd' > $file; done; "
    command += r"printf 'x\ny' > new; printf '\0' > bin"
    session = start(Script(call("bash", command=command), "Done."))
    await session.prompt("go")
    files = seen(session, events.AgentSettled)[-1].receipt.files
    edited = {f"old{number}": (2, 1) for number in range(1, 10)}
    counts = {file.path: (file.added, file.removed) for file in files}
    assert counts == {"bin": (0, 0), "new": (2, 0), "old0": (0, 2), **edited}
    assert (await session.diff()).count("not shown") > 5

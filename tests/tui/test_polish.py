import json

from tests.support.wire import say, use


def test_a_choice_is_the_default_only_when_saved(chat, config):
    terminal = chat()
    before = (config / "settings.json").read_text()
    terminal.say("/model fake-model")
    terminal.say("/theme nord")
    terminal.expect("/model --save makes it", "/theme --save makes it")
    assert (config / "settings.json").read_text() == before
    terminal.say("/theme --save")
    terminal.expect("saved as the default")
    assert json.loads((config / "settings.json").read_text())["theme"] == "nord"


def test_an_error_stands_next_to_the_editor_and_a_command_knows_aliases(chat, home):
    (home / ".bashrc").write_text("echo noise\nalias hi='greet \"it'\\''s\"' greet='echo $((6 * 7))'\n")
    terminal = chat(env={"SHELL": "/bin/bash"})
    terminal.say("/nonsense")
    rows = terminal.expect("There is no command").splitlines()
    assert "There is no command" in rows[-6] and not rows[-5].strip() and "auto (" in rows[-1]
    terminal.send("\x15")
    terminal.say("!hi there")
    terminal.expect("42 it's there")


def test_an_edit_shows_each_hunk_tinted_a_search_counts_and_an_export_stays_out(chat, project, home):
    (project / "a.py").write_text("".join(f"x{n} = {n}\n" for n in range(100)))
    edits = [{"oldText": f"x{n} = {n}\n", "newText": f"return {n}\n"} for n in range(10, 100, 20)]
    steps = use("edit", path="a.py", edits=edits), use("find", pattern="*.py"), say("Done.")
    terminal = chat(*steps, args=["go"], rows=60, env={"TERM": "tmux-256color", "COLORTERM": ""})
    rows = terminal.idle("Done.", "+ return 10", "+ return 90", "1 found").splitlines()
    y = next(y for y, row in enumerate(rows) if "+ return 10" in row)
    keyword = terminal.screen.buffer[y][rows[y].index("return")]
    assert keyword.bg != "default" and keyword.fg == "magenta"
    terminal.say("/export")
    terminal.expect("Exported to")
    assert list(home.rglob("exports/pi-*.html")) and not list(project.glob("*.html"))

import re

from tests.session.test_review import EDITED, LINES, commit
from tests.support.terminal import ENTER, ESC, LEFT, RIGHT
from tests.support.wire import say, use


def test_changes_are_browsed_reverted_and_commented_on(chat, project):
    (project / "a.txt").write_text(LINES)
    command = "sed -i 's/^line 3$/early/; s/^line 30$/late/' a.txt; echo needle > b.txt"
    terminal = chat(use("bash", command=command), say("Written."), say("Addressed."), args=["go"])
    terminal.idle("Written.")
    terminal.say("/diff")
    terminal.expect("Diff: session", "2 files +3 -2", "file 1/2", "+ early")
    terminal.send("]r")
    terminal.expect("Revert this hunk of a.txt?")
    terminal.send("1")
    terminal.expect("Reverted a hunk of a.txt", "2 files +2 -1")
    assert "early" not in (project / "a.txt").read_text()
    terminal.send("3")
    terminal.expect("no git repository")
    terminal.say("/needle")
    terminal.expect("match 1/1")
    terminal.say("cUse thread")
    terminal.expect("┃ Use thread", "s sends 1 comment")
    terminal.send("s")
    terminal.idle("Addressed.")
    assert r"b.txt:1\n```diff\n+needle\n```\nUse thread" in terminal.request(2).text
    terminal.say("/undo")
    terminal.expect("Undo “revert of a hunk of a.txt”?")
    terminal.send("1")
    terminal.expect("Restored 1 file")
    assert (project / "a.txt").read_text() == EDITED


def test_a_large_change_is_browsed_on_a_small_screen_and_unsent_comments_stay(chat, project):
    (project / "old").touch()
    commit()
    for number in range(500):
        (project / f"f{number:03}.py").write_text("".join(f"x{number} = {line}\n" for line in range(100)))
    terminal = chat(columns=60, rows=20)
    terminal.say("/diff")
    terminal.expect("Diff: working tree", "500 files +50000 -0")
    terminal.send(RIGHT + LEFT + LEFT)
    terminal.expect("file 500/500", "x499 = 0")
    terminal.send("ff250" + ENTER)
    terminal.expect("file 251/500")
    terminal.say("cToo long")
    terminal.expect("s sends")
    terminal.send(ESC)
    terminal.expect("Address these comments", "Too long")
    assert not terminal.llm.requests


def test_a_review_asks_what_to_look_at_and_shows_the_report(chat, project):
    (project / "a.txt").write_text(LINES)
    commit()
    (project / "a.txt").write_text(EDITED)
    terminal = chat(use("read", path="a.txt"), say("a.txt:4 is too early."))
    terminal.say("/review")
    terminal.expect("Review what?", "› 2 This session")
    terminal.send("3")
    terminal.idle("· A sub-agent reviewed the changes (working tree)\n\n  a.txt:4 is too early.")
    assert "+early" in terminal.request(0).text


def test_changed_line_ends_are_named_and_reverted_exactly_but_not_by_a_paste(chat, project):
    before = {"crlf.txt": b"one\r\ntwo\r\n", "open.txt": b"a\nb"}
    for name, data in before.items():
        (project / name).write_bytes(data)
    commit()
    (project / "crlf.txt").write_bytes(b"one\r\ntwo\n")
    (project / "open.txt").write_bytes(b"a\nb\nc")
    terminal = chat()
    terminal.say("/diff")
    screen = terminal.expect("2 files", "no line end")
    assert re.search(r"- two +CRLF\n.*\+ two +LF\n(?s:.*)- b +no line end\n", screen)
    terminal.send("ERROR\rERROR\r")
    terminal.wait_until_read()
    terminal.say("cseen")
    terminal.expect("┃ seen", "2 files")
    for name in before:
        terminal.send("]r")
        terminal.expect(f"Revert this hunk of {name}?")
        terminal.send(ENTER)
        terminal.expect(f"Reverted a hunk of {name}")
    assert {name: (project / name).read_bytes() for name in before} == before


def test_a_comment_follows_its_line_when_a_revert_moves_it(chat, project):
    (project / "a.txt").write_text(LINES)
    commit()
    (project / "a.txt").write_text(f"top\n{LINES}end\n")
    terminal = chat()
    terminal.say("/diff tree")
    terminal.expect("+ end")
    terminal.say("GcWhy?")
    terminal.send("g]r1")
    terminal.expect("Reverted a hunk", "┃ Why?")
    terminal.send("s")
    assert "a.txt:41" in terminal.request(0).text


def test_one_change_of_a_hunk_is_reverted_alone_and_the_transcript_says_so(chat, project):
    (project / "a.txt").write_text(LINES)
    commit()
    wanted = LINES.replace("line 10\n", "wanted\n")
    (project / "a.txt").write_text(wanted.replace("line 12\n", "stray\n"))
    terminal = chat()
    terminal.say("/diff tree")
    terminal.expect("+ stray")
    terminal.send("]jjjr")
    terminal.expect("3 Only the change at line -13")
    terminal.send("3")
    terminal.expect("Reverted a hunk", "1 file +1 -1")
    assert (project / "a.txt").read_text() == wanted
    terminal.send("q")
    terminal.expect("You reverted a hunk of a.txt.")


def test_the_view_stays_full_at_the_end_of_the_changes(chat, project):
    (project / "old").touch()
    commit()
    (project / "a.txt").write_text(LINES)
    (project / "b.txt").write_text("short\n")
    terminal = chat(columns=60, rows=20)
    terminal.say("/diff tree")
    terminal.expect("file 1/2")
    terminal.send(RIGHT)
    terminal.expect("file 2/2", "+ short", "+ line 39")


def test_the_views_keys_can_be_bound_anew(chat, config):
    (config / "keybindings.json").write_text('{"pi.diff_comment": "m"}')
    terminal = chat(use("write", path="a.txt", content="one\n"), args=["go"])
    terminal.idle("done")
    terminal.say("/diff")
    terminal.expect("Diff:")
    terminal.send("cm")
    terminal.expect("enter saves")
    terminal.say("more")
    terminal.expect("s sends 1 comment")
    terminal.send("s")
    assert "more" in terminal.request(2).text and "mmore" not in terminal.request(2).text

import random

import pytest
from rich.cells import cell_len

from pi_cli.render.theme import load_theme
from pi_cli.tui.actions.action import FieldAction
from pi_cli.tui.actions.table import ACTIONS
from pi_cli.tui.draft import Draft
from pi_cli.tui.field import CURSOR, field_rows

LONG = "".join(f"line {number}\n" for number in range(80))


def press(draft, key):
    name = next(
        (a.name for a in ACTIONS if isinstance(a, FieldAction) and not a.when and key in a.keys), None
    )
    draft.press(name, key if len(key) == 1 else None)


def after(text, *keys):
    draft = Draft()
    draft.set(text)
    for key in keys:
        press(draft, key)
    return draft


@pytest.mark.parametrize(
    ("text", "keys", "result"),
    [
        ("one two", ["ctrl+w"], "one "),
        ("a/b.py", ["alt+backspace"], "a/b."),
        ("one two", ["ctrl+left", "ctrl+k", "home", "ctrl+y"], "twoone "),
        ("a\nbc", ["left", "ctrl+u"], "a\nc"),
        ("a👩‍👩‍👧", ["backspace"], "a"),
        ("e\u0301x", ["home", "delete"], "x"),
        ("a\n", ["backspace"], "a"),
        ("", ["backspace", "delete", "left", "right", "x"], "x"),
        ("kept", ["ctrl+u", "ctrl+_"], "kept"),
    ],
)
def test_editing_keys(text, keys, result):
    assert after(text, *keys).full_text == result


def test_a_large_paste_folds_and_comes_out_whole():
    draft = after("see ")
    draft.paste(LONG.replace("\n", "\r"))
    assert draft.shown(draft.text) == "see [80 lines]"
    assert draft.full_text == "see " + LONG


def test_a_fold_is_cut_and_put_back_as_one_piece():
    draft = after("")
    draft.paste(LONG)
    press(draft, "ctrl+u")
    assert draft.full_text == ""
    draft.set("new ")
    press(draft, "ctrl+y")
    assert draft.full_text == "new " + LONG


def test_control_codes_in_a_paste_are_kept_but_never_painted():
    draft = after("")
    draft.paste("\x1b]0;title\a")
    assert (draft.shown(draft.text), draft.full_text) == ("[10 characters]", "\x1b]0;title\a")


def test_any_editing_leaves_all_text_in_rows_that_fit_and_one_cursor():
    rng, theme = random.Random(2), load_theme()
    keys = ["left", "right", "backspace", "delete", "home", "end", "ctrl+left", "ctrl+w", "ctrl+y"]
    for _ in range(60):
        draft, width = Draft(), rng.randrange(20, 40)
        for _ in range(40):
            draft.paste(rng.choice(["word ", "x" * 30, "\n", "\t", "你好", "😀", "   ", LONG]))
            press(draft, rng.choice(keys))
            draft.move_row(rng.choice([-1, 1]), width - 4)
            assert 0 <= draft.cursor <= len(draft.text)
        rows = field_rows(draft, theme, width, 1000)
        painted = ["".join(segment.text for segment in row[1:]) for row in rows]
        assert "".join("".join(painted).split()) == "".join(draft.shown(draft.text).split())
        assert all(cell_len(row.rstrip()) <= width - 2 for row in painted)
        assert sum(segment.style is CURSOR for row in rows for segment in row) == 1

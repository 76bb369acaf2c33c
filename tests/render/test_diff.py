import random

import pytest

from pi_cli.render.diff import diff_lines, shown_diffs
from pi_cli.render.rows import text_of
from pi_core.tools.diff import unified_diff


def shown(patch, theme, width=40):
    return [text_of(line).rstrip() for line in diff_lines(patch, width, theme)]


def test_a_diff_has_numbers_two_lines_of_context_and_gaps(theme):
    before = "".join(f"line {n}\n" for n in range(1, 21))
    after = before.replace("line 4\n", "four\n").replace("line 20\n", "")
    assert shown(unified_diff(before, after, "a.txt"), theme) == [
        "   2   line 2",
        "   3   line 3",
        "   4 - line 4",
        "   4 + four",
        "   5   line 5",
        "   6   line 6",
        "   ⋮",
        "  18   line 18",
        "  19   line 19",
        "  20 - line 20",
    ]


def test_only_the_changed_words_are_stressed(theme):
    _, added = diff_lines(unified_diff("x = price - tax\n", "x = price - rebate\n", "a.py"), 40, theme)
    tint = theme.added_word.bgcolor
    assert [text for text, style, _ in added if style and style.bgcolor == tint] == ["rebate"]


def test_a_git_patch_names_each_file_and_keeps_its_notes(theme):
    patch = (
        "diff --git a/x b/x\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- a\n+++ b\n"
        "diff --git a/y b/y\n--- a/y\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\x1b[2J\n"
        "Binary files a/z and b/z differ\n"
    )
    assert shown(patch, theme) == [
        "  x +1 -1",
        "  1 - -- a",
        "  1 + ++ b",
        "  y +0 -1",
        "  1 - gone\\x1b[2J",
        "  Binary files a/z and b/z differ",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_every_line_has_the_number_that_it_has_in_its_file(seed):
    rng = random.Random(seed)
    old = rng.choices(["a", "b", "", "-- c", "@@ d", "\\ e"], k=60)
    new = [rng.choice(["x", "++ y"]) if rng.random() < 0.1 else line for line in old[rng.randrange(1, 4) :]]
    (file,) = shown_diffs(unified_diff("\n".join(old) + "\n", "\n".join(new) + "\n", "a/f"))
    assert file.path == "a/f"
    assert file.counts[0] - file.counts[1] == len(new) - len(old)
    for line in file.lines:
        assert line.sign == "gap" or (old if line.sign == "-" else new)[line.number - 1] == line.text

import random

import pytest
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from pi_cli.render.plain import clean, duration, reveal
from pi_cli.render.rows import clip, stress, text_of, wrap

BOLD = Style(bold=True)
WORDS = ["a", "word", " ", " ", "  ", "\t", "日本語", "🎉", "e\u0301", "x" * 30]


@pytest.mark.parametrize("seed", range(20))
def test_wrapped_rows_fit_and_join_up_to_their_source(seed):
    rng = random.Random(seed)
    for _ in range(30):
        line = [Segment(word, rng.choice([None, BOLD])) for word in rng.choices(WORDS, k=rng.randrange(40))]
        width = rng.randrange(6, 50)
        rows = wrap(line, width, [Segment("> ")])
        assert all(cell_len(text_of(row.segments())) <= width for row in rows)
        assert "".join(row.glue + row.text for row in rows) == "\n" + text_of(line)
        assert cell_len(text_of(clip(rows[0].segments(), width - 3))) <= width - 3


def test_stress_styles_only_its_spans():
    line = stress([Segment("one "), Segment("two three")], [(2, 5), (8, 99)], BOLD)
    assert text_of(line) == "one two three"
    assert [segment.text for segment in line if segment.style] == ["e ", "t", "three"]


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("a\x1b]52;c;aGk=\x07b\x1b]0;title\x1b\\c", "abc"),
        ("a\x07\x08\x9b\x00\x1b", "a"),
        ("a\r\nb\rc\td", "a\nb\nc\td"),
        ("a\u202eb\ud83d", "ab"),
        ("[/] 👩\u200d💻", "[/] 👩\u200d💻"),
    ],
)
def test_clean_leaves_only_text(text, cleaned):
    assert clean(text) == cleaned


def test_reveal_hides_nothing():
    assert reveal("ls\x1b]0;; touch x\x07\rok\n") == "ls\\x1b]0;; touch x\\x07\\rok\n"


def test_durations_use_two_units_at_most():
    assert [duration(seconds) for seconds in (4.9, 61, 3725)] == ["4s", "1m 1s", "1h 2m"]

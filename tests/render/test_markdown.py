import random

import pytest

from pi_cli.render.entries import Prose
from pi_cli.render.markdown import markdown_rows
from pi_cli.render.pieces import MAX_PIECE, Piece
from tests.support.shown import lines, rows_of

BLOCKS = [
    "## A heading",
    "Underlined\n---",
    "Some **bold** and `code` words\nover two lines.",
    "- one\n- two\n  - deeper\n- three",
    "1. first\n\n2. second\n\n   more of it\n\n   ```sh\n   ls\n\n   pwd\n   ```",
    "Items:\n* a\n* b",
    "```python\ndef f():\n\n    return '# no heading'\n```",
    "````\n```\nnested\n```\n````",
    "| a | b |\n|---|--:|\n| 1 | 22 |",
    "> quoted\n>\n> - list",
    "    indented code",
    "***",
    "#hashtag and\n10 things",
]
ENDLESS = {
    "fence": "```python\n" + "".join(f"x{n} = 1\n" + "\n" * (n % 7 == 0) for n in range(1200)),
    "list": "".join(f"{n}. item x{n}\n" for n in range(1200)),
    "nested list": "- top\n" + "".join(f"  - item x{n}\n" for n in range(1200)),
    "fence in a list": "1. Run:\n\n   ```\n" + "".join(f"   echo x{n}\n" for n in range(1200)),
    "quote": "".join(f"> line x{n}\n" for n in range(1200)),
    "paragraph": "".join(f"line x{n}\n" for n in range(1200)),
    "table": "| n | name |\n|---|---|\n" + "".join(f"| 1 | x{n} |\n" for n in range(1200)),
    "line": "".join(f"Word x{n} goes here. " for n in range(1200)),
    "line of code": "```\n" + "".join(f"*x{n}*," for n in range(1200)),
}


def shown(text, theme, width=40):
    return lines(markdown_rows(Piece(text), width, theme))


def stream(text, rng, step):
    answer, end = Prose("", live=True), 0
    while end < len(text):
        end += rng.randrange(1, step)
        answer.update(text[:end], live=True)
        assert all(len(part.text) <= MAX_PIECE for part in answer.parts(False))
    answer.update(text, live=False)
    return answer


def test_no_marks_are_left_on_the_screen(theme):
    text = "## Plan\nUse **this** [page](https://a.example).\n- `one`\n  1. two\n```py\nx = 1\n```"
    assert shown(text, theme) == [
        "Plan",
        "",
        "Use this page (https://a.example).",
        "• one",
        "  1. two",
        "",
        "  x = 1",
    ]


@pytest.mark.parametrize("text", ["[/]", "[a=1,", "[b", "list[int]", "<b>x</b>", "[x]: https://a.example"])
def test_what_looks_like_markup_is_shown_literally(text, theme):
    assert shown(text, theme) == [text]


def test_no_control_code_gets_through_in_any_spelling(theme):
    text = "\x1b[2Ja &#27; &#x202e; [l](http://x/%1b%07) ![i](%1b)\n\n```\x1b\n\x9bb\n```"
    assert "".join(shown(text, theme)).isprintable()


def test_code_is_highlighted_by_name_or_suffix_and_wraps(theme):
    for language in ("python", "PY", "py title=x", "src/app.py"):
        (row,) = markdown_rows(Piece(f"```{language}\nreturn x\n```"), 40, theme)
        assert (row.body[0].text, row.body[0].style) == ("return", theme.keyword)
    assert shown("```nonesuch\n" + "x" * 15, theme, 12) == ["  xxxxxxxxxx", "  xxxxx"]


def test_tables_align_then_wrap_then_become_lists(theme):
    table = "| name | n | note |\n|---|--:|---|\n| a | 100 | some words that go on |"
    assert shown(table, theme)[::2] == ["name    n  note", "a     100  some words that go on"]
    assert shown(table, theme, 26)[2:] == ["a     100  some words that", "           go on"]
    assert shown(table, theme, 20) == ["name: a", "n: 100", "note: some words", "that go on"]


def test_half_a_closing_fence_is_not_shown(theme):
    assert lines(rows_of(Prose("```\ncode\n``", live=True), 40, theme)) == ["    code"]


@pytest.mark.parametrize("seed", range(40))
def test_a_streamed_answer_looks_like_the_same_text_laid_out_whole(seed, theme):
    rng = random.Random(seed)
    text = "\n\n".join(rng.choices(BLOCKS, k=12)).replace("\n", rng.choice(["\n", "\r\n"]))
    whole = [f"  {line}".rstrip() for line in shown(text, theme, 38)]
    assert lines(rows_of(stream(text, rng, 30), 40, theme)) == whole


@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_block_comes_in_bounded_pieces_and_loses_nothing(kind, theme):
    text = ENDLESS[kind]
    whole = markdown_rows(Piece(text), 58, theme)
    for answer in (stream(text, random.Random(1), 900), Prose(text)):
        rows = rows_of(answer, 60, theme)
        if kind == "table":  # its header is repeated
            assert [row.text for row in rows if "x" in row.text] == [row.text for row in whole[2:]]
        elif kind.startswith("line"):  # a piece ends its row early
            assert "".join(row.glue + row.text for row in rows) == "".join(r.glue + r.text for r in whole)
        else:
            assert [line[2:] for line in lines(rows)] == lines(whole)


@pytest.mark.parametrize("seed", range(30))
def test_any_jumble_of_marks_can_be_shown_at_any_width(seed, theme):
    rng = random.Random(seed)
    marks = [*"\n\n\n  \t\r>-*|`[]()#\\日x\x1b", "```", "1. ", "- ", "|-|-|\n", "word " * 150, "\n" * 900]
    text = "".join(rng.choices(marks, k=120)) + "\n\nEND"
    rows = rows_of(stream(text, rng, 700), rng.choice([1, 5, 40]), theme)
    assert "".join(row.text for row in rows).endswith("END")


def test_a_last_word_that_differs_replaces_what_was_streamed(theme):
    answer = stream("one\n\ntwo\n\nthree\n", random.Random(0), 4)
    answer.update("other", live=False)
    assert lines(rows_of(answer, 40, theme)) == ["  other"]

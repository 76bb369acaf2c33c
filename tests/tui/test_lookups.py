"""History, file search, image paths and the picker's ranking."""

import stat

import pytest

from pi_cli.tui import files
from pi_cli.tui.attachments import image_paths
from pi_cli.tui.history import TRIM_BYTES, InputHistory
from pi_cli.tui.picker import Item, matching


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


async def search(root, query):
    return [found async for found in files.FileIndex(root).search(lambda: query)]


def test_history_outlives_the_process_and_is_private(tmp_path):
    path = tmp_path / "history.jsonl"
    for text in ("one", "two\nlines", "one", " "):
        InputHistory(path).add(text)
    with path.open("a") as file:
        file.write('"torn\n')
    assert InputHistory(path).entries == ["two\nlines", "one"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_history_file_stays_bounded(tmp_path):
    history = InputHistory(tmp_path / "history.jsonl")
    for letter in "abcdefgh":
        history.add(letter * (TRIM_BYTES // 4))
    assert (tmp_path / "history.jsonl").stat().st_size < TRIM_BYTES * 1.5
    assert InputHistory(tmp_path / "history.jsonl").entries[-1][0] == "h"


async def test_file_names_that_begin_with_the_query_come_first(project):
    make(
        project, "tests/test_cart.py", "shop/deep/cart.py", "scar/x.py", "c_a_r.txt", "other.py", "out/car.o"
    )
    (project / ".gitignore").write_text("out\n")
    found = (await search(project, "Car"))[-1]
    assert found == ["shop/deep/cart.py", "scar/", "tests/test_cart.py", "scar/x.py", "c_a_r.txt"]


async def test_a_large_tree_gives_matches_before_it_is_all_read(project, monkeypatch):
    monkeypatch.setattr(files, "BATCH", 10)
    make(project, *(f"file{number}" for number in range(40)))
    sizes = [len(found) for found in await search(project, "file")]
    assert (sizes[0], sizes[-1]) == (10, 40)


@pytest.mark.parametrize("form", ["'my shot.PNG'", '@"my shot.PNG"', r"my\ shot.PNG", r"@./my\ shot.PNG,"])
def test_image_paths_are_found_as_terminals_and_people_write_them(project, form):
    make(project, "my shot.PNG")
    assert image_paths(f"what's in {form} and missing.png?", project) == [project / "my shot.PNG"]


def test_the_picker_puts_prefixes_before_other_matches():
    items = [Item(1, "other", "not a sonnet"), Item(2, "claude-sonnet"), Item(3, "Sonnet"), Item(4, "opus")]
    assert [item.value for item in matching(items, "son")] == [3, 2, 1]


def test_the_picker_puts_the_command_that_was_typed_first():
    items = [Item(1, "/history"), Item(2, "/status"), Item(3, "/st")]
    assert [item.value for item in matching(items, "st")] == [3, 2, 1]

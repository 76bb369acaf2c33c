import random
import subprocess

import pytest

from pi_core.system.globs import GlobError, check_glob, matches_path, relative_matcher


@pytest.mark.parametrize(
    ("glob", "matching", "other"),
    [
        ("*.py", "src/deep/c.py", "c.pyc"),
        ("src/*.py", "src/c.py", "src/deep/c.py"),
        ("src/**/*.py", "src/c.py", "lib/src/c.py"),
        ("*.{txt,csv}", "data/a.csv", "a.tsv"),
        ("{src,lib}/{a,b{1,2}}.c", "lib/b2.c", "lib/b.c"),
        ("./a", "a", "b/a"),
        ("a{1,2}.txt", "a{1,2}.txt", "a3.txt"),
        ("{docs/**,}", "docs/a", "src/a"),
        ("~$*", "a/~$r.docx", "r.docx"),
        ("data/", "x/data/a/b", "database"),
        ("!*.{md,rst}", "a.py", "docs/a.rst"),
        ("#notes", "#notes", "notes"),
        (r"\{a,b}", "{a,b}", "a"),
    ],
)
def test_searches_and_rules_read_a_glob_alike(glob, matching, other):
    assert [relative_matcher(glob)(path) for path in (matching, other)] == [True, False]
    assert [matches_path(glob, f"/p/{path}", "/p") for path in (matching, other)] == [True, False]


def test_a_rule_can_name_places_outside_whatever_their_folders_are_called(tmp_path, monkeypatch):
    odd = tmp_path / "[odd] {a,b}"
    monkeypatch.setenv("HOME", str(odd))
    root = str(odd / "project")
    for glob in (
        "~/keys/*.pem",
        "../keys",
        "{/nowhere,~/keys}/a.*",
        "/**/keys/a.pem",
        "~/k*s/.//a.pem",
        "~/keys/*/",
    ):
        assert matches_path(glob, f"{odd}/keys/a.pem", root), glob
        assert not matches_path(glob, f"{odd}/keystore/a.pem", root), glob


@pytest.mark.parametrize("glob", ["{a,b}" * 40, "[z-a]", "a\\"])
def test_a_malformed_or_exploding_glob_is_refused(glob):
    with pytest.raises(GlobError):
        check_glob(glob)


def test_without_braces_a_glob_means_what_it_means_to_git(project):
    rng = random.Random(5)
    subprocess.run(["git", "init", "-q"], check=True)
    folders = [[rng.choice(["a", "b", "ab"]) for _ in range(rng.randrange(3))] for _ in range(30)]
    paths = sorted({"/".join([*folder, rng.choice(["x.c", "y.h", "ax"])]) for folder in folders})
    for _ in range(40):
        start = [rng.choice(["a", "b", "*", "**", "a?"]) for _ in range(rng.randrange(3))]
        glob = "/".join([*start, rng.choice(["*.c", "x.*", "a*", "b", "[xy].h"])])
        (project / ".gitignore").write_text(f"{glob}\n")
        ignored = subprocess.run(["git", "check-ignore", *paths], capture_output=True, text=True).stdout
        assert list(filter(relative_matcher(glob), paths)) == ignored.split(), glob

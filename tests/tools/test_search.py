import os
import random
import shutil
import subprocess
import sys

import pytest

from pi_core.agent.tool import ToolError
from pi_core.session.tool_set import ToolSet
from pi_core.tools.toolbox import Toolbox
from pi_core.tools.walk import walk

needs_ripgrep = pytest.mark.skipif(not shutil.which("rg"), reason="ripgrep is not installed")


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def tree(project):
    names = ["a.py", ".hidden", "made.py", "build/b.py", "src/c.py", "src/deep/d.ts", "src/made.py", ".git/x"]
    plant(project, dict.fromkeys(names, "one\nNeedle (1)\nthree\n") | {".gitignore": "build/\r\nmade.py\r\n"})


SEARCHES = [
    ("*.py", ".", ["a.py", "src/c.py"]),
    ("*.{py,ts}", "src", ["src/c.py", "src/deep/d.ts"]),
    ("src/**/*.ts", ".", ["src/deep/d.ts"]),
    ("./*.py", ".", ["a.py"]),
    ("src/**", ".", ["src/c.py", "src/deep/d.ts"]),
    ("!*.py", "src", ["src/deep/d.ts"]),
    (".h*", ".", [".hidden"]),
    ("*.py", "build", ["build/b.py"]),
]


@pytest.mark.parametrize(("glob", "path", "expected"), SEARCHES)
async def test_find_honours_globs_and_gitignore(use, tree, glob, path, expected):
    assert (await use("find", pattern=glob, path=path)).text.split("\n") == expected


@needs_ripgrep
@pytest.mark.parametrize(("glob", "path", "expected"), SEARCHES)
async def test_grep_searches_the_same_files(use, tree, glob, path, expected):
    result = await use("grep", pattern="Ne+dle", glob=glob, path=path)
    assert result.text.split("\n\n") == [f"{name}\n2:Needle (1)" for name in expected]


async def test_a_malformed_glob_is_explained(use):
    with pytest.raises(ToolError, match="not a valid glob"):
        await use("find", pattern="[z-a]")


async def test_ls_marks_folders_and_says_what_it_left_out(use, tree):
    assert (await use("ls", path="src")).text == "c.py\ndeep/\n[1 ignored, such as: made.py]"
    assert ".hidden" in (await use("ls")).text


@needs_ripgrep
async def test_grep_options(use, tree):
    result = await use("grep", pattern="needle (", path="a.py", literal=True, ignoreCase=True, context=1)
    assert result.text == "a.py\n1-one\n2:Needle (1)\n3-three"
    assert (await use("grep", pattern="--files")).text.startswith("No matches.")


@needs_ripgrep
async def test_grep_takes_a_faulty_expression_as_plain_text_only_if_that_finds_something(use, tree):
    text = (await use("grep", pattern="Needle (", path="a.py")).text
    assert text.startswith("a.py\n2:Needle (1)\n") and "as plain text" in text
    with pytest.raises(ToolError, match=r"(?s)unclosed group.*set literal"):
        await use("grep", pattern="one|Needle (")


@needs_ripgrep
@pytest.mark.parametrize(("pattern", "literal"), [(r"one\nNee", False), ("one\nNeedle (", True)])
async def test_grep_matches_across_lines(use, tree, pattern, literal):
    result = await use("grep", pattern=pattern, path="a.py", literal=literal)
    assert result.text == "a.py\n1:one\n2:Needle (1)"


@needs_ripgrep
async def test_grep_looks_around(use, tree):
    if subprocess.run(["rg", "--pcre2-version"], capture_output=True, check=False).returncode:
        pytest.skip("this ripgrep has no PCRE2")
    assert (await use("grep", pattern="(?<!thre)e$", path="a.py")).text == "a.py\n1:one"


@needs_ripgrep
async def test_grep_shows_nothing_of_a_protected_file(use, project, context):
    plant(project, {".env": "key=secret", "odd\nname/.env": "key=secret", "code": "key=plain"})
    context.may_read = lambda path: path.name != ".env"
    text = (await use("grep", pattern="key")).text
    assert text == "code\n1:key=plain"
    right_guess, wrong_guess = await use("grep", pattern="=sec"), await use("grep", pattern="=sea")
    assert right_guess == wrong_guess
    with pytest.raises(ToolError, match="protected"):
        await use("grep", pattern="key", path=".env")


@needs_ripgrep
async def test_grep_copes_with_long_lines_binaries_and_pipes(use, project):
    plant(project, {"long": "hit" * 1_000_000, "binary": "hit\0", "late": "hit\n" + "x\n" * 99_000 + "\0"})
    os.mkfifo(project / "pipe")
    text = (await use("grep", pattern="hit")).text
    assert len(text) < 1000 and "long\n1:hit" in text and "WARNING" not in text and "Use read" in text
    assert "binary file" in (await use("grep", pattern="hit", path="binary")).text
    with pytest.raises(ToolError, match="named pipe"):
        await use("grep", pattern="hit", path="pipe")


SEARCHERS = [("find", "*.md"), pytest.param("grep", "plan", marks=needs_ripgrep)]


@pytest.mark.parametrize(("name", "pattern"), SEARCHERS)
async def test_a_search_says_where_it_did_not_look(use, project, home, name, pattern):
    plant(home, {"shared/a.md": "plan"})
    plant(project, {".gitignore": "build/", "build/b.md": "plan"})
    (project / "notes").symlink_to(home / "shared")
    assert "Not searched: links (notes/); ignored (build/)." in (await use(name, pattern=pattern)).text
    assert (await use(name, pattern=pattern, path="notes")).text.startswith("notes/a.md")
    assert f"notes -> {home}/shared" in (await use("ls")).text
    plant(project, {"c.md": "plan", ".ignore": "c.md"})
    text = (await use(name, pattern=pattern)).text
    assert text.startswith("c.md") and "links (notes/)" in text and "build" not in text


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read every folder")
@pytest.mark.parametrize(("name", "pattern"), SEARCHERS)
async def test_a_search_names_a_folder_that_it_cannot_open(use, project, name, pattern):
    (project / "locked").mkdir(mode=0)
    assert "unreadable (locked/)" in (await use(name, pattern=pattern)).text


LISTINGS = [
    ("ls", {}),
    ("find", {"pattern": "*"}),
    pytest.param("grep", {"pattern": "hit"}, marks=needs_ripgrep),
]


@pytest.mark.parametrize(("name", "arguments"), LISTINGS)
async def test_a_cut_listing_says_how_to_get_the_rest(use, project, context, name, arguments):
    plant(project, {f"{n:040}": "hit" for n in range(90)})
    *lines, note = (await use(name, **arguments, limit=3)).text.split("\n")
    assert sum(line.startswith("000") for line in lines) == 3 and "Raise limit" in note
    context.max_bytes = 1000
    text = (await use(name, **arguments)).text
    assert len(text) <= 1000 and "Narrow" in text
    with pytest.raises(ToolError, match="No such file"):
        await use(name, **arguments, path="missing")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize(("name", "arguments"), LISTINGS)
async def test_a_name_that_is_not_utf8_is_listed(use, project, name, arguments):
    plant(project, {os.fsdecode(b"caf\xe9"): "hit"})
    assert (await use(name, **arguments)).text.startswith("caf\\xe9")


def test_grep_is_offered_only_with_ripgrep(monkeypatch, project):
    monkeypatch.setenv("PATH", str(project))
    assert "grep" not in ToolSet(Toolbox(), project).offered


def test_walk_agrees_with_git_on_random_rules(project):
    rules = [
        "a",
        "a/",
        "/b",
        "*.x",
        "a/*",
        "a/**",
        "**/b",
        "a/b",
        "b/*.x",
        "*",
        "*/",
        "a/**/f.x",
        "f.?",
        "\\",
    ]
    subprocess.run(["git", "init", "-q"], check=True)
    for seed in range(150):
        rng = random.Random(seed)
        files = [
            "/".join([*rng.choices("abc", k=rng.randint(0, 3)), rng.choice(["f.x", "g"])]) for _ in range(9)
        ]
        plant(project / str(seed), dict.fromkeys(files, ""))
        for folder in ("", "a/"):
            lines = [rng.choice(["", "!"]) + rule for rule in rng.choices(rules, k=rng.randint(0, 4))]
            plant(project / str(seed), {f"{folder}.gitignore": "\n".join(lines)})
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert set(walk(project)) == set(listed.split())

import os
import random

import pytest

from pi_core.agent.tool import ToolError
from pi_core.tools.edit_check import edit_miss
from pi_core.tools.matcher import Document, Substitution

BOM = b"\xef\xbb\xbf"
CASES = {
    "crlf": (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
    "mixed endings": (b"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nB\nB\nc\nd", b"a\nB\r\nB\r\nc\nd\r\n"),
    "crlf in the call": (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
    "no last ending": (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    "deleted line": (b"a\r\nb\r\nc\r\n", "b\n", "", b"a\r\nc\r\n"),
    "joined lines": (b"a\r\nb\r\n", "\nb", "b", b"ab\r\n"),
    "bom kept": (BOM + b"a\nb\n", "a", "x", BOM + b"x\nb\n"),
    "bom not added": (b"a\n", "\ufeffa", "\ufeffx", b"x\n"),
    "cp1252": (b"caf\xe9\nb\n", "b", "x", b"caf\xe9\nx\n"),
    "cp1252 quoted": (b"caf\xe9\nb\n", "caf\ufffd\nb", "caf\ufffd\nx", b"caf\xe9\nx\n"),
    "curly quotes": ("‘k’ f(“a”) – z\n".encode(), 'f("a")', "g()", "‘k’ g() – z\n".encode()),
    "quoted lines stay": ("“a”  \nb \nc \n".encode(), '"a"\nb', '"a"\nx', "“a”  \nx \nc \n".encode()),
    "blanks in the call": (b"a\nab\n", "a  ", "x", b"x\nab\n"),
    "decomposed accent": ("ﬁ cafe\u0301 ﬁ".encode(), "café", "tea", "ﬁ tea ﬁ".encode()),
    "long line": (("ﬁ e\u0301" * 900 + "“a” z").encode(), '"a"', "x", ("ﬁ e\u0301" * 900 + "x z").encode()),
    "spaces for tabs": (
        b"if a:\n\tb\n",
        "if a:\n    b",
        "if a:\n    if c:\n        b",
        b"if a:\n\tif c:\n\t\tb\n",
    ),
    "tabs for spaces": (b"a:\n  b\n", "\tb\n", "\tb\n\n\tc\n", b"a:\n  b\n\n  c\n"),
    "too shallow": (b"x\r\n  a:\r\n    b\r\n", "a:\n  b", "a:\n  c\nd", b"x\r\n  a:\r\n    c\r\n  d\r\n"),
    "too deep": (b"a:\n  b\n\n  c\n", "    b\n\n    c\n", "    b\n  d\n", b"a:\n  b\nd\n"),
    "exact beats loose": ('“a”\n"a"\n'.encode(), '"a"', "x", "“a”\nx\n".encode()),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), CASES.values(), ids=CASES)
async def test_only_the_match_changes(use, project, before, old, new, after):
    (project / "f").write_bytes(before)
    assert edit_miss(project / "f", old) is None
    await use("edit", path="f", oldText=old, newText=new)
    assert (project / "f").read_bytes() == after


REFUSALS = {
    "twice": (b"x\ny\nx\n", [("x", "z")], "lines 1, 3"),
    "twice, endings apart": (b"x\ny\r\nx\r\ny\n", [("x\ny", "z")], "lines 1, 3"),
    "overlapping itself": (b"aaa", [("aa", "b")], "lines 1, 1"),
    "indented by no one rule": (
        b"top\nif a:\n\treturn 1\n",
        [("if a:\nreturn 1", "")],
        r"(?s)line 3.*3\|\treturn 1",
    ),
    "one line at another depth": (b"  return\n", [("    return", "    pass")], r"1\|  return"),
    "indentation that is mended already": (b"  a\n  b\n", [("a\nb", "  a\n  b")], r"2\|  b"),
    "indented wrongly, and there twice": (b"\ta\n\t\ta\n", [("    a", "    b")], "not in the file"),
    "new text that would mix tabs and spaces": (b"\ta\n\tb\n", [("a\nb", "a\n  c")], r"2\|\tb"),
    "new text left of the margin": (b"a\nb\n", [("  a\n  b", "  a\nc")], r"2\|b"),
    "slip in a long line": (b"." * 9000 + b"total = price * 2;", [("total = price * 3", "")], r"price \* 2"),
    "nothing like it": (b"abc\n", [("0123456", "")], "Read the file again"),
    "half a ligature": ("ﬁx".encode(), [("ix", "")], "not in the file"),
    "empty": (b"a", [("", "b")], "empty"),
    "second fails": (b"a\nb\n", [("a", "x"), ("q", "y")], r"edits\[1\]"),
    "overlap": (b"abc", [("ab", "x"), ("bc", "y")], "overlap"),
    "no change": (b"a", [("a", "a")], "already"),
    "utf-16": ("a = 1".encode("utf-16"), [("a", "b")], "UTF-16"),
    "replacement character": (b"caf\xe9 1\n", [("caf\ufffd 1", "caf\ufffd 2")], "not UTF-8"),
    "utf-16 with no NUL": ("字慡".encode("utf-16"), [("aa", "b")], "UTF-16"),
    "gbk that is partly valid UTF-8": ("注释：学习\nb\n".encode("gbk"), [("b", "好")], "not UTF-8"),
    "second encoding": (b"caf\xe9\nb\n", [("b", "é")], "not UTF-8"),
}


@pytest.mark.parametrize(("before", "edits", "reason"), REFUSALS.values(), ids=REFUSALS)
async def test_a_refusal_explains_and_leaves_the_file(use, project, before, edits, reason):
    (project / "f").write_bytes(before)
    with pytest.raises(ToolError, match=reason):
        await use("edit", path="f", edits=[{"oldText": old, "newText": new} for old, new in edits])
    assert (project / "f").read_bytes() == before


async def test_edits_match_the_original_and_calls_follow_each_other(use, project):
    (project / "f").write_text("a\nb\n")
    await use("edit", path="f", edits=[{"oldText": "b", "newText": "a"}, {"oldText": "a", "newText": "b"}])
    await use("edit", path="f", oldText="b\na", newText="b\na\nc")
    assert (project / "f").read_text() == "b\na\nc\n"


async def test_the_preview_and_the_result_show_the_real_bytes(use, toolbox, project):
    (project / "f").write_text("“a”\n")
    edit, arguments = toolbox.tools["edit"], {"path": "f", "oldText": '"a"', "newText": "b"}
    patch = edit.access(edit.parse(arguments), project).preview()
    assert patch.endswith("-“a”\n+b\n")
    assert (await use("edit", **arguments)).details == {"path": "f", "patch": patch, "added": 1, "removed": 1}


@pytest.mark.parametrize("link", [os.symlink, os.link])
async def test_links_and_mode_survive(use, project, link):
    real = project / "real"
    real.write_text("long text")
    real.chmod(0o755)
    link(real, project / "link")
    await use("edit", path="link", oldText="long ", newText="")
    assert real.read_text() == "text" and real.samefile(project / "link")
    assert real.stat().st_mode & 0o777 == 0o755
    assert sorted(os.listdir(project)) == ["link", "real"]


async def test_a_miss_in_a_large_file_shows_the_place(use, project):
    (project / "f").write_text("".join(f"value_{n} = compute({n})\n" for n in range(100_000)))
    with pytest.raises(ToolError, match=r"77778\|value_77777 = compute\(77777\)"):
        await use("edit", path="f", oldText="value_77777 = compote(77777)", newText="")
    assert edit_miss(project / "f", "absent") is None


def test_the_guard_judges_the_file_as_it_is_now(project):
    assert edit_miss(project / "f", "new") is None
    (project / "f").write_text("old")
    assert "not in the file" in edit_miss(project / "f", "new")
    (project / "f").write_text("new")
    assert edit_miss(project / "f", "new") is None


def test_random_edits_of_retyped_text_keep_all_other_lines():
    pieces = {b"x": "x", b"\ty": "\ty", "“q”".encode(): '"q"', "ﬁ".encode(): "fi", b"\xe9": "\ufffd"}
    for seed in range(500):
        rng = random.Random(seed)
        real, typed, endings = [], [], []
        for row in range(rng.randint(1, 8)):
            parts = rng.choices(list(pieces), k=rng.randint(0, 3))
            endings.append(rng.choice([b"\n", b"\r\n"]))
            real.append(b"<%d>" % row + b"".join(parts) + rng.choice([b"", b" \t"]) + endings[-1])
            typed.append(f"<{row}>{''.join(map(pieces.get, parts))}\n")
        first, changed, last = sorted(rng.choices(range(len(real)), k=3))
        count, bom = rng.randint(0, 2), rng.choice([b"", BOM])
        old = "".join(typed[first : last + 1])
        new = old.replace(typed[changed], "new\n" * count)
        expected = [bom, *real[:changed], (b"new" + endings[changed]) * count, *real[changed + 1 :]]
        assert Document(bom + b"".join(real)).edited([Substitution(old, new)])[0] == b"".join(expected), seed


def test_random_exact_edits_agree_with_replace_and_with_the_guard(project):
    for seed in range(1000):
        rng = random.Random(seed)
        text, old, new = ("".join(rng.choices("ab \né", k=rng.randint(1, size))) for size in (14, 4, 5))
        ending = rng.choice(["\n", "\r\n"]) if "\n" in text else "\n"
        data = text.replace("\n", ending).encode()
        (project / "f").write_bytes(data)
        try:
            result = Document(data).edited([Substitution(old, new)])[0]
        except ToolError:
            result = None
        assert edit_miss(project / "f", old) is None or result is None, seed
        if old in text:
            expected = text.replace(old, new).replace("\n", ending).encode()
            assert result == (expected if text.find(old) == text.rfind(old) else None), seed
            everywhere = Document(data).edited([Substitution(old, new, everywhere=True)])
            assert everywhere == (expected, text.count(old), False), seed


async def test_every_miss_is_reported_at_once(use, project):
    (project / "f").write_text("alpha = 1\nbeta = 2\nbeta = 2\ngamma = 3\n")
    edits = [{"oldText": old, "newText": "x"} for old in ("alpha = 7", "gamma", "beta")]
    with pytest.raises(ToolError, match=r"(?s)Correct edits\[0\], edits\[2\],.*1\|alpha = 1.*lines 2, 3"):
        await use("edit", path="f", edits=edits)


async def test_replace_all_counts_its_places_and_matches_retyped_text(use, project):
    (project / "f").write_text("“a” b “a”\n" * 4000)
    result = await use("edit", file_path="f", old_string='"a"', new_string="c", replace_all=True)
    assert "in 8000 places" in result.text and (project / "f").read_text() == "c b c\n" * 4000


def test_a_miss_names_the_line_that_differs_though_the_text_begins_inside_a_line():
    document = Document(b"if a:\n        first()\n    else:\n        second()\n")
    with pytest.raises(ToolError, match="differs at line 3"):
        document.locate("    first()\nelse:\n    second()")


def test_repeated_text_is_quoted_with_the_line_before_each_place():
    document = Document(b"def a():\n    return 1\n\ndef b():\n    return 1\n")
    with pytest.raises(ToolError) as raised:
        document.locate("return 1")
    assert str(raised.value).endswith("\n1|def a():\n2|    return 1\n4|def b():\n5|    return 1")


def test_an_early_miss_quotes_the_start_of_the_text_that_the_cut_reply_held(project):
    (project / "f").write_text("one\n")
    assert edit_miss(project / "f", "absent").endswith("Your oldText was:\nabsent")
    long = edit_miss(project / "f", "absent\n" * 1000)
    assert long.endswith("absent\n…") and len(long) < 1000


async def test_the_model_is_told_that_its_text_was_reindented(use, project):
    (project / "f").write_text("\ta\n")
    assert "indented to match" in (await use("edit", path="f", oldText="    a", newText="    b")).text
    assert "indented" not in (await use("edit", path="f", oldText="\tb", newText="\tc")).text

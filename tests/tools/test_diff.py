import random
import subprocess

from pi_core.tools.diff import MAX_PATCH_CHARS, change_details, changes, unified_diff


def test_git_applies_random_diffs(project):
    rng, patch, expected = random.Random(1), "", {}
    for number in range(200):
        old = rng.choices(["a\n", "b\n", "c\r\n", "\n", "-- d\n", "e\x0c\n"], k=rng.randint(1, 40))
        new = [rng.choice(["", "x\n", line * 2]) if rng.random() < 0.1 else line for line in old]
        before, after = ("".join(lines) + rng.choice(["", "end"]) for lines in (old, new))
        (project / f"f{number}").write_bytes(before.encode())
        patch += unified_diff(before, after, f"f{number}")
        expected[f"f{number}"] = after.encode()
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn"], input=patch.encode(), check=True)
    assert {name: (project / name).read_bytes() for name in expected} == expected


def test_far_apart_changes_in_a_large_file_stay_small():
    old = [f"line {n}" for n in range(100_000)]
    new = ["top", *old[:30_000], *old[30_001:], "bottom"]
    assert changes(old, new) == [(0, 0, 0, 1), (30_000, 30_001, 30_001, 30_001), (100_000,) * 3 + (100_001,)]


def test_large_files_without_a_unique_line_still_give_a_true_diff():
    rng = random.Random(2)
    old, new = rng.choices("abc", k=20_000), rng.choices("abc", k=15_000)
    rebuilt = list(old)
    for start, end, new_start, new_end in reversed(changes(old, new)):
        rebuilt[start:end] = new[new_start:new_end]
    assert rebuilt == new


def test_a_huge_patch_is_cut_but_counted_whole():
    details = change_details(b"", b"some text\n" * 100_000, "f")
    assert details.added == 100_000 and len(details.patch) < MAX_PATCH_CHARS + 100

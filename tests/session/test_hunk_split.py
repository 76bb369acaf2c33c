import random

from pi_cli.render.patch import parse_patch
from pi_core.undo.change_set import compare_file, without_hunk


def test_reverting_each_part_of_each_hunk_gives_the_old_file():
    rng = random.Random(19)
    words = [b"a\n", b"b\r\n", b"\n", b"+c\n", b"-d\n", b"\\e\n", b"\xff\n", b"f\x0cg\n"]
    for _ in range(300):
        lines = rng.choices(words, k=rng.randrange(25))
        edited = [new for line in lines for new in rng.choices([[line], [], [line, b"new\n"]], [6, 1, 1])[0]]
        before, after = (b"".join(side) + rng.choice([b"", b"end"]) for side in (lines, edited))
        file = compare_file(b"a", None, None, before, after)
        parts = [part for hunk in file.hunks for part in hunk.split()]
        for part in reversed(parts):
            assert {line.sign for line in parse_patch(part.patch)[0].lines} <= {"+", "-"}
            after = without_hunk(before, after, part)
        assert after == before

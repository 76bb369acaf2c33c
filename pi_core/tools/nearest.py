"""The text that a failed edit probably meant."""

from collections.abc import Iterator

from pi_core.system.imports import importing
from pi_core.tools.limits import CUT

MAX_SHOWN_LINES = 30
MAX_LINE_CHARS = 300
MAX_PROBES = 4
MIN_SCORE = 50


def describe_nearest(text: str, old: str) -> str:
    """The most similar lines of `text`, numbered, and where they first differ from `old`."""
    with importing("rapidfuzz"):
        from rapidfuzz import fuzz

    lines, wanted = text.split("\n"), old.removesuffix("\n").split("\n")
    sample = "\n".join(line[:MAX_LINE_CHARS] for line in wanted[:MAX_SHOWN_LINES])

    def score(place: tuple[int, int]) -> float:
        found = "\n".join(_excerpt(lines, *place, min(len(wanted), MAX_SHOWN_LINES)))
        is_fragment = len(wanted) == 1 and len(found) > len(sample)
        return float(fuzz.partial_ratio(sample, found) if is_fragment else fuzz.ratio(sample, found))

    best = max(dict.fromkeys(_candidates(text, lines, wanted)), key=score, default=None)
    if best is None or score(best) < MIN_SCORE:
        return "Nothing in it is close. Read the file again."
    row, column = best
    differing = row + _first_difference(lines[row : row + len(wanted)], old)
    first = max(row - 1, differing - MAX_SHOWN_LINES // 2, 0)
    shown = _excerpt(lines, first, column, min(row + len(wanted) + 1 - first, MAX_SHOWN_LINES))
    listing = "\n".join(f"{number}|{line}" for number, line in enumerate(shown, first + 1))
    return (
        f"The nearest text differs at line {differing + 1}. "
        f"Copy it exactly, with its tabs and spaces, without the numbers:\n{listing}"
    )


def describe_places(text: str, places: list[tuple[int, int]]) -> str:
    """The line at each row and column, numbered, and the line before it, which helps to tell them apart."""
    lines = text.split("\n")
    columns = {row - 1: 0 for row, _ in places if row} | dict(places)
    return "\n".join(f"{row + 1}|{_excerpt(lines, row, columns[row], 1)[0]}" for row in sorted(columns))


def _first_difference(lines: list[str], old: str) -> int:
    """`old` may begin and end in the middle of a line."""
    wanted = old.split("\n")
    for index, (real, given) in enumerate(zip(lines, wanted, strict=False)):
        real, given = real.rstrip(), given.rstrip()
        is_last = index == len(wanted) - 1
        if not (
            real == given or (index == 0 and real.endswith(given)) or (is_last and real.startswith(given))
        ):
            return index
    return 0


def _candidates(text: str, lines: list[str], wanted: list[str]) -> Iterator[tuple[int, int]]:
    """Rows where `wanted` may begin, each with a column of interest, going by its longest lines."""
    with importing("rapidfuzz"):
        from rapidfuzz import fuzz, process

    for index in sorted(range(len(wanted)), key=lambda index: -len(wanted[index].strip()))[:MAX_PROBES]:
        probe = wanted[index][:MAX_LINE_CHARS]
        for _, _, row in process.extract(probe, lines, scorer=fuzz.ratio, limit=5, score_cutoff=MIN_SCORE):
            yield max(row - index, 0), 0
        probe = probe.strip()
        for half in (probe[: len(probe) // 2], probe[len(probe) // 2 :]):  # one slip leaves a half intact
            if half and (at := text.find(half)) >= 0:
                yield max(text.count("\n", 0, at) - index, 0), at - text.rfind("\n", 0, at) - 1


def _excerpt(lines: list[str], row: int, column: int, count: int) -> list[str]:
    def clip(line: str) -> str:
        if len(line) > MAX_LINE_CHARS:
            start = max(min(column - MAX_LINE_CHARS // 2, len(line) - MAX_LINE_CHARS), 0)
            end = start + MAX_LINE_CHARS
            line = (CUT if start > 0 else "") + line[start:end] + (CUT if end < len(line) else "")
        return line.encode(errors="surrogateescape").decode(errors="replace")

    return [clip(line) for line in lines[row : row + count]]

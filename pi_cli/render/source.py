"""What a selection of rows copies: the text as it was written."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from pi_cli.render.rows import Markup, Row


def source_of(rows: list[Row], start: int, end: int) -> str:
    """From an index into the first row to one into the last. A `start` of -1 takes in that row's mark.

    Marks come only with what they enclose, and only if the selection holds more than that:
    code or a command that is selected on its own is ready to be pasted.
    """
    runs = [list(run) for _, run in groupby(rows, lambda row: row.fence)]
    is_mixed = sum(any(row.text for row in run) for run in runs) > 1
    pieces = []
    for run in runs:
        text = _unwrapped(run, start if run is runs[0] else -1, end if run is runs[-1] else None, is_mixed)
        if is_mixed and (fence := run[0].fence):
            text = f"{fence}\n{text}\n{fence[: len(fence) - len(fence.lstrip(fence[0]))]}"
        pieces.append(text)
    return "\n".join(pieces)


def _unwrapped(rows: list[Row], start: int, end: int | None, is_mixed: bool) -> str:
    texts: list[str] = []
    found: list[Markup] = []
    size = 0
    for row in rows:
        texts += [row.glue if texts else "", row.text]
        at = size + len(texts[-2])
        if row.mark and (size or start < 0):
            found.append(Markup(at, at, row.mark))
        found += [Markup(at + each.start, at + each.end, each.source) for each in row.markup]
        size = at + len(row.text)
    start = max(start, 0)
    end = size if end is None else min(size, size - len(texts[-1]) + max(end, 0))
    shown = "".join(texts)
    whole = shown[start:end].strip()
    inside = (each for each in found if start <= each.start and each.end <= end)
    kept = (each for each in inside if is_mixed or each.end - each.start < len(whole) or not whole)
    return "".join(_restored(shown, start, end, kept))


def _restored(shown: str, start: int, end: int, spans: Iterable[Markup]) -> Iterator[str]:
    for span in sorted(spans, key=lambda span: (span.start, span.end > span.start, -span.end)):
        if span.start >= start:  # else it lies within the one before
            yield shown[start : span.start] + span.source
            start = span.end
    yield shown[start:end]

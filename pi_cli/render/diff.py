"""Unified diffs as rows: line numbers, two lines of context, tints and changed words."""

import re
from itertools import accumulate, groupby

from rich.segment import Segment

from pi_cli.render.patch import DiffLine, FileDiff, parse_patch
from pi_cli.render.plain import reveal
from pi_cli.render.rows import MARGIN, Line, Row, stress, wrap
from pi_cli.render.syntax import highlight
from pi_cli.render.theme import Theme
from pi_core.system.imports import importing

CONTEXT = 2
PAGE = 100  # lines that are highlighted and compared together
MAX_COMPARED = 400  # characters of a line; comparing is quadratic
Span = tuple[int, int]


def shown_diffs(patch: str) -> list[FileDiff]:
    """Each file of a patch, with less context, and with its control codes spelled out."""

    def shown(line: DiffLine) -> DiffLine:
        return DiffLine(line.sign, reveal(line.text.removesuffix("\r")), line.number, line.ending)

    return [FileDiff(reveal(file.path), list(map(shown, _trim(file.lines)))) for file in parse_patch(patch)]


def _trim(lines: list[DiffLine]) -> list[DiffLine]:
    """Without context that is far from any change."""
    near = {
        number + step
        for number, line in enumerate(lines)
        if line.sign in ("+", "-")
        for step in range(-CONTEXT, CONTEXT + 1)
    }
    kept: list[DiffLine] = []
    for is_kept, run in groupby(
        enumerate(lines), lambda item: item[1].sign == "note" or (item[0] in near and item[1].sign != "gap")
    ):
        kept += [line for _, line in run] if is_kept else [DiffLine("gap")] if kept else []
    return kept[:-1] if kept and kept[-1].sign == "gap" else kept


def changed_words(lines: list[DiffLine]) -> dict[int, list[Span]]:
    """By index: the spans in which a line differs from the one that it replaces or is replaced by."""
    spans: dict[int, list[Span]] = {}
    removed: list[int] = []
    for sign, run in groupby(range(len(lines)), lambda index: lines[index].sign):
        indexes = list(run)
        if sign == "+":
            for old, new in zip(removed, indexes, strict=False):
                spans[old], spans[new] = _compare(lines[old].text, lines[new].text)
        removed = indexes if sign == "-" else []
    return spans


def _compare(old: str, new: str) -> tuple[list[Span], list[Span]]:
    with importing("difflib"):
        from difflib import SequenceMatcher

    if max(len(old), len(new)) > MAX_COMPARED:
        return [], []
    before, after = (re.findall(r"\w+\s*|\s+|.\s*", text) for text in (old, new))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < 0.4:  # a new line, not a changed one
        return [], []
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (before, after))
    return (
        [(old_at[start], old_at[end]) for _, start, end, _, _ in changes],
        [(new_at[start], new_at[end]) for _, _, _, start, end in changes],
    )


def diff_rows(file: FileDiff, start: int, stop: int, width: int, theme: Theme) -> list[Row]:
    """The rows for `file.lines[start:stop]`."""
    lines = file.lines[start:stop]
    digits = len(str(max((line.number for line in file.lines[-PAGE:]), default=0))) + 2
    # Without a tint, the text's own colour has to tell added from removed.
    language = file.path if theme.added.bgcolor else ""
    if all(line.sign == "+" and line.number == number for number, line in enumerate(lines, 1)):
        code = highlight("\n".join(line.text for line in lines), language, theme)
    else:  # line by line: a hunk may begin inside a string, which would turn all its colours round
        code = [highlight(line.text, language, theme)[0] for line in lines]
    words = changed_words(lines)
    rows: list[Row] = []
    for index, line in enumerate(lines):
        if line.sign == "gap":
            rows.append(Row(gutter=[Segment("⋮".rjust(digits), theme.muted)]))
        elif line.sign == "note":
            rows += wrap([Segment(line.text, theme.muted)], width, MARGIN)
        else:
            tint, word, color = {
                "+": (theme.added, theme.added_word, theme.success),
                "-": (theme.removed, theme.removed_word, theme.error),
                " ": (None, theme.muted, theme.muted),
            }[line.sign]
            body = stress(code[index], words[index], word) if words.get(index) else code[index]
            gutter = [
                Segment(f"{line.number:>{digits}} ", theme.muted),
                Segment(f"{line.sign} ", tint + color if tint else color),
            ]
            hanging = [Segment(" " * (digits + 1)), Segment("  ", tint)]
            remark = f" {line.ending}" if line.ending else ""
            rows += wrap(body, width - len(remark) - 2 * bool(remark), gutter, hanging, tint)
            if remark:
                rows[-1].aside = [Segment(remark, theme.warning)]
    return rows


def count_marks(added: int, removed: int, theme: Theme) -> Line:
    return [Segment(f"+{added}", theme.success), Segment(" "), Segment(f"-{removed}", theme.error)]


def file_heading(file: FileDiff, width: int, theme: Theme) -> list[Row]:
    line = [Segment(file.path + " ", theme.tool), *count_marks(*file.counts, theme)]
    return wrap(line, width, MARGIN) if file.path else []


def diff_lines(patch: str, width: int, theme: Theme) -> list[Line]:
    """A whole patch, unfolded. Files are named if there are several."""
    files = shown_diffs(patch)
    rows: list[Row] = []
    for file in files:
        rows += file_heading(file, width, theme) if len(files) > 1 else []
        for start in range(0, len(file.lines), PAGE):
            rows += diff_rows(file, start, start + PAGE, width, theme)
    return [row.segments(width) for row in rows]

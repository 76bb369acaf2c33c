"""Tool calls as rows. Success folds, failure stays open, edits always show."""

import time
from itertools import groupby

from msgspec.structs import replace
from rich.segment import Segment

from pi_cli.render.calls import CallView, screen_lines
from pi_cli.render.diff import count_marks, diff_rows
from pi_cli.render.patch import DiffLine, FileDiff
from pi_cli.render.plain import clean, counted
from pi_cli.render.rows import MARGIN, Line, Row, clip, width_of, wrap
from pi_cli.render.syntax import highlight
from pi_cli.render.theme import Theme
from pi_core.agent.found import FoundDetails

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
MARKS = {"waiting": "·", "background": "◌", "done": "✓", "failed": "✗", "stopped": "■", "refused": "⊘"}
LIVE_LINES = 5
FAILURE_LINES = 8
USERS_LINES = 20  # they ran the command to see its output
HUNK_LINES = 20  # at most, of each hunk
FEWEST_HUNK_LINES = 7
DIFF_LINES = 84  # which the hunks share
TITLE_ROWS = 3
ROWS_PER_LINE = 3  # of folded output
UNFOLD_HINT = " · {unfold_output}"
_QUIET_KINDS = ("read", "list", "search", "edit")  # their success needs no proof


def spinner() -> str:
    return SPINNER[int(time.monotonic() * 8) % len(SPINNER)]


def title_rows(
    call: CallView, subject: str, width: int, theme: Theme, limit: int | None = TITLE_ROWS
) -> list[Row]:
    styles = {"running": theme.accent, "done": theme.success, "failed": theme.error, "waiting": theme.muted}
    color = theme.accent if call.state == "background" else styles.get(call.state, theme.warning)
    mark = Segment((MARKS.get(call.state) or spinner()) + " ", color)
    label = Segment(call.label + " ", theme.tool)
    aside: Line = ()
    if counts := call.counts:
        aside = count_marks(*counts, theme)
    elif status := " · ".join(filter(None, (_found(call), call.status))):
        aside = [Segment(status, theme.muted if call.state in ("running", "done") else color)]
    room = width - (width_of(aside) + 2 if aside else 0)
    # A command is copied without its prompt sign, ready to be pasted.
    gutter, lead = ([mark, label], []) if call.kind == "execute" else ([mark], [label])
    hanging = [Segment(" " * width_of(gutter))]
    first, *others = subject[: limit and width * (limit + 1)].split("\n")
    rows = wrap([*lead, Segment(first)], room, gutter, hanging)
    rows += [row for line in others for row in wrap([Segment(line)], room, hanging)]
    rows[0].aside = aside
    return _shorten(rows, limit or len(rows), room)


def _found(call: CallView) -> str:
    details = call.result.details_as(FoundDetails) if call.state == "done" else None
    return f"{details.found:,}{'+' if details.is_partial else ''} found" if details else ""


def _shorten(rows: list[Row], limit: int, width: int) -> list[Row]:
    if len(rows) > limit:
        last = rows[limit - 1]
        last.body = clip([*last.body, Segment(" …")], width - width_of(last.gutter))
    return rows[:limit]


def _bar(theme: Theme) -> Line:
    return [Segment("  │ ", theme.muted)]


def output_rows(call: CallView, lines: list[str], width: int, theme: Theme) -> list[Row]:
    style = None if call.state == "failed" or call.is_users else theme.muted
    return [row for line in lines for row in wrap([Segment(line, style)], width, _bar(theme))]


def folded_rows(call: CallView, width: int, theme: Theme, hint: str = UNFOLD_HINT) -> list[Row]:
    """What stands under the title while output is folded."""
    hint = theme.keys.fill(hint)
    if call.state == "done" and (diff := call.diff):
        return _folded_diff(diff, width, theme, hint)
    if call.content is not None and not call.is_over:
        return _preview(call, width, theme)
    size = _lines_kept(call)
    if not size or not call.output:
        return []
    # A command ends with its verdict; other tools begin with it.
    from_end = call.kind == "execute" or call.command is not None or not call.is_over
    lines = call.output.rsplit("\n", size)[-size:] if from_end else call.output.split("\n", size)[:size]
    limit = ROWS_PER_LINE if size > LIVE_LINES else 1
    rows = [
        row
        for line in screen_lines("\n".join(lines))
        for row in _shorten(output_rows(call, [line[: width * (limit + 1)]], width, theme), limit, width)
    ]
    hidden = call.output_lines - len(lines) if size > LIVE_LINES else 0
    note = [_fold_note(counted(hidden, "line") + hint, _bar(theme), theme)] if hidden > 0 else []
    return note + rows if from_end else rows + note


def _folded_diff(diff: FileDiff, width: int, theme: Theme, hint: str) -> list[Row]:
    """The start of each hunk, so that a long one does not hide the others."""
    hunks = [list(run) for is_gap, run in groupby(diff.lines, lambda line: line.sign == "gap") if not is_gap]
    share = max(FEWEST_HUNK_LINES, min(HUNK_LINES, DIFF_LINES // max(len(hunks), 1)))
    shown, left_out = hunks[: DIFF_LINES // share], hunks[DIFF_LINES // share :]
    most_rows = 2 * share  # when its lines wrap
    rows: list[Row] = []
    for hunk in shown:
        lines = [DiffLine("gap")] if rows else []
        lines += [replace(line, text=line.text[: width * most_rows]) for line in hunk[:share]]
        # The diff's last lines are not drawn. They give the numbers of every hunk one width.
        part = FileDiff(diff.path, lines + shown[-1][:share])
        rows += _shorten(diff_rows(part, 0, len(lines), width, theme), most_rows, width)
        if len(hunk) > share:
            rows.append(_fold_note(counted(len(hunk) - share, "line") + hint, MARGIN, theme))
    if left_out:
        rows.append(_fold_note(counted(len(left_out), "more hunk") + hint, MARGIN, theme))
    return rows


def _fold_note(text: str, gutter: Line, theme: Theme) -> Row:
    return Row(gutter=[*gutter, Segment(f"… {text}", theme.muted)])


def _lines_kept(call: CallView) -> int:
    if not call.is_over:
        return LIVE_LINES
    if call.state == "background":  # its output has gone on since the call returned
        return 0
    if call.is_users:
        return USERS_LINES
    if call.state == "failed":
        return FAILURE_LINES
    if call.state == "stopped":
        return LIVE_LINES if call.kind == "execute" else 0
    return 0 if call.state == "done" and call.kind in _QUIET_KINDS else 1


def _preview(call: CallView, width: int, theme: Theme) -> list[Row]:
    """The end of a file that is still being written."""
    tail = (call.content or "")[-LIVE_LINES * 1000 :].rstrip("\n").split("\n")[-LIVE_LINES:]
    lines = [highlight(clean(line[: width + 1]), call.path, theme)[0] for line in tail if any(tail)]
    return [Row(clip(line, width - 4), _bar(theme)) for line in lines]

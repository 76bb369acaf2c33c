"""A receipt in the transcript."""

from functools import partial

from rich.segment import Segment

from pi_cli.render.call_rows import UNFOLD_HINT
from pi_cli.render.diff import PAGE, count_marks
from pi_cli.render.entries import Part, TranscriptEntry
from pi_cli.render.plain import duration, one_line
from pi_cli.render.receipt import LISTED_FILES, findings, receipt_lines, total_of
from pi_cli.render.rows import MARGIN, Row, wrap
from pi_cli.render.theme import Theme
from pi_core.agent.receipt import FileTally, Receipt

INSET = (Segment("    "),)


class ReceiptEntry(TranscriptEntry):
    fold = "output"

    def __init__(self, receipt: Receipt, hint: str = UNFOLD_HINT) -> None:
        self._receipt, self._hint = receipt, hint
        self.text = "\n".join(receipt_lines(receipt))

    def _parts(self, unfolded: bool) -> list[Part]:
        files = self._receipt.files if len(self._receipt.files) > 1 else []
        shown = files if unfolded else files[:LISTED_FILES]
        pages = [
            Part(partial(_file_rows, shown[start : start + PAGE])) for start in range(0, len(shown), PAGE)
        ]
        return [
            Part(self._heading, self.text),
            *pages,
            Part(partial(self._findings, len(files) - len(shown))),
        ]

    def _heading(self, width: int, theme: Theme) -> list[Row]:
        words = [Segment("No file changed", theme.muted)]
        if self._receipt.files:
            words = [Segment("Changed ", theme.muted), *_tally(total_of(self._receipt), theme)]
        took = Segment(f" · {duration(max(self._receipt.seconds, 1))}", theme.muted)
        return wrap([*words, took], width, MARGIN, INSET)

    def _findings(self, folded: int, width: int, theme: Theme) -> list[Row]:
        more = theme.keys.fill(f"… {folded:,} more{self._hint}")
        rows = wrap([Segment(more, theme.muted)], width, INSET) if folded else []
        for finding in findings(self._receipt):
            style = getattr(theme, finding.role)
            words = Segment(finding.text, theme.muted if finding.role == "success" else style)
            rows += wrap([words], width, [Segment(f"  {finding.mark} ", style)], INSET)
        return rows


def _tally(file: FileTally, theme: Theme) -> list[Segment]:
    marks = count_marks(file.added, file.removed, theme) if file.added or file.removed else []
    return [Segment(one_line(file.path) + " " * bool(marks), theme.muted), *marks]


def _file_rows(files: list[FileTally], width: int, theme: Theme) -> list[Row]:
    return [row for file in files for row in wrap(_tally(file, theme), width, INSET, INSET)]

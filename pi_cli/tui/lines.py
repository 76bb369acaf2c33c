"""Lines of the dock. They are made of segments, so no text ever meets a markup parser."""

from pathlib import Path

from rich.segment import Segment
from rich.style import Style

from pi_cli.render.rows import Line, clip, width_of, wrap
from pi_cli.render.theme import Theme

MARK, INDENT = "› ", "  "
RULE_ENDS = 4  # the cells that a rule needs beside its title


def spread(left: Line, right: Line, width: int, fill: str = " ", style: Style | None = None) -> Line:
    """`left` and `right` at the two ends of a row. `left` gives way."""
    kept = clip(left, max(1, width - width_of(right)))
    return [*kept, Segment(fill * (width - width_of(kept) - width_of(right)), style), *right]


def rule(theme: Theme, width: int, title: str = "", style: Style | None = None, aside: str = "") -> Line:
    ends = Segment("──", theme.muted)
    left = [ends, Segment(f" {title} ", style)] if title else []
    right = [Segment(f" {aside} ", theme.accent), ends] if aside else []
    return spread(left, right, width, "─", theme.muted)


def wrapped(text: str, width: int, style: Style | None = None) -> list[Line]:
    """Indented rows that hold every character of `text`."""
    lines = (wrap([Segment(line, style)], width, [Segment(INDENT)]) for line in text.split("\n"))
    return [row.segments(width) for rows in lines for row in rows]


def short_path(path: Path) -> str:
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else str(path)

"""Finds what failed in the part of a long output that is left out. TAP and Go report it only in passing."""

import re
from collections.abc import Iterator

from pi_core.tools.limits import CUT, first_lines

LINES_AFTER = 7  # as a rule enough for what was expected, what came, and where
LINE_CHARACTERS = 200
_FAILURE = r"""(?x)
    \s* (?: not\ ok\b (?!.*\#\ (?:TODO|SKIP)) | (?:---\ )?FAIL(?:ED|URE)?\b | [✕✖✗✘●]\ | panic:
          | Traceback\ \( | \[?ERROR\b | (?:fatal\ )?error(?:\[\w+\])?: | [\w.]*(?:Error|Exception): )
  | \S+:\ (?:fatal\ )?error\b | \S+\ -\ error\ TS | thread\ .*\ panicked\ at
  | .*\ (?:FAILED|\.\.\.\ FAIL)\b
"""


def failure_lines(lines: list[str], budget: int) -> list[str]:
    """The first failures that fit, each with the lines after it. `CUT` stands between those apart."""
    return first_lines([_shortened(line) for line in _excerpts(lines)], budget)


def _excerpts(lines: list[str]) -> Iterator[str]:
    pattern, end = re.compile(_FAILURE), 0
    for index, line in enumerate(lines):
        if pattern.match(line[:LINE_CHARACTERS]):
            if 0 < end < index:
                yield f"[{CUT}]"
            end = index + 1 + LINES_AFTER
        if index < end:
            yield line


def _shortened(line: str) -> str:
    return line[:LINE_CHARACTERS] + CUT if len(line) > LINE_CHARACTERS else line

"""Text that was written for a terminal, without what it tells the terminal to do."""

import re

# An escape sequence, even one that is cut short, or a control character other than tab, LF and CR.
_CONTROL_CODE = (
    r"\x1b\[[0-?]*[ -/]*[@-~]?|\x1b[\]P_^X][^\x07\x1b\n]*|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def strip_control_codes(text: str) -> str:
    return re.sub(_CONTROL_CODE, "", text)


def last_redraw(line: str) -> str:
    """The last state of a line that redraws itself, as a progress bar does."""
    return line.rstrip("\r").rpartition("\r")[2]

"""How much one result may hold, and how long a search may take."""

from pi_core.agent.tool import ToolContext, ToolResult

MAX_LINES = 2000
NOTE_BYTES = 400
SEARCH_SECONDS = 60
TOO_SLOW = "The search took too long and is incomplete. Narrow the path."
CUT = "…"  # stands wherever a line is cut, so that the piece of a secret beside it can be masked


def byte_budget(context: ToolContext) -> int:
    """What is left for content once a note on how to get the rest has its room."""
    return max(context.max_bytes - NOTE_BYTES, context.max_bytes // 2)


def first_lines(lines: list[str], budget: int) -> list[str]:
    """As many whole lines from the start as fit."""
    for count, line in enumerate(lines):
        budget -= len(line.encode()) + 1
        if budget < 0 or count == MAX_LINES:
            return lines[:count]
    return lines


def listed(lines: list[str], notes: list[str], context: ToolContext) -> ToolResult:
    """A result of the lines that fit, and then the notes."""
    shown = first_lines(lines, byte_budget(context))
    if len(shown) < len(lines):
        notes = [f"Only the first {len(shown)} lines fit. Narrow the search to get the rest.", *notes]
    return ToolResult.of("\n".join([*shown, *(f"[{note}]" for note in notes if note)]))

"""How much one result may hold, and how long a search may take."""

from pi_core.agent.found import FoundDetails
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import MAX_OUTPUT_BYTES, ToolContext
from pi_core.ai.messages import Text
from pi_core.ai.tokens import BYTES_PER_TOKEN

MAX_LINES = 2000
COMMAND_BYTES = 16 * 1024  # few results are longer, but those few are most of all that commands cost
NOTE_BYTES = 400
OVERRUN_BYTES = 1024  # a tool that keeps to its limit may still add a note about what it left out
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


def listed(
    lines: list[str], notes: list[str], context: ToolContext, details: FoundDetails | None = None
) -> ToolResult:
    """A result of the lines that fit, and then the notes."""
    shown = first_lines(lines, byte_budget(context) - len("".join(notes).encode()))
    if len(shown) < len(lines):
        notes = [f"Only the first {len(shown)} lines fit. Narrow the search to get the rest.", *notes]
    return ToolResult.of("\n".join([*shown, *(f"[{note}]" for note in notes if note)]), details)


def result_bytes(window: int) -> int:
    """A fifth of the window, so that a result fits with its call in the quarter that a compaction keeps."""
    return min(MAX_OUTPUT_BYTES, window // 5 * BYTES_PER_TOKEN)


def fit_result(result: ToolResult, max_bytes: int) -> ToolResult:
    """Cut the text of a tool that does not limit itself, such as an extension's or an MCP server's."""
    if len(text := result.text.encode(errors="replace")) > max_bytes + OVERRUN_BYTES:
        note = f"[Cut at {max_bytes:,} of {len(text):,} bytes. Ask for less at a time to see the rest.]"
        images = [block for block in result.content if not isinstance(block, Text)]
        result.content = [Text(text[:max_bytes].decode(errors="ignore")), Text(note), *images]
    return result

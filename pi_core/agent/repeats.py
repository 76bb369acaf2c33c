"""Noticing a model that repeats a failing call while nothing changes."""

import re
from typing import Literal

import msgspec

from pi_core.agent.result import CommandDetails, ToolResult
from pi_core.ai.messages import Content, Image, Text, ToolCall, text_of

NUDGE_AT = 3
STOP_AT = 5
TIMED_LINES = 40
NUDGE = (
    "This same call keeps failing in the same way, and nothing has changed in between. "
    "Do something different, or tell the user what blocks you. Repeating it will end the run."
)
_DURATION = r"(?<![\d.])[\d.]+ ?(?:ms|s|seconds)\b"


def fingerprint(call: ToolCall, content: list[Content]) -> int:
    """The same for the same call with the same result, apart from timings, which differ from run to run."""
    said = [block.data if isinstance(block, Image) else _without_timings(block.text) for block in content]
    return hash((call.name, msgspec.json.encode(call.arguments, order="sorted"), *said))


def _without_timings(text: str) -> str:
    """Searching all of a long result would slow every turn, and timings come at the end."""
    lines = text.rsplit("\n", TIMED_LINES)
    start = lines.pop(0) if len(lines) > TIMED_LINES else ""
    return start + re.sub(_DURATION, "", "\n".join(lines))


class Repeats:
    def __init__(self) -> None:
        self._failures: set[int] = set()
        self._counts: dict[int, int] = {}  # since something may last have changed

    def record(self, call: ToolCall, result: ToolResult, read_only: bool) -> Literal["fine", "nudge", "stop"]:
        if result.is_error and result.halt.stopped:
            return "fine"
        if not result.is_error:
            if not read_only:
                self._counts.clear()
            return "fine"
        command = result.details_as(CommandDetails)
        # Later blocks are notes that may name a fresh file.
        output = Text(re.sub(_DURATION, "", text_of(result.content[:1])))
        failure = hash((fingerprint(call, [output]), command and command.exit_code))
        if failure not in self._failures and not read_only:  # a new command may change things, and then fail
            self._counts.clear()
        self._failures.add(failure)
        count = self._counts[failure] = self._counts.get(failure, 0) + 1
        return "stop" if count >= STOP_AT else "nudge" if count >= NUDGE_AT else "fine"

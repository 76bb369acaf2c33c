"""Matches stream rules against one reply as it streams."""

import os
from pathlib import Path

import msgspec

from pi_core.agent.description import CallDescription, Describe
from pi_core.ai.arguments import settled_arguments
from pi_core.ai.events import BlockDelta, BlockEnd, BlockEvent
from pi_core.ai.messages import Text, Thinking, ToolCall
from pi_core.tools.paths import resolve
from pi_core.turn_hooks.stream_rules.rules import BlockPlace, StreamRule

OVERLAP = 512  # characters looked at again; a longer match is found when its block ends
SEARCH_SECONDS = 0.25  # a search holds up the screen, and some patterns would never finish one


class RuleWatch:
    def __init__(self, rules: list[StreamRule], cwd: Path) -> None:
        self.matched: list[StreamRule] = []
        self.interrupting = False
        self.warnings: list[str] = []
        self._waiting = rules
        self._cwd = cwd
        self._raw_arguments: dict[int, str] = {}
        self._scanned: dict[tuple[int, str], int] = {}  # by content index and rule

    def see(self, event: BlockEvent, describe: Describe) -> None:
        if not self._waiting:
            return
        index, final = event.content_index, isinstance(event, BlockEnd)
        match block := event.partial.content[index]:
            case Text():
                place, text = BlockPlace("text"), block.text
            case Thinking():
                place, text = BlockPlace("thinking"), block.thinking
            case ToolCall():
                described = describe(block.name, block.arguments)
                place = BlockPlace("tool", block.name, described.kind, self._file_of(block, final, describe))
                text = self._call_text(block, event, described)
        for rule in [rule for rule in self._waiting if rule.watches(place, str(self._cwd))]:
            start = 0 if final else max(self._scanned.get((index, rule.name), 0) - OVERLAP, 0)
            self._scanned[index, rule.name] = len(text)
            if self._matches(rule, text, start, final):
                self._waiting = [other for other in self._waiting if other is not rule]
                self.matched.append(rule)
                self.interrupting |= rule.interrupts(place.source)

    def _matches(self, rule: StreamRule, text: str, start: int, final: bool) -> bool:
        """A match that touches the end of unfinished text may rest on a `$` or `\\b` that is not real."""
        try:
            found = [pattern.search(text, start, timeout=SEARCH_SECONDS) for pattern in rule.patterns]
        except TimeoutError:
            self._waiting = [other for other in self._waiting if other is not rule]
            self.warnings.append(
                f"The rule {rule.path} took too long to match, so it did not check all of a reply. "
                "Take nested repeats, or a leading .*, out of its condition."
            )
            return False
        return any(match and (final or match.end() < len(text)) for match in found)

    def _call_text(self, call: ToolCall, event: BlockEvent, described: CallDescription) -> str:
        """What the call adds to its file, if its tool says; else the arguments as JSON."""
        if described.added_text is not None:
            return described.added_text
        index = event.content_index
        if isinstance(event, BlockDelta):
            self._raw_arguments[index] = self._raw_arguments.get(index, "") + event.delta
        elif isinstance(event, BlockEnd):
            return msgspec.json.encode(call.arguments).decode()
        return self._raw_arguments.get(index, "")

    def _file_of(self, call: ToolCall, final: bool, describe: Describe) -> str | None:
        """Half a path could match a glob that the whole does not."""
        path = describe(call.name, call.arguments if final else settled_arguments(call.arguments)).path
        return None if path is None or "\0" in path else os.path.normpath(resolve(path, self._cwd))

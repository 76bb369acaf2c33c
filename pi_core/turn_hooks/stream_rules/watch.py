"""Matches stream rules against one reply as it streams."""

import os
from pathlib import Path

import msgspec

from pi_core.agent.messages import CustomMessage
from pi_core.ai.events import BlockDelta, BlockEnd, BlockEvent
from pi_core.ai.messages import Text, Thinking, ToolCall
from pi_core.config.settings import RuleSettings
from pi_core.log.context import ModelContext
from pi_core.turn_hooks.edit_guard import edits_of, settled_path
from pi_core.turn_hooks.stream_rules.rules import Source, StreamRule

INJECTION = "ttsr-injection"
OVERLAP = 512  # characters looked at again; a longer match is found when its block ends
SEARCH_SECONDS = 0.25  # a search holds up the screen, and some patterns would never finish one


def armed_rules(rules: list[StreamRule], view: ModelContext, settings: RuleSettings) -> list[StreamRule]:
    """A rule rests while the model can still read it, so a compaction arms it again."""
    if not rules:
        return []
    resting = {
        str(name)
        for turn, message in view.injections
        if message.custom_type == INJECTION
        and isinstance(message.details, dict)
        and (settings.repeat_mode == "once" or view.turns - turn < settings.repeat_gap)
        and isinstance(names := message.details.get("rules"), list)
        for name in names
    }
    return [rule for rule in rules if rule.name not in resting]


def injection(rules: list[StreamRule], *, interrupted: bool) -> CustomMessage:
    if interrupted:
        tag = "system-interrupt"
        lead = "Your last reply was stopped, and none of its calls ran. Redo it within this rule:"
    else:
        tag = "system-reminder"
        lead = "Your last reply touched on this rule. Make sure that your work follows it:"
    blocks = [
        f'<{tag} rule="{rule.name}" path="{rule.path}">\n{lead}\n\n{rule.body}\n</{tag}>' for rule in rules
    ]
    return CustomMessage(INJECTION, "\n\n".join(blocks), False, {"rules": [rule.name for rule in rules]})


class RuleWatch:
    def __init__(self, rules: list[StreamRule], cwd: Path) -> None:
        self.matched: list[StreamRule] = []
        self.interrupting = False
        self.warnings: list[str] = []
        self._waiting = rules
        self._cwd = cwd
        self._raw_arguments: dict[int, str] = {}
        self._scanned: dict[tuple[int, str], int] = {}  # by content index and rule

    def see(self, event: BlockEvent) -> None:
        if not self._waiting:
            return
        index, final = event.content_index, isinstance(event, BlockEnd)
        source: Source
        tool, paths = None, []
        match block := event.partial.content[index]:
            case Text():
                source, text = "text", block.text
            case Thinking():
                source, text = "thinking", block.thinking
            case ToolCall():
                source, text, tool = "tool", self._added_text(block, event), block.name
                paths = self._spellings(settled_path(block, final))
        for rule in [rule for rule in self._waiting if rule.watches(source, tool, paths)]:
            start = 0 if final else max(self._scanned.get((index, rule.name), 0) - OVERLAP, 0)
            self._scanned[index, rule.name] = len(text)
            if self._matches(rule, text, start, final):
                self._waiting = [other for other in self._waiting if other is not rule]
                self.matched.append(rule)
                self.interrupting |= rule.interrupts(source)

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

    def _added_text(self, call: ToolCall, event: BlockEvent) -> str:
        """What a write or an edit adds to its file; for other tools, the arguments as JSON."""
        if call.name == "write":
            return str(call.arguments.get("content", ""))
        if call.name == "edit":
            return "\n".join(str(edit["newText"]) for edit in edits_of(call) if "newText" in edit)
        index = event.content_index
        if isinstance(event, BlockDelta):
            self._raw_arguments[index] = self._raw_arguments.get(index, "") + event.delta
        elif isinstance(event, BlockEnd):
            return msgspec.json.encode(call.arguments).decode()
        return self._raw_arguments.get(index, "")

    def _spellings(self, path: str | None) -> list[str]:
        if path is None:
            return []
        absolute = os.path.normpath(self._cwd / path)
        return [absolute, os.path.relpath(absolute, self._cwd), os.path.basename(absolute)]

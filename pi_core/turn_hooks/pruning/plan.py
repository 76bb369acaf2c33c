"""Which calls a pruning takes, and the lines that stand for them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pi_core.agent.description import CallDescription, Describe
from pi_core.agent.result import HaltDetails
from pi_core.ai.messages import AssistantMessage, Block, Text, read_as
from pi_core.config.skills import Skill
from pi_core.log.backlog import RECENT_TURNS
from pi_core.log.conversation import Conversation, PlannedEdit
from pi_core.log.entries import Replacement
from pi_core.log.turns import LoggedCall, LoggedTurn, logged_turns
from pi_core.system.paths import within_any

SUBJECT_CHARS = 60
_INSTRUCTIONS = r"(?i)\b(skill|agents|claude)(\.\w+)?\.md\b"
_PRINTED_MARKDOWN = r"""\b(?:cat|head|sed)\b[^|;&<>\n]*?([^\s"'|;&<>]+\.md)\b"""


class InstructionReads:
    """Tells the calls by which the model loaded a skill or instructions. It must go on following those."""

    def __init__(self, skills: Iterable[Skill], cwd: Path) -> None:
        self._places = [place for skill in skills for place in skill.places]
        self._cwd = cwd

    def __contains__(self, call: CallDescription) -> bool:
        if call.kind == "execute":
            printed = re.findall(_PRINTED_MARKDOWN, call.subject[:500])
            return any(map(self._is_instructions, printed))
        return call.kind == "read" and self._is_instructions(call.path or "")

    def _is_instructions(self, name: str) -> bool:
        if not name.lower().endswith(".md") or "\0" in name:
            return False
        path = self._cwd / os.path.expanduser(name.removeprefix("@"))
        return bool(re.match(_INSTRUCTIONS, path.name)) or within_any(os.path.realpath(path), self._places)


class PruningPlan:
    """Turns that were edited before are left alone, so what the user has restored stays."""

    def __init__(self, conversation: Conversation, describe: Describe, spared: InstructionReads) -> None:
        view, branch = conversation.view, conversation.log.indexed_branch()
        shown = zip(view.entry_ids, view.context.messages, strict=True)
        replies = [entry_id for entry_id, message in shown if isinstance(message, AssistantMessage)]
        old = {entry_id for entry_id in replies[:-RECENT_TURNS] if entry_id not in view.edits}
        self._describe, self._spared = describe, spared
        self.edits = [
            edit
            for turn in logged_turns(branch.kept(), branch.summarised_calls())
            if turn.id in old and turn.reply.stop_reason != "aborted"
            for edit in self._prune(turn)
        ]

    def _prune(self, turn: LoggedTurn) -> Iterator[PlannedEdit]:
        kept: list[Block] = [b for b in turn.reply.content if isinstance(b, Text) and b.text.strip()]
        lines = []
        for each in turn.calls:
            described = self._describe(each.call.name, each.call.arguments)
            if (
                each.result
                and not each.result.is_error
                and (described.asks_user or described in self._spared)
            ):
                kept.append(each.call)
                continue
            lines.append(_line(each, described))
            if each.result_id:
                yield PlannedEdit(each.result_id, None)
        if lines:
            yield PlannedEdit(turn.id, Replacement(list(kept)) if kept else None, "\n".join(lines))


def _line(logged: LoggedCall, described: CallDescription) -> str:
    subject = " ".join(described.subject[: SUBJECT_CHARS * 4].split())
    if len(subject) > SUBJECT_CHARS:  # a path is known by its end, and a command or pattern by its start
        is_path = described.path and described.kind != "search"
        subject = f"…{subject[-SUBJECT_CHARS:]}" if is_path else f"{subject[:SUBJECT_CHARS]}…"
    line = f"{logged.number} {logged.call.name} {subject}".rstrip().replace("</pruned", "<\\/pruned")
    if logged.result is None:
        return f"{line} (no result)"
    if not logged.result.is_error:
        return line
    halt = read_as(logged.result.details, HaltDetails) or HaltDetails()
    return f"{line} ({'refused' if halt.refused else 'not run' if halt.skipped else 'failed'})"

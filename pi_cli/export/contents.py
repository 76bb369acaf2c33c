"""What both formats hold: the facts at the top, the outline, and all of a call's text."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence

from pi_cli.render.calls import CallView, screen_lines
from pi_cli.render.entries import Aside, Prose, TranscriptEntry, UserPrompt
from pi_cli.render.plain import counted, one_line, reveal
from pi_cli.render.timeline import Timeline
from pi_core.agent.description import Describe
from pi_core.agent.messages import AgentMessage, ShellMessage
from pi_core.ai.messages import AssistantMessage, Text, UserMessage
from pi_core.config.skills import as_typed
from pi_core.log.entries import MessageEntry
from pi_core.log.totals import Totals

LONGEST_HEADING = 80


def exported_entries(messages: Iterable[AgentMessage], describe: Describe) -> list[TranscriptEntry]:
    """The chat hides a reply that was asked for again. Here its words stay, set aside."""
    return [
        Aside("A reply that was discarded", entry.text) if entry.hidden else entry
        for entry in Timeline(describe, messages).entries
        if not entry.hidden or isinstance(entry, Prose)
    ]


def facts(messages: Sequence[AgentMessage]) -> str:
    """The date, the models, and what these messages used."""
    totals = Totals()
    for message in messages:
        totals.add(MessageEntry(message, id="", parent_id=None, timestamp=""))
    began = next((m.timestamp for m in messages if isinstance(m, UserMessage | ShellMessage)), 0)
    models = (f"{m.provider}/{m.model}" for m in messages if isinstance(m, AssistantMessage) and m.model)
    parts = [
        _date(began),
        ", ".join(dict.fromkeys(models)),
        counted(totals.tokens, "token") if totals.tokens else "",
        f"${totals.cost:.4f}{'' if totals.cost_known else ' or more'}" if totals.cost else "",
    ]
    return one_line(" · ".join(filter(None, parts)))


def _date(milliseconds: int) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(milliseconds / 1000)) if milliseconds else ""
    except (OverflowError, OSError, ValueError):  # a damaged file
        return ""


def outline(entries: Iterable[TranscriptEntry]) -> dict[TranscriptEntry, str]:
    """The start of each prompt. A single prompt needs no outline."""
    starts: dict[TranscriptEntry, str] = {}
    for entry in entries:
        if isinstance(entry, UserPrompt):
            text = one_line(as_typed(entry.text)[: LONGEST_HEADING * 10])
            starts[entry] = text if len(text) <= LONGEST_HEADING else text[:LONGEST_HEADING] + "…"
    return starts if len(starts) > 1 else {}


def unshown_arguments(call: CallView) -> str:
    """The arguments as JSON, if they hold text that neither the title nor a whole diff shows."""
    if call.state == "done" and call.diff and call.diff.counts == call.counts:
        return ""
    title = call.description
    if all(text in title.subject or text == title.path for text in _strings(call.args)):
        return ""
    return reveal(json.dumps(call.args, ensure_ascii=False, indent=2))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def whole_output(call: CallView) -> str:
    """With the notes for the model, which say for example where cut output is kept."""
    blocks = (block.text if isinstance(block, Text) else "[image]" for block in call.result.content)
    return "\n".join(screen_lines("\n".join(blocks).rstrip()))

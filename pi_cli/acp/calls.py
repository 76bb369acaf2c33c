"""Tool calls, as an editor shows them."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from acp import schema

from pi_cli.acp.content import image_block, text_block
from pi_cli.render.patch import parse_patch
from pi_cli.render.plain import clean, fenced, one_line, reveal
from pi_core.agent.description import CallDescription, CallKind
from pi_core.agent.result import ChangeDetails, ToolResult
from pi_core.ai.messages import Image, Json
from pi_core.ai.unicode import scrub
from pi_core.safety.approval import Approval

MAX_TITLE_CHARS = 200
_KINDS: dict[CallKind, Literal["read", "edit", "search", "execute", "fetch", "think", "other"]] = {
    "read": "read",
    "list": "read",
    "search": "search",
    "edit": "edit",
    "execute": "execute",
    "fetch": "fetch",
    "think": "think",
}


class ShownCalls:
    """The calls of one thread. An editor needs each id only once, though some servers repeat theirs."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._uses: Counter[str] = Counter()
        self._running: dict[str, schema.ToolCallStart] = {}  # by the model's id

    def start(self, call_id: str, name: str, args: Json, described: CallDescription) -> schema.ToolCallStart:
        path, is_command = described.path, described.kind == "execute"
        title = described.subject if is_command else f"{described.label} {described.subject}"
        call = self._running[call_id] = schema.ToolCallStart(
            tool_call_id=self._unique(call_id),
            title=one_line(title[:MAX_TITLE_CHARS]) or name,
            name=name,
            kind=_KINDS.get(described.kind, "other"),
            status="in_progress",
            locations=None if path is None else [schema.ToolCallLocation(path=scrub(str(self._cwd / path)))],
            raw_input=args,
        )
        return call

    def progress(self, call_id: str, so_far: ToolResult) -> Iterator[schema.ToolCallProgress]:
        if call := self._running.get(call_id):
            yield schema.ToolCallProgress(tool_call_id=call.tool_call_id, content=output(so_far.text))

    def finish(self, call_id: str, result: ToolResult) -> Iterator[schema.ToolCallProgress]:
        if not (call := self._running.pop(call_id, None)):
            return
        change = result.details_as(ChangeDetails)
        if change and change.patch and change.path:
            content = _diffs(change.patch, self._cwd / change.path)
        else:
            images = (image_block(block) for block in result.content if isinstance(block, Image))
            content = [*output(result.text), *(schema.ContentToolCallContent(content=i) for i in images)]
        yield schema.ToolCallProgress(
            tool_call_id=call.tool_call_id,
            title=call.title,  # a question may have taken its place
            status="failed" if result.is_error else "completed",
            content=content,
        )

    def abandon(self) -> Iterator[schema.ToolCallProgress]:
        """End the calls of a saved session that have no result, as after a crash."""
        for call_id in list(self._running):
            yield from self.finish(call_id, ToolResult.of("This call has no saved result.", is_error=True))

    def asking(self, approval: Approval) -> schema.ToolCallStart | None:
        """The running call that asks. `None` if it is a sub-agent's, or a job's whose call has ended."""
        call = self._running.get(approval.call_id)
        return call if call and call.name == approval.tool else None

    def stand_in(self, approval: Approval) -> schema.ToolCallStart:
        """A call to put the question on, where the editor has none."""
        return schema.ToolCallStart(
            tool_call_id=self._unique(approval.call_id),
            title=one_line(approval.title),
            name=approval.tool,
            kind="edit" if approval.path else "other",
            status="pending",
        )

    def _unique(self, call_id: str) -> str:
        self._uses[call_id] += 1
        return call_id if call_id and self._uses[call_id] == 1 else f"{call_id}#{self._uses[call_id]}"


def question(approval: Approval, tool_call_id: str) -> schema.ToolCallUpdate:
    shown = "\n".join(filter(None, (approval.command, approval.note)))
    changes = _diffs(approval.diff, approval.path) if approval.diff and approval.path else []
    return schema.ToolCallUpdate(
        tool_call_id=tool_call_id, title=one_line(approval.title), content=changes + output(reveal(shown))
    )


def output(text: str) -> list[Any]:
    """Editors render text as Markdown, so output goes in a fence that it cannot close."""
    return [schema.ContentToolCallContent(content=text_block(fenced(clean(text))))] if text else []


def _diffs(patch: str, path: Path) -> list[Any]:
    """One old and new text for each hunk of a unified diff."""
    contents = []
    lines = [line for file in parse_patch(patch) for line in file.lines if line.sign != "note"]
    for hunk in (list(run) for is_gap, run in groupby(lines, lambda line: line.sign == "gap") if not is_gap):
        old = "".join(f"{line.text}\n" for line in hunk if line.sign != "+")
        new = "".join(f"{line.text}\n" for line in hunk if line.sign != "-")
        contents.append(
            schema.FileEditToolCallContent(path=scrub(str(path)), old_text=old or None, new_text=new)
        )
    return contents

"""The `edit` tool."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pi_core.agent.access import Writes
from pi_core.agent.description import CallDescription, path_argument, shown_path
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, EarlyCheck, Tool, ToolContext, ToolError
from pi_core.ai.arguments import parse_partial, settled_arguments
from pi_core.ai.messages import Json
from pi_core.tools.diff import change_details
from pi_core.tools.disk import load, save
from pi_core.tools.edit_check import edit_miss
from pi_core.tools.limits import byte_budget, first_lines
from pi_core.tools.matcher import Document
from pi_core.tools.paths import explained, resolve
from pi_core.tools.seen import EVERYTHING, ReadTracker, version_of


class TextEdit(Arguments):
    old_text: str
    new_text: str


class EditArgs(Arguments):
    path: str
    edits: Annotated[list[TextEdit], Meta(min_length=1)]


class Edit(Tool[EditArgs]):
    name = "edit"
    description = (
        "Replace text in a file. Each oldText must occur exactly once in the file as it is before the call, "
        "and must not overlap another; keep it short. All edits apply, or none."
    )
    args_type = EditArgs
    cancellable = False

    def __init__(self, seen: ReadTracker) -> None:
        self._seen = seen

    def parse(self, arguments: Json) -> EditArgs:
        rest = {name: value for name, value in arguments.items() if value is not None}
        if "oldText" in rest and not rest.get("edits"):
            rest["edits"] = [{name: rest.pop(name) for name in ("oldText", "newText") if name in rest}]
        return super().parse(rest)

    def access(self, args: EditArgs, cwd: Path) -> Writes:
        path = resolve(args.path, cwd)
        return Writes(path, lambda: change_details(*_plan(args, path), args.path).patch)

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        added = "\n".join(str(edit["newText"]) for edit in _edits_so_far(arguments) if "newText" in edit)
        return CallDescription("Edit", shown_path(arguments, cwd), "edit", path_argument(arguments), added)

    def early_checks(self, arguments: Json) -> list[EarlyCheck]:
        texts = (settled_arguments(edit).get("oldText") for edit in _edits_so_far(arguments))
        return [partial(edit_miss, old_text=text) for text in texts if isinstance(text, str)]

    async def run(self, args: EditArgs, context: ToolContext) -> ToolResult:
        try:
            return await asyncio.to_thread(self._edit, args, resolve(args.path, context.cwd), context.reply)
        except ToolError as error:
            raise ToolError("\n".join(first_lines(str(error).split("\n"), byte_budget(context)))) from None

    def _edit(self, args: EditArgs, path: Path, reply: object) -> ToolResult:
        before, after = _plan(args, path)
        with explained("edit", args.path):
            was_seen = self._seen.lines(path, version_of(path, before), reply) == EVERYTHING
            save(path, before, after)
            if was_seen:
                self._seen.add(path, version_of(path, after))
        details = change_details(before, after, args.path)
        return ToolResult.of(f"Edited {args.path} (+{details.added} -{details.removed}).", details)


def _edits_so_far(arguments: Json) -> list[Json]:
    """The edits in a call that may be unfinished, in any of the shapes that the tool accepts."""
    edits = arguments.get("edits", [])
    if isinstance(edits, str):
        edits = parse_partial('{"edits":' + edits).get("edits", [])
    listed = edits if isinstance(edits, list) else [edits]
    return [e for e in (*listed, arguments) if isinstance(e, dict) and e.keys() & {"oldText", "newText"}]


def _plan(args: EditArgs, path: Path) -> tuple[bytes, bytes]:
    with explained("edit", args.path):
        before = load(path)
    try:
        after = Document(before).edited([(edit.old_text, edit.new_text) for edit in args.edits])
    except ToolError as error:
        raise ToolError(f"{args.path} is unchanged. {error}") from None
    if after == before:
        raise ToolError(
            f"{args.path} is unchanged: it already has newText there. Line endings are always kept."
        )
    return before, after

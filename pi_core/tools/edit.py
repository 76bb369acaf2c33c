"""The `edit` tool."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pi_core.agent.access import Writes
from pi_core.agent.description import CallDescription, path_argument, shown_path
from pi_core.agent.result import ToolResult
from pi_core.agent.schema import repaired
from pi_core.agent.tool import MAX_OUTPUT_BYTES, Arguments, EarlyCheck, ToolContext, ToolError
from pi_core.ai.arguments import parse_partial, settled_arguments
from pi_core.ai.messages import Json
from pi_core.tools.aliases import aliases_of, renamed
from pi_core.tools.diff import change_details
from pi_core.tools.disk import load, save
from pi_core.tools.edit_check import edit_miss
from pi_core.tools.limits import byte_budget, first_lines
from pi_core.tools.matcher import Document, EditedFile, Substitution
from pi_core.tools.path_tool import PathTool
from pi_core.tools.paths import explained, resolve
from pi_core.tools.seen import EVERYTHING, ReadTracker, Sighting, tracked_name, version_of
from pi_core.tools.syntax import syntax_warning

_EDIT_ALIASES = aliases_of(
    oldText=("old_string", "oldString", "old_str", "old_text"),
    newText=("new_string", "newString", "new_str", "new_text"),
    replaceAll=("replace_all", "allow_multiple"),
)
_EDIT_FIELDS = ("oldText", "newText", "replaceAll")
REINDENTED = " The file indents that text differently, so newText was indented to match."


class TextEdit(Arguments):
    old_text: str
    new_text: str
    replace_all: bool = False


class EditArgs(Arguments):
    path: str
    edits: Annotated[list[TextEdit], Meta(min_length=1)]


class Edit(PathTool[EditArgs]):
    name = "edit"
    description = (
        "Replace text in a file. Keep each oldText short but unique, unless replaceAll. "
        "All match the file as it was; all apply, or none."
    )
    aliases = _EDIT_ALIASES
    args_type = EditArgs
    cancellable = False

    def __init__(self, seen: ReadTracker) -> None:
        self._seen = seen

    def normalize(self, arguments: Json) -> Json:
        """With `edits` as a list, wherever the model has put them."""
        call = super().normalize(arguments)
        edits = repaired(call.get("edits", []), {"type": "array"})
        if not edits and "oldText" in call:
            edits = [{name: call.pop(name) for name in list(call) if name in _EDIT_FIELDS}]
        shared = {"replaceAll": call.pop("replaceAll")} if "replaceAll" in call else {}
        return call | {
            "edits": [shared | renamed(e, _EDIT_ALIASES) if isinstance(e, dict) else e for e in edits]
        }

    def access(self, args: EditArgs, cwd: Path) -> Writes:
        path = resolve(args.path, cwd)

        def preview() -> str:
            before, edited = _plan(args, path)
            return change_details(before, edited.data, args.path).patch

        return Writes(path, preview)

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return super().describe(_with_edits_so_far(arguments), cwd)

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
        added = "\n".join(str(edit["newText"]) for edit in _edits_in(arguments) if "newText" in edit)
        return CallDescription("Edit", shown_path(arguments, cwd), "edit", path_argument(arguments), added)

    def early_checks(self, arguments: Json) -> list[EarlyCheck]:
        """Text that occurs twice is no fault yet, since `replaceAll` may still come."""
        edits = _edits_in(self.normalize(_with_edits_so_far(arguments)))
        texts = (settled_arguments(edit).get("oldText") for edit in edits)
        return [partial(edit_miss, old_text=text) for text in texts if isinstance(text, str)]

    async def run(self, args: EditArgs, context: ToolContext) -> ToolResult:
        return await asyncio.to_thread(self._edit, args, resolve(args.path, context.cwd), context)

    def _edit(self, args: EditArgs, path: Path, context: ToolContext) -> ToolResult:
        before, (after, places, reindented) = _plan(args, path, byte_budget(context))
        with explained("edit", args.path):
            old_version = version_of(path, before)
            was_seen = self._seen.lines(path, old_version, context.reply) == EVERYTHING
            save(path, before, after)
            sighting = Sighting(tracked_name(path), version_of(path, after), edited_from=old_version)
        details = change_details(before, after, args.path)
        count = f" in {places} places" if places > len(args.edits) else ""
        summary = f"Edited {args.path}{count} (+{details.added} -{details.removed})."
        summary += REINDENTED if reindented else ""
        result = ToolResult.of(summary + syntax_warning(path, before, after), details)
        if was_seen:
            self._seen.add(sighting, after, result, context)
        return result


def _with_edits_so_far(arguments: Json) -> Json:
    """Edits that are sent as JSON in a string are unfinished JSON while they stream."""
    edits = arguments.get("edits")
    if not isinstance(edits, str):
        return arguments
    return arguments | {"edits": parse_partial('{"edits":' + edits).get("edits", [])}


def _edits_in(normalized: Json) -> list[Json]:
    """A `newText` that streams ahead of its `oldText` is still at the top."""
    return [edit for edit in (*normalized["edits"], normalized) if isinstance(edit, dict)]


def _plan(args: EditArgs, path: Path, max_error_bytes: int = MAX_OUTPUT_BYTES) -> tuple[bytes, EditedFile]:
    """The file before and after."""
    with explained("edit", args.path):
        before = load(path)
    edits = [Substitution(edit.old_text, edit.new_text, edit.replace_all) for edit in args.edits]
    try:
        edited = Document(before).edited(edits)
    except ToolError as error:
        lines = f"{args.path} is unchanged. {error}".split("\n")
        raise ToolError("\n".join(first_lines(lines, max_error_bytes))) from None
    if edited.data == before:
        raise ToolError(
            f"{args.path} is unchanged: it already has newText there. Line endings are always kept."
        )
    return before, edited

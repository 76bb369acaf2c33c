"""The `write` tool."""

import asyncio
from codecs import BOM_UTF8
from pathlib import Path

from pi_core.agent.access import Writes
from pi_core.agent.description import CallDescription, path_argument, shown_path, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.tools.aliases import aliases_of
from pi_core.tools.diff import change_details
from pi_core.tools.disk import binary_kind, is_utf8, load_if_present, save
from pi_core.tools.near_names import describe_lookalike, lookalike
from pi_core.tools.notebooks import is_notebook, refuse_placeholders
from pi_core.tools.path_tool import PathTool
from pi_core.tools.paths import explained, resolve
from pi_core.tools.seen import EVERYTHING, ReadTracker, Sighting, tracked_name, version_of
from pi_core.tools.syntax import syntax_warning


class WriteArgs(Arguments):
    path: str
    content: str


class Write(PathTool[WriteArgs]):
    name = "write"
    description = "Create a file and its folders, or replace one that you have read."
    args_type = WriteArgs
    aliases = aliases_of(content=("contents", "file_text", "text"))
    cancellable = False

    def __init__(self, seen: ReadTracker) -> None:
        self._seen = seen

    def access(self, args: WriteArgs, cwd: Path) -> Writes:
        path = resolve(args.path, cwd)

        def preview() -> str:
            before, after = self._plan(args, path)
            return change_details(before or b"", after, args.path).patch

        return Writes(path, preview)

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
        subject, content = shown_path(arguments, cwd), text_argument(arguments, "content")
        return CallDescription(
            "Write", subject, "edit", path_argument(arguments), content, is_whole_file=True
        )

    async def run(self, args: WriteArgs, context: ToolContext) -> ToolResult:
        return await asyncio.to_thread(self._write, args, resolve(args.path, context.cwd), context)

    def _write(self, args: WriteArgs, path: Path, context: ToolContext) -> ToolResult:
        before, after = self._plan(args, path, context.reply)
        twin = lookalike(path) if before is None else None
        with explained("write", args.path):
            if after != before:
                save(path, before, after)
            sighting = Sighting(tracked_name(path), version_of(path, after))
        kept = "" if after == args.content.encode() else ", keeping its CRLF line endings or BOM"
        summary = f"{'Created' if before is None else 'Replaced'} {args.path} ({len(after)} bytes){kept}."
        if twin and context.may_read(twin):
            summary += f" {describe_lookalike(twin, context.cwd)}"
        summary += syntax_warning(path, before, after)
        result = ToolResult.of(summary, change_details(before or b"", after, args.path))
        self._seen.add(sighting, after, result, context)
        return result

    def _plan(self, args: WriteArgs, path: Path, reply: object = None) -> tuple[bytes | None, bytes]:
        if args.path.endswith("/"):
            raise ToolError(f"{args.path} names a folder. Give the path of a file.")
        with explained("write", args.path):
            before = load_if_present(path)
            after = _in_style_of(before or b"", args.content.encode())
            if is_notebook(path):
                refuse_placeholders(before or b"", after)
            if before and after != before:
                if kind := binary_kind(before):
                    raise ToolError(f"{args.path} is {kind}. To replace it with text, delete it first.")
                if not is_utf8(before):
                    raise ToolError(
                        f"{args.path} is not UTF-8, so replacing it would lose bytes that you cannot see. "
                        "Use edit, which keeps them, or convert the file with iconv first."
                    )
                self._require_seen(args.path, path, before, reply)
        return before, after

    def _require_seen(self, name: str, path: Path, data: bytes, reply: object) -> None:
        version = version_of(path, data)
        lines = self._seen.lines(path, version, reply)
        if lines == EVERYTHING:
            return
        if self._seen.lines(path, version) == EVERYTHING:
            problem = "you wrote this call before you saw the file. Look at what you read"
        elif lines:
            problem = f"you have read only its first {lines} lines. Read on from offset={lines + 1}"
        elif self._seen.is_forgotten(path):
            problem = "what you saw of it is no longer in the conversation. Read it again"
        elif self._seen.knows(path):
            problem = "you have not read all of it since it last changed. Read it again from the top"
        else:
            problem = "it exists, and may hold work that you have not seen. Read it"
        raise ToolError(f"{name} was not overwritten: {problem}, then write. Or use edit.")


def _in_style_of(before: bytes, after: bytes) -> bytes:
    """`read` hides CRLF and a BOM, so the model cannot be expected to write them back."""
    if b"\r" not in after and 0 < before.count(b"\r\n") == before.count(b"\n"):
        after = after.replace(b"\n", b"\r\n")
    return BOM_UTF8 + after.removeprefix(BOM_UTF8) if before.startswith(BOM_UTF8) else after

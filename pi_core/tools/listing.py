"""The `find` and `ls` tools."""

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pi_core.agent.access import Reads
from pi_core.agent.description import CallDescription, path_argument, shown_path, text_argument
from pi_core.agent.found import FoundDetails
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.system.globs import GlobError, relative_matcher
from pi_core.tools.limits import SEARCH_SECONDS, TOO_SLOW, listed
from pi_core.tools.path_tool import PathTool
from pi_core.tools.paths import explained, printable, resolve
from pi_core.tools.skipped import skipped_note
from pi_core.tools.walk import Ignored, Skipped, entries, walk

MAX_IGNORED_NAMES = 8


def glob_matcher(glob: str) -> Callable[[str], bool]:
    try:
        return relative_matcher(glob)
    except GlobError as error:
        raise ToolError(str(error)) from None


def describe_search(label: str, arguments: Json, cwd: Path) -> CallDescription:
    folder = shown_path(arguments, cwd)
    place = f"{'' if folder == '.' else folder} {text_argument(arguments, 'glob')}".strip()
    subject = text_argument(arguments, "pattern") + (f" in {place}" if place else "")
    return CallDescription(label, subject, "search", path_argument(arguments))


class FindArgs(Arguments):
    pattern: Annotated[str, Meta(description="Glob, such as *.py or src/**/*.{ts,tsx}")]
    path: str = "."
    limit: Annotated[int, Meta(ge=1)] = 1000


class Find(PathTool[FindArgs]):
    name = "find"
    description = "Find files by name. Honours .gitignore."
    args_type = FindArgs
    read_only = True

    def access(self, args: FindArgs, cwd: Path) -> Reads:
        return Reads(resolve(args.path, cwd))

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
        return describe_search("Find", arguments, cwd)

    async def run(self, args: FindArgs, context: ToolContext) -> ToolResult:
        return await asyncio.to_thread(self._find, args, context)

    def _find(self, args: FindArgs, context: ToolContext) -> ToolResult:
        root = resolve(args.path, context.cwd)
        with explained("search", args.path):
            os.scandir(root).close()
        matches, deadline = glob_matcher(args.pattern), time.monotonic() + SEARCH_SECONDS
        found: list[str] = []
        note, skipped = "", Skipped()
        for name in walk(root, skipped):
            if context.interrupt.is_set() or time.monotonic() > deadline:
                note = TOO_SLOW
                break
            if matches(name):
                if len(found) == args.limit:
                    note = f"There are over {args.limit} files. Raise limit, or narrow the pattern."
                    break
                found.append(printable(Path(args.path, name)))
        skipped.keep_folders_and(lambda name: not found and matches(name))
        notes = [note, skipped_note(skipped, args.path, found_nothing=not found)]
        return listed(
            sorted(found) or ["No files match."], notes, context, FoundDetails(len(found), bool(note))
        )


class LsArgs(Arguments):
    path: str = "."
    limit: Annotated[int, Meta(ge=1)] = 500


class Ls(PathTool[LsArgs]):
    name = "ls"
    description = "List a folder, dotfiles included. Honours .gitignore."
    args_type = LsArgs
    read_only = True

    def access(self, args: LsArgs, cwd: Path) -> Reads:
        return Reads(resolve(args.path, cwd))

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("List", shown_path(arguments, cwd) or ".", "list", path_argument(arguments))

    async def run(self, args: LsArgs, context: ToolContext) -> ToolResult:
        return await asyncio.to_thread(self._list, args, context)

    def _list(self, args: LsArgs, context: ToolContext) -> ToolResult:
        folder = os.path.join(os.path.realpath(resolve(args.path, context.cwd)), "")
        with explained("list", args.path):
            names = entries(folder)
        ignored = Ignored.above(Path(folder)).inside(folder)
        shown: list[str] = []
        hidden: list[str] = []
        for name, is_link in names.items():
            if folder + name in ignored:
                hidden.append(printable(name))
            else:
                shown.append(printable(f"{name} -> {os.readlink(folder + name)}" if is_link else name))
        notes = []
        if len(shown) > args.limit:
            notes.append(f"These are {args.limit} of {len(shown)} entries. Raise limit, or use find.")
        if hidden:
            notes.append(f"{len(hidden)} ignored, such as: {', '.join(hidden[:MAX_IGNORED_NAMES])[:150]}")
        return listed(shown[: args.limit] or ["No entries."], notes, context, FoundDetails(len(shown)))

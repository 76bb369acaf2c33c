"""The `read` tool."""

import asyncio
import os
import shlex
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta

from pi_core.agent.access import Reads
from pi_core.agent.description import CallDescription, path_argument, shown_path
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json, Record, Text
from pi_core.tools.disk import binary_kind, open_regular
from pi_core.tools.images import is_image, load_image
from pi_core.tools.limits import CUT, MAX_LINES, byte_budget
from pi_core.tools.paths import explained, resolve
from pi_core.tools.seen import EVERYTHING, SMALL_FILE_BYTES, ReadTracker, version_of

CHUNK_BYTES = 256 * 1024


class ReadArgs(Arguments):
    path: str
    offset: Annotated[int, Meta(ge=0, description="First line, from 1")] = 1
    limit: Annotated[int, Meta(ge=1, description="Lines")] = MAX_LINES


class PageDetails(Record):
    truncated: bool


class Read(Tool[ReadArgs]):
    name = "read"
    description = "Read a text file, or look at an image. A long file comes in pages."
    args_type = ReadArgs
    read_only = True

    def __init__(self, seen: ReadTracker) -> None:
        self._seen = seen

    def access(self, args: ReadArgs, cwd: Path) -> Reads:
        return Reads(resolve(args.path, cwd))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        subject = shown_path(arguments, cwd)
        first, count = arguments.get("offset") or 1, arguments.get("limit")
        if isinstance(first, int) and isinstance(count, int):
            subject += f":{first}-{first + count - 1}"
        elif isinstance(first, int) and first > 1:
            subject += f":{first}"
        return CallDescription("Read", subject, "read", path_argument(arguments))

    async def run(self, args: ReadArgs, context: ToolContext) -> ToolResult:
        path, first = resolve(args.path, context.cwd), args.offset or 1
        with explained("read", args.path):
            with open_regular(path) as file:
                start = file.read(SMALL_FILE_BYTES + 1)
            version = version_of(path, start)
            if is_image(start) and (image := await asyncio.to_thread(load_image, path)):
                return ToolResult([Text(f"Image {args.path}"), image])
            if kind := binary_kind(start):
                size = path.stat().st_size
                return ToolResult.of(f"{args.path} is {kind}, {size:,} bytes. Inspect it with a command.")
            if len(start) <= SMALL_FILE_BYTES:  # quicker than handing it to a thread
                result, last = _page(path, first, args, context)
            else:
                result, last = await asyncio.to_thread(_page, path, first, args, context)
        self._seen.add(path, version, first, last, context.reply)
        return result


def _skip_lines(file: BinaryIO, count: int, interrupt: Interrupt) -> int:
    """Move past `count` lines, however long they are. Returns how many there were."""
    skipped, unfinished = 0, False
    while skipped < count and (chunk := file.read(CHUNK_BYTES)):
        if interrupt.is_set():
            raise Interrupted
        found = chunk.count(b"\n")
        if skipped + found >= count:
            file.seek(-len(chunk.split(b"\n", count - skipped)[-1]), os.SEEK_CUR)
            return count
        skipped, unfinished = skipped + found, not chunk.endswith(b"\n")
    return skipped + 1 if unfinished else skipped


def _page(path: Path, first: int, args: ReadArgs, context: ToolContext) -> tuple[ToolResult, int]:
    """The result, and the last line that it shows whole."""
    budget = byte_budget(context)
    with open_regular(path) as file:
        skipped = _skip_lines(file, first - 1, context.interrupt)
        data = file.read(budget + 4)
    if not data:
        if first > 1:
            raise ToolError(f"offset={first} is past the end: {args.path} has {skipped} lines.")
        return ToolResult.of(f"[{args.path} is empty.]"), EVERYTHING
    shown = data.decode("utf-8-sig" if first == 1 else "utf-8", "replace").encode()
    *lines, rest = shown[:budget].split(b"\n", min(args.limit, MAX_LINES))
    is_cut = len(data) > budget or len(shown) > budget or (rest and len(lines) == min(args.limit, MAX_LINES))
    if not is_cut:
        return ToolResult.of(shown.decode().replace("\r\n", "\n")), EVERYTHING
    last = first + len(lines) - 1
    if lines:
        text = b"\n".join([*lines, b""]).decode().replace("\r\n", "\n")
        note = f"[Lines {first}-{last} of {path.stat().st_size:,} bytes. Continue with offset={last + 1}.]"
    else:
        text, more = rest.decode(errors="ignore") + f"{CUT}\n", f"{len(rest) + 1}-{len(rest) * 3 // 2}"
        command = f"sed -n {first}p {shlex.quote(args.path)} | cut -b {more} | sed 's/^/{CUT}/;s/$/{CUT}/'"
        note = f"[Line {first} is cut. For more of it run: {command}. The next line is offset={first + 1}.]"
    return ToolResult.of(f"{text}\n{note}", PageDetails(truncated=True)), last

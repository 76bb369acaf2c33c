"""The `read` tool."""

import asyncio
import io
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta

from pi_core.agent.access import Reads
from pi_core.agent.description import CallDescription, path_argument, shown_path
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, ToolContext, ToolError
from pi_core.ai.messages import Json, Record, Text
from pi_core.tools.aliases import aliases_of
from pi_core.tools.disk import MAX_CHANGE_BYTES, binary_kind, is_utf8, load, open_regular
from pi_core.tools.images import is_image, prepare_image_file
from pi_core.tools.limits import COMMAND_BYTES, CUT, MAX_LINES, byte_budget
from pi_core.tools.notebooks import is_notebook, without_base64
from pi_core.tools.path_tool import PathTool
from pi_core.tools.paths import explained, resolve
from pi_core.tools.seen import EVERYTHING, SMALL_FILE_BYTES, ReadTracker, Sighting, tracked_name, version_of

CHUNK_BYTES = 256 * 1024
MAX_COUNTED_BYTES = 128 * 1024 * 1024  # the lines of a larger file take too long to count for each page
NOT_UTF8 = "[The file is not UTF-8. \ufffd stands for bytes that are not; iconv can convert them.]"


class ReadArgs(Arguments):
    path: str
    offset: Annotated[int, Meta(ge=0, description="First line, from 1")] = 1
    limit: Annotated[int, Meta(ge=1, description="Lines")] = MAX_LINES


class PageDetails(Record):
    truncated: bool


class Read(PathTool[ReadArgs]):
    name = "read"
    description = "Read a text file, in pages, or look at an image."
    args_type = ReadArgs
    aliases = aliases_of(
        offset=("start_line", "startLine", "line_offset"), limit=("n_lines",), end_line=("endLine",)
    )
    read_only = True

    def __init__(self, seen: ReadTracker) -> None:
        self._seen = seen

    def normalize(self, arguments: Json) -> Json:
        call = super().normalize(arguments)
        first, last = call.get("offset") or 1, call.get("end_line")
        if isinstance(first, int) and isinstance(last, int) and "limit" not in call:
            call["limit"] = call.pop("end_line") - first + 1
        return call

    def access(self, args: ReadArgs, cwd: Path) -> Reads:
        return Reads(resolve(args.path, cwd))

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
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
            if is_image(start) and (prepared := await asyncio.to_thread(prepare_image_file, path)):
                return ToolResult([Text(f"Image {args.path}, {prepared.caption}"), prepared.image])
            if kind := binary_kind(start):
                size = path.stat().st_size
                return ToolResult.of(f"{args.path} is {kind}, {size:,} bytes. Inspect it with a command.")
            if len(start) <= SMALL_FILE_BYTES:  # quicker than handing it to a thread
                result, last = _page(path, first, args, context)
            else:
                result, last = await asyncio.to_thread(_page, path, first, args, context)
        self._seen.add(
            Sighting(tracked_name(path), version, first, last), start, result, context, context.reply
        )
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


def _open_text(path: Path) -> BinaryIO:
    if is_notebook(path) and path.stat().st_size <= MAX_CHANGE_BYTES:
        return io.BytesIO(without_base64(load(path)))
    return open_regular(path)


def _extent(file: BinaryIO, interrupt: Interrupt) -> str:
    size = file.seek(0, os.SEEK_END)
    if not 0 < size <= MAX_COUNTED_BYTES:
        return f"{size:,} bytes"
    file.seek(0)
    return str(_skip_lines(file, sys.maxsize, interrupt))


def _page(path: Path, first: int, args: ReadArgs, context: ToolContext) -> tuple[ToolResult, int]:
    """The result, and the last line that it shows whole."""
    budget, limit = byte_budget(context), min(args.limit, MAX_LINES)
    with _open_text(path) as file:
        skipped = _skip_lines(file, first - 1, context.interrupt)
        data = file.read(budget + 4)
        shown = data.decode("utf-8-sig" if first == 1 else "utf-8", "replace").encode()
        *lines, rest = shown[:budget].split(b"\n", limit)
        is_cut = len(data) > budget or len(shown) > budget or (rest and len(lines) == limit)
        extent = _extent(file, context.interrupt) if is_cut else ""
    if not data:
        if first > 1:
            raise ToolError(f"offset={first} is past the end: {args.path} has {skipped} lines.")
        return ToolResult.of(f"[{args.path} is empty.]"), EVERYTHING
    last = first + len(lines) - 1
    if not is_cut:
        text, notes = shown.decode(), []
    elif lines:
        text = b"\n".join([*lines, b""]).decode()
        notes = [f"[Lines {first}-{last} of {extent}. Continue with offset={last + 1}.]"]
    else:
        text = rest.decode(errors="ignore") + f"{CUT}\n"
        more = f"{len(rest) + 1}-{len(rest) + min(len(rest) // 2, COMMAND_BYTES * 3 // 4)}"
        command = f"sed -n {first}p {shlex.quote(args.path)} | cut -b {more} | sed 's/^/{CUT}/;s/$/{CUT}/'"
        advice = f"For more of it run: {command}. The next line is offset={first + 1}."
        notes = [f"[Line {first} of {extent} is cut. {advice}]"]
    if "\ufffd" in text and not is_utf8(_without_cut_character(data) if len(data) > budget else data):
        notes.insert(0, NOT_UTF8)
    text = "\n".join([text.replace("\r\n", "\n"), *notes])
    if is_cut:
        return ToolResult.of(text, PageDetails(truncated=True)), last
    return ToolResult.of(text), EVERYTHING


def _without_cut_character(data: bytes) -> bytes:
    return re.sub(rb"[\xc0-\xff][\x80-\xbf]{0,2}\Z", b"", data)

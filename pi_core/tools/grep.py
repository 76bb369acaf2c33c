"""The `grep` tool, on ripgrep."""

import asyncio
import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pi_core.agent.access import Reads
from pi_core.agent.description import CallDescription
from pi_core.agent.found import FoundDetails
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.config.programs import find_program
from pi_core.system.globs import expand_braces
from pi_core.tools.aliases import aliases_of
from pi_core.tools.disk import require_regular
from pi_core.tools.limits import CUT, MAX_LINES, SEARCH_SECONDS, TOO_SLOW, listed
from pi_core.tools.listing import describe_search, glob_matcher
from pi_core.tools.path_tool import PathTool
from pi_core.tools.paths import explained, printable, resolve
from pi_core.tools.skipped import skipped_note
from pi_core.tools.walk import Skipped, walk

MAX_COLUMNS = 500
MAX_SURVEYED_FILES = 10_000
RIPGREP_MET_ERRORS = 2  # its exit status
_RIPGREP_CUT = r" \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$"
_BINARY_NOTICE = rb'(.*): (?:WARNING: |binary file )[^/]*\(found "\\0" byte around offset \d+\)\s*'
_OPTIONS = (
    "--no-config --no-messages --no-require-git --no-ignore-dot --hidden --glob=!.git --line-buffered --null "
    "--with-filename --line-number --no-context-separator --crlf "
    f"--max-columns={MAX_COLUMNS} --max-columns-preview"
)
_ADVISED_OPTIONS = ("--multiline", "--pcre2")  # ripgrep names the one that a pattern needs
TAKEN_LITERALLY = "The pattern is not a valid regular expression, so it was searched for as plain text."


class RejectedPattern(ToolError):
    """ripgrep's advice is kept from the model, which cannot pass options."""

    def __init__(self, problem: str) -> None:
        reason, _, self.advice = problem.partition("\n\nConsider enabling")
        super().__init__(f"{reason[:1000]}\nCorrect the pattern or glob, or set literal.")


class GrepArgs(Arguments):
    pattern: str
    path: str = "."
    glob: Annotated[str, Meta(description="Such as *.py")] = ""
    ignore_case: bool = False
    literal: bool = False
    context: Annotated[int, Meta(ge=0, description="Lines around each match")] = 0
    limit: Annotated[int, Meta(ge=1)] = 100


class Grep(PathTool[GrepArgs]):
    name = "grep"
    description = "Search files for a regex, with ripgrep. Skips ignored and secret files."
    args_type = GrepArgs
    aliases = aliases_of(
        pattern=("query",),
        glob=("include",),
        ignoreCase=("-i", "ignore_case", "case_insensitive"),
        context=("-C",),
        limit=("head_limit",),
    )
    read_only = True

    def __init__(self) -> None:
        self.available = shutil.which("rg") is not None

    def access(self, args: GrepArgs, cwd: Path) -> Reads:
        return Reads(resolve(args.path, cwd))

    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription:
        return describe_search("Search", arguments, cwd)

    async def run(self, args: GrepArgs, context: ToolContext) -> ToolResult:
        root = resolve(args.path, context.cwd)
        if "\0" in args.pattern + args.glob:
            raise ToolError(r"A pattern cannot hold a NUL character. Write it as \x00.")
        if not (program := find_program("rg", context.cwd)):
            raise ToolError("ripgrep is installed only where commands can replace it. Search with bash.")
        matches = await asyncio.to_thread(glob_matcher, args.glob) if args.glob else None
        is_wanted = cache(matches) if matches and root.is_dir() else None
        with explained("search", args.path):
            if not root.is_dir():
                require_regular(root)
                if not context.may_read(root):
                    raise ToolError(f"Skipped {args.path}: it is protected. Use read, which asks the user.")
        search = partial(_search, program, root, is_wanted, args, context)
        options = ["--fixed-strings"] if args.literal else []
        while True:
            try:
                return await search(options)
            except RejectedPattern as rejection:
                advised = [
                    name for name in _ADVISED_OPTIONS if name in rejection.advice and name not in options
                ]
                if advised:
                    options += advised
                    continue
                if not options:  # such as `def parse(`
                    with suppress(RejectedPattern):
                        return await search(["--fixed-strings"], is_guess=True)
                raise rejection from None


async def _search(
    program: str,
    root: Path,
    is_wanted: Callable[[str], bool] | None,
    args: GrepArgs,
    context: ToolContext,
    options: list[str],
    is_guess: bool = False,
) -> ToolResult:
    with explained("search", args.path):
        process = context.spawn(
            [program, *_options(args), *options, "--", str(root)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=context.cwd,
            env=dict(os.environ),
        )
    deadline = asyncio.get_running_loop().call_later(SEARCH_SECONDS, process.kill)
    try:
        return await asyncio.to_thread(_collect, process, root, is_wanted, args, context, is_guess)
    finally:
        deadline.cancel()
        process.kill()


def _options(args: GrepArgs) -> list[str]:
    options = [*_OPTIONS.split(), f"--context={min(args.context, MAX_LINES)}", f"--regexp={args.pattern}"]
    if args.ignore_case:
        options.append("--ignore-case")
    # --glob would override .gitignore. A type does not, but sees only names, so paths are tested later.
    names = [glob.rpartition("/")[2] for glob in expand_braces(args.glob)]
    if not args.glob.startswith("!") and all(re.fullmatch(r"[^:{}]*\.[^:{}]+", name) for name in names):
        options += [*(f"--type-add=wanted:{name}" for name in names), "--type=wanted"]
    return options


def _records(lines: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """Each line's file, and then `number:text` for a match or `number-text` for context."""
    start = b""
    for line in lines:
        name, separator, rest = line.partition(b"\0")
        if separator:
            text = rest.decode(errors="replace").rstrip("\r\n")
            yield os.fsdecode(start + name), re.sub(_RIPGREP_CUT, CUT, text)
            start = b""
        elif notice := re.fullmatch(_BINARY_NOTICE, line):
            yield os.fsdecode(start + notice[1]), "0:[a binary file with a match]"
            start = b""
        else:  # a file name with a line break in it
            start += line


def _survey(root: Path, is_wanted: Callable[[str], bool] | None) -> Skipped:
    """ripgrep does not say what it passes over, so the top of the tree is walked by the same rules."""
    skipped = Skipped()
    if root.is_dir():
        deque(islice(walk(root, skipped), MAX_SURVEYED_FILES), maxlen=0)
    if is_wanted:
        skipped.keep_folders_and(is_wanted)
    return skipped


def _collect(
    process: "subprocess.Popen[bytes]",
    root: Path,
    is_wanted: Callable[[str], bool] | None,
    args: GrepArgs,
    context: ToolContext,
    is_guess: bool,
) -> ToolResult:
    """`is_guess` means that a faulty regular expression is being tried as plain text."""
    found: dict[str, list[str]] = {}
    matches, size, note = 0, 0, ""
    skipped = _survey(root, is_wanted)  # while ripgrep works
    with process:
        assert process.stdout and process.stderr
        may_read = cache(lambda file: context.may_read(Path(file)))
        for file, line in _records(process.stdout):
            relative = file.removeprefix(str(root)).lstrip("/")
            if (is_wanted and not is_wanted(relative)) or not may_read(file):
                continue  # in silence: to name a protected file would confirm a guess at what is in it
            name = printable(Path(args.path, relative))
            is_match = line.lstrip("0123456789").startswith(":")
            size += len(line) + (0 if name in found else len(name))
            if is_match:
                matches += 1
            if matches > args.limit:
                note = f"There are over {args.limit} matches. Raise limit, or narrow the search."
                break
            found.setdefault(name, []).append(line)
            if size > context.max_bytes:
                break
        else:
            if problem := process.stderr.read().decode(errors="replace").strip():
                raise RejectedPattern(problem)
            if process.wait() < 0:
                note = TOO_SLOW
            elif process.returncode == RIPGREP_MET_ERRORS and not (found or skipped.unreadable):
                note = "Some files could not be opened."
        process.kill()
    if is_guess and not found:  # "No matches" would pass for an answer to the regular expression
        raise RejectedPattern("It is not there as plain text either.")
    details = FoundDetails(min(matches, args.limit), bool(note) or size > context.max_bytes)
    lines = [line for name in sorted(found) for line in ("", name, *found[name])][1:]
    notes = [
        TAKEN_LITERALLY if is_guess else "",
        note,
        skipped_note(skipped, args.path, found_nothing=not found),
    ]
    if not found and root.is_dir():
        notes.append("Binary and secret files are not searched.")
    if any(line.endswith(CUT) and len(line) > MAX_COLUMNS // 4 for line in lines):
        notes.append("Long lines are cut. Use read to see them whole.")
    return listed(lines or ["No matches."], notes, context, details)

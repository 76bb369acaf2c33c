"""The `recall` tool."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pi_core.agent.description import CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Image, Json, Text, ToolCall, ToolResultMessage, text_of
from pi_core.ai.unicode import encode_json
from pi_core.tools.limits import byte_budget

FindPruned = Callable[[int], tuple[ToolCall, ToolResultMessage | None] | None]


class RecallArgs(Arguments):
    number: int
    page: Annotated[int, Meta(ge=1)] = 1


class Recall(Tool[RecallArgs]):
    name = "recall"
    description = (
        "pi has replaced your older tool calls and their results with numbered lines in <pruned> notes. "
        "Get one back as it was then. For a file as it is now, read it."
    )
    args_type = RecallArgs
    read_only = True

    def __init__(self, find: FindPruned) -> None:
        self._find = find
        self.available = False  # until the first pruning, which has the cache written again anyway

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("Recall", f"call {text_argument(arguments, 'number')}")

    async def run(self, args: RecallArgs, context: ToolContext) -> ToolResult:
        if (found := self._find(args.number)) is None:
            raise ToolError(f"No pruned call has the number {args.number}. Take one from a <pruned> note.")
        call, result = found
        outcome = "It had no result."
        if result:
            outcome = f"{'It failed' if result.is_error else 'Result'}:\n{text_of(result.content)}"
        text = f"{call.name} {encode_json(call.arguments).decode()}\n{outcome}"
        pages = _pages(context.mask(text).encode(), byte_budget(context))
        if args.page > len(pages):
            raise ToolError(f"page={args.page} is past the end: that call has {len(pages)}.")
        if args.page < len(pages):
            more = f"[Page {args.page} of {len(pages)}. Continue with page={args.page + 1}.]"
            return ToolResult.of(f"{pages[args.page - 1]}\n{more}")
        images = [block for block in result.content if isinstance(block, Image)] if result else []
        return ToolResult([Text(pages[-1]), *images])


def _pages(data: bytes, size: int) -> list[str]:
    pages = []
    while data:
        pages.append(data[: max(size, 4)].decode(errors="ignore"))  # a cut character opens the next page
        data = data[len(pages[-1].encode()) :]
    return pages

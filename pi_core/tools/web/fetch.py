"""The `fetch` tool: a web page or PDF as Markdown, a page at a time."""

from pathlib import Path

from msgspec import Struct

from pi_core.agent.access import Fetches
from pi_core.agent.description import CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.system.imports import importing
from pi_core.tools.aliases import renamed
from pi_core.tools.limits import byte_budget

PAGE_BYTES = 20_000
KEPT_DOCUMENTS = 4
ERROR_CHARACTERS = 600
FIRST_ERROR_STATUS = 300  # a redirect that names no place is one too


class FetchArgs(Arguments):
    url: str
    page: int = 1


class FetchedDocument(Struct):
    text: str
    redirected_to: str | None


def paginate(text: str, size: int) -> list[str]:
    """Pages of at most `size` bytes, which end at a paragraph, a line or a word where they can."""
    data, start, pages = text.encode(), 0, []
    while len(data) - start > size:
        breaks = (data.rfind(mark, start + size // 2, start + size) for mark in (b"\n\n", b"\n", b" "))
        end = next((place + 1 for place in breaks if place >= 0), start + size)
        pages.append(data[start:end].decode(errors="ignore"))  # half a character goes to the next page
        start += len(pages[-1].encode())
    return [*pages, data[start:].decode()]


class Fetch(Tool[FetchArgs]):
    name = "fetch"
    description = "Get a web page or PDF as Markdown."
    args_type = FetchArgs
    read_only = True

    def __init__(self) -> None:
        self._documents: dict[str, FetchedDocument] = {}  # so that later pages continue the same text

    def normalize(self, arguments: Json) -> Json:
        """Other agents' tools take these too, and models send them from habit."""
        habits = ("prompt", "format", "timeout")
        return {name: value for name, value in renamed(arguments, {}).items() if name not in habits}

    def access(self, args: FetchArgs, cwd: Path) -> Fetches:
        with importing("pi_core.tools.web.download"):
            from pi_core.tools.web.download import parse_url

        return Fetches(str(parse_url(args.url)))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        url, page = text_argument(arguments, "url"), text_argument(arguments, "page")
        return CallDescription("Fetch", url if page in ("", "1") else f"{url} (page {page})", "fetch")

    async def run(self, args: FetchArgs, context: ToolContext) -> ToolResult:
        number = max(args.page, 1)
        known = self._documents.pop(args.url, None)
        document = known if known and number > 1 else await _load(args.url, context)
        self._documents[args.url] = document
        if len(self._documents) > KEPT_DOCUMENTS:
            del self._documents[next(iter(self._documents))]
        pages = paginate(document.text, min(PAGE_BYTES, byte_budget(context)))
        if number > len(pages):
            raise ToolError(f"There is no page {number}. The last is page {len(pages)}.")
        notes = []
        if document.redirected_to and number == 1:
            notes.append(f"[Redirected to {document.redirected_to[:ERROR_CHARACTERS]}]")
        if len(pages) > 1:
            more = f" Use page={number + 1} for more." if number < len(pages) else ""
            notes.append(f"[Page {number} of {len(pages)}.{more}]")
        return ToolResult.of("\n\n".join([pages[number - 1].strip("\n") or "[The page is empty.]", *notes]))


async def _load(url: str, context: ToolContext) -> FetchedDocument:
    with importing("pi_core.tools.web.download"):
        from pi_core.tools.web.download import download, parse_url
    with importing("pi_core.tools.web.documents"):
        from pi_core.tools.web.documents import text_of_download

    answer = await download(url, context)
    if answer.status < FIRST_ERROR_STATUS:
        text = await text_of_download(answer, context.mask)
        return FetchedDocument(text, None if answer.url == str(parse_url(url)) else answer.url)
    try:
        said = (await text_of_download(answer, context.mask))[:ERROR_CHARACTERS]
    except ToolError:
        said = ""
    raise ToolError(f"{answer.url} answered with HTTP {answer.status}.\n{said}".strip())

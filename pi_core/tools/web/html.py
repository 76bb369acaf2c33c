"""An HTML page as Markdown, without the site around it."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

MAX_CHARACTERS = 5_000_000
_NOT_CONTENT = ("script", "style", "template", "svg", "iframe", "nav", "select", "title")


class _PageConverter(MarkdownConverter):
    def __init__(self, check_time: Callable[[], None]) -> None:
        super().__init__(
            heading_style="atx",
            bullets="-",
            escape_asterisks=False,
            escape_underscores=False,
            table_infer_header=True,
        )
        self._check_time = check_time

    def process_tag(self, *args: Any, **kwargs: Any) -> Any:
        self._check_time()
        return super().process_tag(*args, **kwargs)  # type: ignore[misc]


class _PageTree(BeautifulSoup):
    def __init__(self, html: str, check_time: Callable[[], None]) -> None:
        self._check_time = check_time
        super().__init__(html, "html.parser")

    def handle_starttag(self, *args: Any, **kwargs: Any) -> Tag | None:
        self._check_time()
        return super().handle_starttag(*args, **kwargs)


def html_to_markdown(html: str, url: str, check_time: Callable[[], None]) -> str:
    """`check_time` raises once nobody waits for the result."""
    warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # they would land on the user's screen
    page = _PageTree(html[:MAX_CHARACTERS], check_time)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    base = _absolute(url, page.base.get("href")) if page.base else url
    for tag in page.find_all(True):
        check_time()
        if tag.name in _NOT_CONTENT:
            tag.extract()
        elif tag.name == "a":
            target = tag.get("href", "#")
            tag.attrs = {} if str(target).startswith("#") else {"href": _absolute(base, target)}
        elif tag.name in ("img", "video", "source"):
            tag.attrs = {"src": _absolute(base, tag.get("src")), "alt": tag.get("alt") or ""}
            if not tag["alt"]:
                tag.extract()
    main = page.find("main") or page.find(role="main")
    content = main if main and main.get_text(strip=True) else page
    try:
        text = _PageConverter(check_time).process_tag(content, parent_tags=set()).strip()
    except RecursionError:  # tags that are never closed nest without end
        text = content.get_text("\n", strip=True)
    if len(html) > MAX_CHARACTERS:
        text += f"\n\n[Only the first {MAX_CHARACTERS:,} characters of the HTML were read.]"
    if not text:
        text = "[The page has no text. It may need JavaScript, which is not run.]"
    return f"# {title}\n\n{text}" if title and not text.startswith("# ") else text


def _absolute(base: str, target: object) -> str:
    """Empty for what cannot be fetched, such as the bytes of an image."""
    with suppress(ValueError):
        if re.match(r"(?i)https?:|mailto:", joined := urljoin(base, str(target or "").strip())):
            return joined
    return ""

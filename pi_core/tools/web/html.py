"""An HTML page as Markdown, without the site around it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import Tag
from markdownify import MarkdownConverter

from pi_core.tools.web.code_blocks import fenced, free_from_table
from pi_core.tools.web.html_tree import PageTree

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

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return text if "pre" in parent_tags else fenced(el)

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> Any:
        return super().convert_td(el, text.replace("|", r"\|"), parent_tags)  # type: ignore[misc]

    convert_th = convert_td

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Or else 2³² would read as 232. A footnote's link stays as it is."""
        if not (text.strip() and el.previous_sibling) or el.find("a"):
            return text
        return f"^({text})" if " " in text else f"^{text}"


def html_to_markdown(html: str, url: str, check_time: Callable[[], None]) -> str:
    """`check_time` raises once nobody waits for the result."""
    page = PageTree(html[:MAX_CHARACTERS], check_time)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    base = _absolute(url, page.base.get("href")) if page.base else url
    for tag in page.find_all(True):
        check_time()
        if tag.name in _NOT_CONTENT:
            tag.extract()
        elif tag.name == "pre":
            free_from_table(tag)
        elif tag.name == "a":
            target = tag.get("href", "#")
            tag.attrs = {} if str(target).startswith("#") else {"href": _absolute(base, target)}
        elif tag.name in ("img", "video", "source"):
            tag.attrs = {"src": _absolute(base, tag.get("src")), "alt": tag.get("alt") or ""}
            if not tag["alt"]:
                tag.extract()
    main = page.find("main", hidden=False) or page.find(role="main")
    content = main if main and main.get_text(strip=True) else page
    try:
        text = _PageConverter(check_time).process_tag(content, parent_tags=set()).strip()
    except (RecursionError, ValueError):  # tags that nest without end, or a number that is none
        text = content.get_text("\n", strip=True)
    if len(html) > MAX_CHARACTERS:
        text += f"\n\n[Only the first {MAX_CHARACTERS:,} characters of the HTML were read.]"
    if moved := _refresh_target(page, base):
        text = f"{text}\n\n[The page sends browsers on to {moved}]".strip()
    if not text:
        text = "[The page has no text. It may need JavaScript, which is not run.]"
    return f"# {title}\n\n{text}" if title and not text.startswith("# ") else text


def _refresh_target(page: Tag, base: str) -> str:
    meta = page.find("meta", attrs={"http-equiv": re.compile("(?i)refresh")})
    match = meta and re.search(r"""(?i)url\s*=\s*['"]?([^'"]+)""", str(meta.get("content")))
    return _absolute(base, match[1]) if match else ""


def _absolute(base: str, target: object) -> str:
    """Empty for what cannot be fetched, such as the bytes of an image."""
    with suppress(ValueError):
        if re.match(r"(?i)https?:|mailto:", joined := urljoin(base, str(target or "").strip())):
            return joined
    return ""

"""Parses HTML as browsers do where Python's parser does not: many end tags may be left out."""

import re
import warnings
from collections.abc import Callable
from typing import Any

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning

SEARCHED_DEPTH = 30
_SECTIONS = ("thead", "tbody", "tfoot")
_BLOCKS = """
    address article aside blockquote dd details div dl dt fieldset figure footer form h1 h2 h3 h4 h5 h6
    header hr li main nav ol p pre section table ul
"""
# For a start tag: the open elements that it ends, and those beyond which it ends nothing.
_ENDS = {
    "li": (("li",), ("ul", "ol", "menu")),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl",))),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("tr", "table"))),
    "tr": (("tr", "caption", "colgroup"), ("table", *_SECTIONS)),
    **dict.fromkeys(_SECTIONS, (("tr", "caption", "colgroup", *_SECTIONS), ("table",))),
}
_PARAGRAPH_ENDS = dict.fromkeys(_BLOCKS.split(), (("p",), ("td", "th", "button")))
_BOGUS_SECTION = r"<!\[(?!CDATA\[|if|endif)"  # Python's parser gives up on it; browsers see a comment


class PageTree(BeautifulSoup):
    def __init__(self, html: str, check_time: Callable[[], None]) -> None:
        warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # they would reach the user's screen
        self._check_time = check_time
        super().__init__(re.sub(_BOGUS_SECTION, "<! [", html), "html.parser")

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        self._check_time()
        for table in (_ENDS, _PARAGRAPH_ENDS):
            if name in table:
                self._end_open(*table[name])
        return super().handle_starttag(name, *args, **kwargs)

    def _end_open(self, ended: tuple[str, ...], limits: tuple[str, ...]) -> None:
        count = 0
        for depth, tag in enumerate(reversed(self.tagStack[-SEARCHED_DEPTH:]), 1):
            if tag.name in limits:
                break
            if tag.name in ended:
                count = depth
        if count:
            self.endData()
        for _ in range(count):
            self.popTag()

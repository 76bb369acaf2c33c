"""A page's blocks of code as fenced Markdown, whichever highlighter has marked them up."""

import re
from itertools import islice

from bs4 import Tag

_LANGUAGE_CLASS = r"(?:^| )(?:language-|lang-|highlight-(?:source-)?|brush: ?|sourceCode )([\w+#-]+)"
_NO_LANGUAGE = ("default", "none", "auto")
_LINE_NUMBERS = {"linenos", "lineno", "linenodiv", "gutter", "rouge-gutter", "line-number", "lnt", "ln"}
_TABLE_PARTS = ["thead", "tbody", "tfoot", "tr", "td", "th"]


def free_from_table(block: Tag) -> None:
    """A Markdown table has no room for lines. Highlighters use one to set numbers beside the code."""
    if "\n" in block.get_text().strip() and (table := block.find_parent("table")):
        for part in table.find_all(_TABLE_PARTS):
            part.name = "div"
            if _is_line_number(part):
                part.extract()
        table.name = "div"


def fenced(block: Tag) -> str:
    pieces: list[str] = []
    _collect(block, pieces)
    if not (code := "".join(pieces).replace("\r\n", "\n").strip("\n").rstrip()):
        return ""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"\n\n{fence}{_language(block)}\n{code}\n{fence}\n\n"


def _collect(tag: Tag, pieces: list[str]) -> None:
    for child in tag.children:
        if not isinstance(child, Tag):
            pieces.append(child.get_text())  # which is empty for a comment
        elif not _is_line_number(child):
            start = len(pieces)
            _collect(child, pieces)
            is_open = child.name == "div" and not "".join(pieces[start:]).endswith("\n")
            if child.name == "br" or (is_open and not _starts_line(child.next_sibling)):
                pieces.append("\n")


def _starts_line(node: object) -> bool:
    return isinstance(node, str) and node.startswith("\n")


def _is_line_number(tag: Tag) -> bool:
    is_marked = tag.name == "a" or not _LINE_NUMBERS.isdisjoint(tag.get_attribute_list("class"))
    return is_marked and "".join(tag.get_text().split()).isdigit()


def _language(block: Tag) -> str:
    for tag in filter(None, (block.find("code"), block, *islice(block.parents, 2))):
        match = re.search(_LANGUAGE_CLASS, " ".join(tag.get_attribute_list("class")))
        name = str(tag.get("data-language") or tag.get("data-lang") or (match[1] if match else ""))
        if re.fullmatch(r"[\w+#-]{1,30}", name) and name not in _NO_LANGUAGE:
            return name
    return ""

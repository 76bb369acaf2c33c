"""Syntax errors as tree-sitter's grammars see them.

Every grammar also rejects some valid code: macros, or syntax that is newer than it is. So an error counts
only with a second sign, which valid code does not give, such as a bracket without its partner.
"""

import importlib
import re
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from pi_core.system.imports import importing

if TYPE_CHECKING:
    from tree_sitter import Node

_NO_VALUE = r"(?<!operator) :?= [;}] "


class Grammar(NamedTuple):
    module: str
    function: str = "language"
    quotes: str = "\"'`"  # those that come in pairs
    block_end: bytes = b""  # a keyword that closes blocks
    unreadable: bytes = b""  # a pattern for text that the grammar cannot judge


class SyntaxFault(NamedTuple):
    line: int
    reason: str


PYTHON = Grammar("tree_sitter_python")
_TYPESCRIPT = Grammar("tree_sitter_typescript", "language_typescript")
_JAVASCRIPT = Grammar("tree_sitter_javascript", unreadable=rb"@flow\b|\{%|<%")
# Each branch of a conditional may open the same bracket.
_C_FAMILY = Grammar("tree_sitter_cpp", unreadable=rb"(?m)^\s*#\s*(?:el|if 0)|^\s*#.*[{}]|\\\r?$")
GRAMMARS = {
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
    ".tsx": _TYPESCRIPT._replace(function="language_tsx"),
    ".go": Grammar("tree_sitter_go"),
    ".rs": Grammar("tree_sitter_rust", quotes='"'),
    ".java": Grammar("tree_sitter_java"),
    ".rb": Grammar("tree_sitter_ruby", block_end=b"end"),
    ".php": Grammar("tree_sitter_php", "language_php"),
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp"), _C_FAMILY),
}


def parse(grammar: Grammar, source: bytes) -> "Node":
    with importing("tree_sitter"):
        from tree_sitter import Language, Parser
    with importing(grammar.module):
        module = importlib.import_module(grammar.module)

    return Parser(Language(getattr(module, grammar.function)())).parse(source).root_node


def new_fault(grammar: Grammar, before: bytes, after: bytes) -> SyntaxFault | None:
    """What is wrong with `after`, and was not with `before`."""
    new = parse(grammar, after)
    if not new.has_error:
        return None
    if grammar.unreadable and len(re.findall(grammar.unreadable, after)) != len(
        re.findall(grammar.unreadable, before)
    ):
        return None
    reason = _second_sign(grammar, new, after)
    if not reason or ((old := parse(grammar, before)).has_error and _second_sign(grammar, old, before)):
        return None
    rows = zip(count(), before.split(b"\n"), after.split(b"\n"))
    changed_row = next((row for row, was, now in rows if was != now), before.count(b"\n"))
    row = next((row for row in _error_rows(new) if row >= changed_row), changed_row)
    return SyntaxFault(row + 1, reason)


def _second_sign(grammar: Grammar, root: "Node", source: bytes) -> str | None:
    if grammar.block_end and not parse(grammar, b"%s\n%s\n" % (source, grammar.block_end)).has_error:
        return f"an {grammar.block_end.decode()} is missing"
    tokens = " ".join(_tokens(root))
    if quote := next((quote for quote in grammar.quotes if tokens.count(quote) % 2), None):
        return f"a {quote} has no partner"
    # After an error, a parser may take comments and strings for code. So a plain lexer has to agree.
    sign = _sign_in(tokens)
    return sign if sign and _sign_in(" ".join(_lexed_tokens(grammar, source))) else None


def _sign_in(tokens: str) -> str | None:
    for opener, closer in ("{}", "()", "[]"):
        if surplus := tokens.count(opener) - tokens.count(closer):
            return f"a {opener if surplus > 0 else closer} has no partner"
    return "an = has no value" if re.search(_NO_VALUE, f"{tokens} ") else None


def _lexed_tokens(grammar: Grammar, source: bytes) -> Iterator[str]:
    with importing("pygments.token"):
        from pygments.token import Comment, Literal, is_token_subtype
    with importing("pygments.lexers"):
        from pygments.lexers import get_lexer_by_name

    lexer = get_lexer_by_name(grammar.module.removeprefix("tree_sitter_"))
    for kind, text in lexer.get_tokens(source.decode(errors="replace")):
        if text.strip():
            is_text = is_token_subtype(kind, Literal) or is_token_subtype(kind, Comment)
            yield "text" if is_text and kind is not Comment.Preproc else text


def _tokens(root: "Node") -> Iterator[str]:
    """Punctuation and keywords as they are; of names, comments and the text of strings, only their kind."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count:
            pending += reversed(node.children)
        elif not node.is_missing:
            yield node.type


def _error_rows(root: "Node") -> Iterator[int]:
    """In the order of the file."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            yield node.start_point[0]
        pending += [child for child in reversed(node.children) if child.has_error]

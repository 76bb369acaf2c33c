"""Syntax colours, from Pygments' lexers."""

from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from rich.segment import Segment

from pi_cli.render.rows import split_lines, text_of
from pi_cli.render.theme import Theme
from pi_core.system.imports import importing

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_LINE = 1000  # some lexers take quadratic time on longer ones
_ROLES = {
    ("Keyword",): "keyword",
    ("Keyword", "Type"): "type",
    ("Keyword", "Constant"): "number",
    ("Operator", "Word"): "keyword",
    ("Literal", "String"): "string",
    ("Literal", "Number"): "number",
    ("Comment",): "comment",
    ("Comment", "Preproc"): "keyword",
    ("Name", "Function"): "function",
    ("Name", "Decorator"): "function",
    ("Name", "Tag"): "function",
    ("Name", "Attribute"): "type",
    ("Name", "Builtin"): "type",
    ("Name", "Class"): "type",
    ("Name", "Exception"): "type",
    ("Generic", "Inserted"): "success",
    ("Generic", "Deleted"): "error",
    ("Generic", "Heading"): "heading",
    ("Generic", "Subheading"): "accent",
    ("Generic", "Prompt"): "muted",
}


@cache
def lexer_index() -> dict[str, str]:
    """By language name, file suffix or file name. Pygments' own look-up scans plug-ins on each miss."""
    with importing("pygments.lexers"):
        from pygments.lexers import get_all_lexers

    lexers = [(names, patterns) for _, names, patterns, _ in get_all_lexers(plugins=False) if names]
    by_file = {file.removeprefix("*.").lower(): names[0] for names, files in lexers[::-1] for file in files}
    return by_file | {name: names[0] for names, _ in lexers for name in names}


@cache
def _lexer(alias: str) -> "Lexer":
    with importing("pygments.lexers"):
        from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(alias)


def tokens(code: str, language: str) -> list[tuple[str, str | None]]:
    """`code` in runs, each with its role in a theme. `language` is a name or a file's path."""
    name = language.lower().rpartition("/")[2]
    alias = name and (lexer_index().get(name) or lexer_index().get(name.rpartition(".")[2]))
    if not alias or max(map(len, code.split("\n"))) > MAX_LINE:
        return [(code, None)]
    found = _lexer(alias).get_tokens_unprocessed(code + "\n")
    runs = groupby(found, lambda token: _ROLES.get(token[1][:2]) or _ROLES.get(token[1][:1]))
    return [("".join([token[2] for token in run]), role) for role, run in runs]


@lru_cache(32)
def highlight(code: str, language: str, theme: Theme) -> list[list[Segment]]:
    """One list of segments for each line of `code`."""
    found = tokens(code, language if theme.highlights else "")
    runs = [Segment(text, getattr(theme, role) if role else None) for text, role in found]
    if text_of(runs) != code + "\n":  # not lexed, or by one of the few lexers that rewrite their input
        return split_lines([Segment(code)])
    return split_lines(runs)[:-1]

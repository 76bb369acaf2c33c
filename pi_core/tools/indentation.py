"""Text that an edit quotes rightly but for its indentation. In doubt, nothing here applies."""

from collections.abc import Callable, Iterator
from functools import partial

TAB_WIDTHS = (4, 2, 8)
Reindent = Callable[[str], str | None]  # from the model's indentation to the file's; `None` if there is none


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indentations(text: str) -> list[str]:
    return [_indentation(line) for line in text.split("\n") if line.strip()]


def find_reindent(text: str, old: str) -> Reindent | None:
    """The one rule by which `old` becomes text that is there, if its lines stand only once in `text`."""
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    bare = "".join(f"\n{line.strip()}" for line in lines)
    sought = "".join(f"\n{line.strip()}" for line in wanted)
    start = bare.find(sought)
    if not (wanted[0].strip() and wanted[-1].strip()) or start < 0 or bare.find(sought, start + 1) >= 0:
        return None
    row = bare.count("\n", 0, start)
    given, real = _indentations(old), _indentations("\n".join(lines[row : row + len(wanted)]))
    return next((rule for rule in _rules(given, real) if list(map(rule, given)) == real), None)


def _rules(given: list[str], real: list[str]) -> Iterator[Reindent]:
    if len(given) > 1:  # one line at another depth may well be another line
        yield partial(_shifted, given[0], real[0])
    for width in TAB_WIDTHS:
        yield partial(_converted, " " * width, "\t")
        yield partial(_converted, "\t", " " * width)


def _shifted(given: str, real: str, indentation: str) -> str | None:
    if len(set(given + real + indentation)) > 1:  # tabs and spaces
        return None
    depth = len(indentation) + len(real) - len(given)
    return None if depth < 0 else (real or given)[:1] * depth


def _converted(given: str, real: str, indentation: str) -> str | None:
    levels = len(indentation) // len(given)
    return real * levels if indentation == given * levels else None


def reindented(text: str, rule: Reindent) -> str | None:
    lines = []
    for line in text.split("\n"):
        indentation = rule(_indentation(line)) if line.strip() else ""
        if indentation is None:
            return None
        lines.append(indentation + line.lstrip(" \t"))
    return "\n".join(lines)


def is_indented_alike(old: str, new: str) -> bool:
    """Whether `new` makes the same mistake. If it begins at another depth, it may be right as it is."""
    if not new.strip("\n"):
        return True
    ends_in_blanks = new.rpartition("\n")[2].isspace()
    starts_alike = old.startswith("\n") == new.startswith("\n")
    return starts_alike and _indentations(old)[:1] == _indentations(new)[:1] and not ends_in_blanks

"""The syntax error that a change has brought into a file.

A false alarm costs the model turns and may make it damage good code, so in doubt this says nothing.
"""

import json
import re
import symtable
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from pi_core.system.imports import importing
from pi_core.tools.grammars import GRAMMARS, PYTHON, SyntaxFault, new_fault, parse

MAX_CHECKED_BYTES = 512 * 1024
_PARSED_NAME = "<changed file>"
# Lines that may be valid for the project's Python, though neither pi's own nor the grammar knows them.
_NEWER_PYTHON = {
    (3, 13): r"\b(?:class|def|type) \w+\[",
    (3, 14): r"\bexcept\*? [^(]+,|\b[rR]?[tT][rR]?['\"]",
    (3, 15): r"^\s*lazy (?:import|from) |[\[({]\s*\*.* for ",
}
_JSON_WITH_COMMENTS = r"[jt]sconfig|devcontainer|/\.(?:vscode|zed)/|/\.\w+rc\b|/(?:deno|biome|turbo)\.json"


def syntax_warning(path: Path, before: bytes | None, after: bytes) -> str:
    """A line to add to the result, or nothing. `before` is `None` for a new file. Blocks."""
    if max(len(after), len(before or b"")) > MAX_CHECKED_BYTES or not after.strip():
        return ""
    try:
        fault = _new_fault(path, before or b"", after)
    except (ValueError, RecursionError, MemoryError):  # a parser's ways to give up, as on deep nesting
        return ""
    return (
        f"\n[It is saved, but now has a syntax error near line {fault.line}: {fault.reason}.]"
        if fault
        else ""
    )


def _new_fault(path: Path, before: bytes, after: bytes) -> SyntaxFault | None:
    if grammar := GRAMMARS.get(path.suffix):
        return new_fault(grammar, before, after)
    check = _CHECKS.get(path.suffix)
    if check is None or (check is _json_fault and re.search(_JSON_WITH_COMMENTS, str(path))):
        return None
    fault = check(after)
    return None if fault and before.strip() and check(before) else fault


def _python_fault(source: bytes) -> SyntaxFault | None:
    """Python's own parser sees faults of indentation too, but only the grammar knows later versions."""
    warnings.filterwarnings("ignore", module=_PARSED_NAME)  # they would be printed over the screen
    try:
        symtable.symtable(source, _PARSED_NAME, "exec")  # type: ignore[arg-type]  # it builds no tree for us
    except SyntaxError as error:
        newer = (pattern for version, pattern in _NEWER_PYTHON.items() if version > sys.version_info)
        if isinstance(error, IndentationError) or (
            not any(re.search(pattern, error.text or "") for pattern in newer)
            and parse(PYTHON, source).has_error
        ):
            return SyntaxFault(error.lineno or 1, error.msg.rstrip("."))
    return None


def _json_fault(source: bytes) -> SyntaxFault | None:
    try:
        json.loads(source)
    except json.JSONDecodeError as error:
        is_other_dialect = error.msg == "Extra data" and error.colno == 1 and error.doc[error.pos] in "{["
        if not (is_other_dialect or re.search(r"(?m)(^|\s)(//|/\*)|\{\{|\{%|<%", error.doc)):
            return SyntaxFault(error.lineno, error.msg.removesuffix(" at"))
    return None


def _toml_fault(source: bytes) -> SyntaxFault | None:
    with importing("tomllib"):
        import tomllib

    text = source.decode("utf-8-sig")
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # A template, or an inline table as TOML 1.1 allows it: over several lines, or with a last comma.
        if not re.search(r"(?m)\{\{|\{%|[=\[,]\s*\{[^}\n]*$|,\s*\}", text):
            reason, _, place = str(error).rpartition(" (at ")
            line = re.search(r"\d+", place)
            return SyntaxFault(int(line[0]) if line else len(text.splitlines()), reason)
    return None


_CHECKS: dict[str, Callable[[bytes], SyntaxFault | None]] = {
    ".py": _python_fault,
    ".pyi": _python_fault,
    ".json": _json_fault,
    ".toml": _toml_fault,
}

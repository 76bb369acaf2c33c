"""Tools' names in the form that every API takes."""

import re
import zlib
from fnmatch import fnmatchcase

MAX_NAME = 64
MCP_PREFIX = "mcp__"


def is_portable(name: str) -> bool:
    return len(name) <= MAX_NAME and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name) is not None


def matches_name(name: str, pattern: str) -> bool:
    """A user writes an MCP server or its tool as it calls itself, though pi's names have only `_`."""
    if not name.startswith(MCP_PREFIX):
        return fnmatchcase(name.lower(), pattern.lower())
    plain = re.sub(r"(\[.+?\])|[^A-Za-z0-9*?]", lambda found: found[1] or "_", pattern)
    shortened = with_checksum(plain, pattern.split("__", 2)[-1])
    return fnmatchcase(name.lower(), plain.lower()) or name.lower() == shortened.lower()


def portable_name(name: str) -> str:
    return name if is_portable(name) else with_checksum(plain_characters(f"_{name}"), name)


def plain_characters(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def with_checksum(name: str, source: str) -> str:
    """`name`, cut to fit, with an ending that tells it from those of other sources."""
    ending = f"_{checksum(source)}"
    return name[: MAX_NAME - len(ending)] + ending


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"

"""Reads session files, and damaged ones as far as they go."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pi_core.ai.messages import Json
from pi_core.errors import ConfigError
from pi_core.log.entries import VERSION, CustomMessageEntry, Entry, Header, KnownEntry
from pi_core.log.lines import parse_object
from pi_core.log.migrations import mark_cut

LOST_FOLDER = "?"
_FILE_NAME = r"\d{4}-\d\d-\d\dT[\d-]+Z_([0-9a-f-]{36})\.jsonl"
_ENTRY = msgspec.json.Decoder(KnownEntry)
_CONVERSATION_TYPES = ("message", "custom_message", "compaction", "context_edit", "branch_summary")
_BLOCK_TYPES = ("text", "image", "thinking", "toolCall")
_FREE_FORM = ("arguments", "data", "details", "parameters", "sections")
_EXPENDABLE = ("timestamp", "usage", "stopReason")  # given up in this order
_REQUIRED: Json = {
    **dict.fromkeys(("output", "parentId", "text", "thinking", "toolName"), ""),
    **dict.fromkeys(("cancelled", "display", "isError", "truncated"), False),
    "arguments": {},
    "content": [],
    "replacement": None,
    "stopReason": "stop",
}


def _convert(data: Json | None, shape: Any) -> Any:
    """`data` as a `shape`, or `None`. One odd field should not cost a whole message."""
    for count in range(len(_EXPENDABLE) + 1):
        with suppress(msgspec.ValidationError, RecursionError):
            return msgspec.convert(_mended(data, _EXPENDABLE[:count]), shape, strict=False)
    return None


def _mended(value: Any, dropped: tuple[str, ...]) -> Any:
    """Without nulls and unknown blocks, and with every field that some shape requires."""
    if isinstance(value, list):
        known = (v for v in value if not isinstance(v, dict) or v.get("type", "text") in _BLOCK_TYPES)
        return [_mended(item, dropped) for item in known if item is not None]
    if not isinstance(value, dict):
        return value
    return _REQUIRED | {
        key: item if key in _FREE_FORM else _mended(item, dropped)
        for key, item in value.items()
        if key not in dropped and (item is not None or key == "parentId")
    }


def read_header(lines: Iterable[bytes], path: Path) -> Header:
    """Consumes `lines` up to and including the header."""
    first = next((line for line in lines if line.strip()), b"")
    data = parse_object(first)
    # If the line is damaged, the name that pi gave the file still tells the id. The folder stays unknown.
    if first and data is None and (named := re.fullmatch(_FILE_NAME, path.name)):
        return Header(version=VERSION, id=named[1], cwd=LOST_FOLDER)
    header: Header | None = _convert(data, Header) if data and data.get("type") == "session" else None
    if header is None:
        raise ConfigError(f"{path} is not a pi session: it lacks the header line. `pi sessions` lists them.")
    if header.version > VERSION:
        raise ConfigError(f"{path} has session format {header.version}. Upgrade pi to open it.")
    return header


def parse_entry(line: bytes) -> tuple[Entry | None, bool]:
    """The line's entry, if any, and whether part of the conversation could not be read."""
    try:
        return _ENTRY.decode(line), False
    except (ValueError, RecursionError):
        data = parse_object(line)
    if entry := _convert(data, KnownEntry):
        return entry, False
    return _convert(data, Entry), data is None or data.get("type") in _CONVERSATION_TYPES


def read_entries(lines: Iterable[bytes]) -> tuple[dict[str, Entry], int]:
    """The entries by id, and how many were damaged. A parent always comes before its children."""
    entries: dict[str, Entry] = {}
    damaged, torn, in_order = 0, False, True
    for line in lines:
        if line.isspace():
            continue
        entry, unreadable = parse_entry(line)
        torn = entry is None  # in mid-file it was reported when it was last, unless a child misses it
        if entry and entry.id not in entries:
            in_order &= entry.parent_id is None or entry.parent_id in entries
            if unreadable:
                damaged += 1
            if isinstance(entry, CustomMessageEntry):
                mark_cut(entry)
            entries[entry.id] = entry
    entries, orphans = (entries, 0) if in_order else _parents_first(entries)
    if torn:
        damaged += 1
    return entries, damaged + orphans


def _parents_first(entries: dict[str, Entry]) -> tuple[dict[str, Entry], int]:
    """An entry whose parent is lost, or descends from it, follows the entry before it. Counts those."""
    placed: dict[str, Entry] = {}
    orphans = 0
    for entry in entries.values():
        lineage: dict[str, Entry] = {}
        while entry.id not in placed and entry.id not in lineage:
            lineage[entry.id] = entry
            entry = entries.get(entry.parent_id or entry.id, entry)
        for member in reversed(lineage.values()):
            if member.parent_id is not None and member.parent_id not in placed:
                member.parent_id = next(reversed(placed), None)
                orphans += 1
            placed[member.id] = member
    return placed, orphans

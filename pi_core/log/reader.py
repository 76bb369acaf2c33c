"""Reads session files: damaged ones as far as they go, old versions through an upgrade."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json
from pi_core.errors import ConfigError
from pi_core.log.entries import VERSION, Entry, Header, KnownEntry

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


def parse_object(line: bytes) -> Json | None:
    """The slow, forgiving way to read a line: past a BOM, a crash's NUL bytes and half surrogates."""
    text = line.strip(b"\0\r\n").rpartition(b"\0")[2].decode("utf-8-sig", "replace")
    try:
        data = scrub_json(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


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
    data = parse_object(next((line for line in lines if line.strip()), b""))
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


def upgrade(lines: Iterable[bytes], version: int) -> bytes:
    """A whole file of version 1 or 2 as version 3. Lines that cannot be read stay as they are."""
    upgraded: list[bytes] = []
    count = 0
    for line in lines:
        data = parse_object(line)
        if data is None:
            upgraded.append(line.rstrip(b"\n"))
            continue
        if data.get("type") == "session":
            data["version"] = VERSION
        elif version < 2:
            count += 1
            data |= {"id": f"{count:08x}", "parentId": f"{count - 1:08x}" if count > 1 else None}
            if isinstance(data.get("firstKeptEntryIndex"), int):
                data["firstKeptEntryId"] = f"{data.pop('firstKeptEntryIndex'):08x}"
        if isinstance(message := data.get("message"), dict) and message.get("role") == "hookMessage":
            message["role"] = "custom"
        upgraded.append(msgspec.json.encode(data))
    return b"\n".join(upgraded) + b"\n"

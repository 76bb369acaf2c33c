"""Reads session files: damaged ones as far as they go, old versions through an upgrade."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from pi_core.ai.messages import Json
from pi_core.ai.unicode import scrub_json
from pi_core.config.errors import ConfigError
from pi_core.session.entries import VERSION, Entry, Header, KnownEntry

_ENTRY = msgspec.json.Decoder(KnownEntry)
_CONVERSATION_TYPES = ("message", "custom_message", "compaction", "context_edit", "branch_summary")


def parse_object(line: bytes) -> Json | None:
    """The slow, forgiving way to read a line: past a BOM, a crash's NUL bytes and half surrogates."""
    text = line.strip(b"\0\r\n").rpartition(b"\0")[2].decode("utf-8-sig", "replace")
    try:
        data = scrub_json(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _convert(data: Json | None, shape: Any) -> Any:
    try:
        return msgspec.convert(data, shape, strict=False)
    except msgspec.ValidationError:
        return None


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
    damaged, torn, previous = 0, False, None
    for line in lines:
        if line.isspace():
            continue
        entry, unreadable = parse_entry(line)
        torn = entry is None  # in mid-file it was reported when it was last, unless a child misses it
        if entry is None or entry.id in entries:
            continue
        if entry.parent_id is not None and entry.parent_id not in entries:
            entry.parent_id, unreadable = previous, True
        damaged += unreadable
        entries[entry.id] = entry
        previous = entry.id
    return entries, damaged + torn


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

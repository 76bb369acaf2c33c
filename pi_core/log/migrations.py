"""Brings what earlier versions wrote up to today's form."""

from collections.abc import Iterable

import msgspec

from pi_core.agent.messages import InjectionDetails
from pi_core.ai.messages import read_as, text_of
from pi_core.log.entries import VERSION, CustomMessageEntry
from pi_core.log.lines import parse_object


def mark_cut(entry: CustomMessageEntry) -> None:
    """In the files of pi 0.1, only the text of a note says that the reply before it was cut."""
    is_note = entry.custom_type in ("ttsr-injection", "edit-guard")
    if is_note and text_of(entry.content).startswith("<system-interrupt"):
        details = read_as(entry.details, InjectionDetails) or InjectionDetails()
        entry.details = msgspec.to_builtins(InjectionDetails(details.rules, cut=True))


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

"""Finds the sessions of a folder."""

import mmap
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from pi_core.ai.messages import Text, UserMessage, text_of
from pi_core.ai.unicode import scrub
from pi_core.config.paths import data_dir
from pi_core.config.skills import as_typed
from pi_core.errors import ConfigError
from pi_core.log.entries import MessageEntry, SessionName
from pi_core.log.reader import LOST_FOLDER, parse_entry, read_header

MAX_NAME_BYTES = 200


class SessionInfo(Struct):
    path: Path
    id: str
    name: str | None
    first_prompt: str
    modified: float
    cwd: str  # the folder in which it began


def short_id(session_id: str) -> str:
    """Enough of a generated id to find it by. One that the user chose stays whole."""
    if not re.fullmatch(r"[0-9a-f-]{36}", session_id):
        return session_id
    return session_id[: 18 if session_id[14] == "7" else 8]  # upstream's begin with the time


def sessions_dir(cwd: Path) -> Path:
    """Upstream's name for the folder. Two paths can share one, so each header says whose it is."""
    name = os.fsencode(re.sub(r"[/\\:]", "-", str(cwd).removeprefix("/")))
    if len(name) > MAX_NAME_BYTES:
        name = b"%s-%08x" % (name[:MAX_NAME_BYTES].decode(errors="ignore").encode(), zlib.crc32(name))
    return data_dir() / "sessions" / f"--{os.fsdecode(name)}--"


def iter_sessions(folder: Path, cwd: Path | None, warnings: list[str] | None = None) -> Iterator[SessionInfo]:
    """Those in `folder` that began in `cwd`, or anywhere, the last used first. Broken ones are named."""
    try:
        with os.scandir(folder) as listing:
            files = [
                (file.stat().st_mtime, file.path)
                for file in listing
                if file.name.endswith(".jsonl") and file.is_file()
            ]
    except OSError:
        return
    for modified, path in sorted(files, reverse=True):
        try:
            info = _describe(Path(path), modified, scrub(str(cwd)) if cwd else None)
        except (FileNotFoundError, ValueError):  # gone or empty
            continue
        except (OSError, ConfigError) as error:
            if warnings is not None:
                warnings.append(f"Passed over a later session. {error}")
            continue
        if info:
            yield info


def list_sessions(cwd: Path, folder: Path | None = None) -> list[SessionInfo]:
    """The sessions that began in `cwd`, the last used first. `folder` keeps them, if not the usual one."""
    return list(iter_sessions(folder or sessions_dir(cwd), cwd))


def list_all_sessions(folder: Path) -> list[SessionInfo]:
    """Those of every working folder: in the usual places, and in `folder`."""
    folders = dict.fromkeys([folder, *(data_dir() / "sessions").glob("*")])
    return sorted(
        (info for each in folders for info in iter_sessions(each, None)), key=lambda info: -info.modified
    )


def latest_session(cwd: Path, folder: Path, warnings: list[str] | None = None) -> Path | None:
    return next((info.path for info in iter_sessions(folder, cwd, warnings)), None)


def find_session(reference: str, cwd: Path, folder: Path | None = None) -> Path:
    """The file that a path, a name or the start of an id means. An id may be another folder's."""
    if not reference:
        raise ConfigError("The session's id is empty. `pi sessions` lists the ids.")
    path = cwd / os.path.expanduser(reference)
    if os.path.isfile(path):
        return path
    wanted = reference.casefold()
    here = list_sessions(cwd, folder)
    matches = (
        [info.path for info in here if info.id == reference]
        or [
            info.path
            for info in here
            if info.id.casefold().startswith(wanted) or (info.name or "").casefold() == wanted
        ]
        or [
            other
            for other in (data_dir() / "sessions").glob("*/*.jsonl")
            if other.stem.partition("_")[2].startswith(wanted)
        ]
    )
    if len(matches) != 1:
        count = f"{len(matches)} sessions match" if matches else "No session matches"
        raise ConfigError(f"{count} {reference!r}. `pi sessions` lists their ids.")
    return matches[0]


def _describe(path: Path, modified: float, cwd: str | None) -> SessionInfo | None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        lines = iter(data.readline, b"")
        header = read_header(lines, path)
        if cwd and header.cwd not in (cwd, LOST_FOLDER):
            return None
        entries = (parse_entry(line)[0] for line in lines if b'"user"' in line)
        messages = (entry.message for entry in entries if isinstance(entry, MessageEntry))
        prompt = next((_own_words(m) for m in messages if isinstance(m, UserMessage)), "")
        return SessionInfo(path, header.id, _latest_name(data), as_typed(prompt)[:500], modified, header.cwd)


def _own_words(prompt: UserMessage) -> str:
    """Without piped input and attached files, unless those are all that it has."""
    blocks = [] if isinstance(prompt.content, str) else prompt.content
    texts = (block.text for block in blocks if isinstance(block, Text))
    typed = next((text for text in texts if not text.startswith(("<stdin>", "<file name="))), "")
    return typed or text_of(prompt.content)


def _latest_name(data: mmap.mmap) -> str | None:
    end = len(data)
    while (found := data.rfind(b'"session_info"', 0, end)) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        data.seek(end)
        if isinstance(entry := parse_entry(data.readline())[0], SessionName):
            return entry.name
    return None

"""The append-only JSONL tree that is the truth about a session."""

import io
import os
import uuid
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from pi_core.ai.unicode import encode_json, scrub
from pi_core.errors import ConfigError
from pi_core.log.entries import VERSION, Entry, Header, Link, new_entry_id
from pi_core.log.migrations import upgrade
from pi_core.log.reader import LOST_FOLDER, parse_entry, read_entries, read_header
from pi_core.log.tree import EntryTree
from pi_core.system.files import make_private_dir, write_private
from pi_core.system.locks import lock

E = TypeVar("E", bound=Entry)


class SessionLog(EntryTree):
    """Entries wait in memory until `save`, and stay there while the disk refuses them.

    So the file always holds a prefix of the entries, and none points at an unsaved parent.
    """

    def __init__(self, header: Header, path: Path | None) -> None:
        super().__init__(header, path)
        self.damaged = 0  # lines that could not be read
        self._descriptor: int | None = None
        self._unsaved = bytearray()

    @classmethod
    def create(
        cls, cwd: Path, folder: Path | None, parent: Path | None = None, session_id: str | None = None
    ) -> "SessionLog":
        """A new session in `folder`. With a `parent` file, it records where it came from."""
        origin = scrub(str(parent)) if parent else None
        header = Header(
            version=VERSION, id=session_id or str(uuid.uuid4()), cwd=scrub(str(cwd)), parent_session=origin
        )
        name = f"{header.timestamp.replace(':', '-').replace('.', '-')}_{header.id}.jsonl"
        log = cls(header, folder and folder / name)
        log._unsaved += msgspec.json.encode(header) + b"\n"
        return log

    @classmethod
    def fork(
        cls, source: Path, cwd: Path, folder: Path | None, session_id: str | None = None
    ) -> "SessionLog":
        """A new session that starts as a copy of every line of `source`."""
        log = cls.create(cwd, folder, source, session_id)
        lines = io.BytesIO(source.read_bytes())
        version = read_header(lines, source).version
        body = upgrade(lines, version) if version < VERSION else lines.read()
        log._load(io.BytesIO(body))
        if folder:
            log._unsaved += body if body.endswith(b"\n") or not body else body + b"\n"
        return log

    @classmethod
    def copy_of(cls, tree: EntryTree, cwd: Path) -> "SessionLog":
        """A fork of a session that is kept in memory only."""
        log = cls.create(cwd, None)
        log.entries, log.leaf_id = dict(tree.entries), tree.leaf_id
        return log

    @classmethod
    def fork_before(cls, tree: EntryTree, entry_id: str, cwd: Path, folder: Path | None) -> "SessionLog":
        """A new session with only the entries that lead up to `entry_id`."""
        source = tree.path if tree.saved else None
        log = cls.create(cwd, folder if source else None, source)
        log.entries = {entry.id: entry for entry in tree.branch(entry_id)[:-1]}
        log.leaf_id = next(reversed(log.entries), None)
        if source:  # its lines hold fields and kinds of entry that are not kept in memory
            lines: dict[str, bytes] = {}
            for line in source.read_bytes().split(b"\n"):
                if (entry := parse_entry(line)[0]) and entry.id in log.entries:
                    lines.setdefault(entry.id, line)
            log._unsaved += b"".join(lines[each] + b"\n" for each in log.entries)
        return log

    @classmethod
    def resume(cls, path: Path) -> "SessionLog":
        """Open `path` as its only writer. Raises `BlockingIOError` if it already has one."""
        descriptor = _open_locked(path, 0)
        try:
            with open(descriptor, "rb", closefd=False, buffering=1 << 16) as file:
                log = cls(read_header(file, path), path)
                if log.header.version < VERSION:
                    file.seek(0)
                    write_private(path, upgrade(file, log.header.version))
                    log = cls.resume(path)
                    os.close(descriptor)
                    return log
                log._load(file)
                log.damaged += log.header.cwd == LOST_FOLDER
                file.seek(-1, os.SEEK_END)
                log._unsaved += b"" if file.read(1) == b"\n" else b"\n"
        except (OSError, ConfigError):
            os.close(descriptor)
            raise
        log._descriptor, log.saved = descriptor, True
        return log

    def _load(self, file: BinaryIO) -> None:
        self.entries, self.damaged = read_entries(file)
        self.leaf_id = next(reversed(self.entries), None)

    def next_link(self) -> Link:
        """Places a new entry under the leaf, as in `SessionName(name, **log.next_link())`."""
        while (entry_id := new_entry_id()) in self.entries:
            pass
        return Link(id=entry_id, parent_id=self.leaf_id)

    def append(self, entry: E) -> E:
        """The entry becomes the leaf."""
        try:
            line = msgspec.json.encode(entry)
        except UnicodeEncodeError:  # what is kept in memory must be what a resume would read
            line = encode_json(entry)
            entry = msgspec.json.decode(line, type=type(entry))
        if self.path:
            self._unsaved += line + b"\n"
        self.entries[entry.id] = entry
        self.leaf_id = entry.id
        return entry

    def save(self, *, sync: bool = False) -> str | None:
        """Write what is waiting; with `sync`, safe from a power cut too. Returns what went wrong, if any."""
        if self.path is None:
            return None
        try:
            if self._descriptor is not None and _is_replaced(self.path, self._descriptor):
                self._follow_replacement(self.path, self._descriptor)
            elif self._descriptor is None or not os.fstat(self._descriptor).st_nlink:
                self._create_file(self.path)
            assert self._descriptor is not None
            while self._unsaved:
                del self._unsaved[: os.write(self._descriptor, self._unsaved)]
            if sync:
                os.fsync(self._descriptor)
        except OSError as error:
            return (
                f"Cannot save the session to {self.path}: {error.strerror}. Free some space or make the "
                "folder writable, then go on, or run without saving."
            )
        return None

    def _create_file(self, path: Path) -> None:
        """Make the file, or make it again, from its open descriptor, if someone deleted it."""
        earlier = b""
        if self._descriptor is not None:
            earlier = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
        make_private_dir(path.parent)
        descriptor = _open_locked(path, os.O_CREAT | os.O_EXCL)
        self.close()
        self._unsaved[:0] = earlier
        self._descriptor, self.saved = descriptor, True

    def _follow_replacement(self, path: Path, old: int) -> None:
        """An editor or a sync program has put another file there. It keeps its edits, and gets the rest."""
        try:
            descriptor = _open_locked(path, 0)
        except (BlockingIOError, PermissionError):
            return self._move_aside(path)
        content = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        if self.header.id.encode() not in content.partition(b"\n")[0]:
            os.close(descriptor)
            return self._move_aside(path)
        present = read_entries(io.BytesIO(content))[0]
        mine = io.BytesIO(os.pread(old, os.fstat(old).st_size, 0) + self._unsaved).readlines()[1:]
        lacking = (line for line in mine if (entry := parse_entry(line)[0]) and entry.id not in present)
        self._unsaved = bytearray(b"\n" * (not content.endswith(b"\n")) + b"".join(lacking))
        self.close()
        self._descriptor = descriptor
        return None

    def _move_aside(self, path: Path) -> None:
        self.path = path.with_name(f"{new_entry_id()}-{path.name}")
        self._create_file(self.path)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _is_replaced(path: Path, descriptor: int) -> bool:
    try:
        return not os.path.samestat(os.stat(path), os.fstat(descriptor))
    except (FileNotFoundError, NotADirectoryError):
        return False


def _open_locked(path: Path, flags: int) -> int:
    """The lock is on the file itself, so that it goes when its process does."""
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600)
    try:
        lock(descriptor, wait=False)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor

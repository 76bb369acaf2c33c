"""The record of what each prompt changed in a project. It is on disk before anything changes."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from msgspec import Struct, field

from pi_core.config.paths import data_dir
from pi_core.system.files import DRAFT_NAME, make_private_dir, replacing
from pi_core.system.locks import lock
from pi_core.undo.objects import Objects, blob_id
from pi_core.undo.snapshot import FileState, Scan, Snapshot, same

T = TypeVar("T")
MAX_STEPS = 100
MAX_STORE_BYTES = 1 << 30
MAX_IDLE_SECONDS = 30 * 24 * 3600
HEARTBEAT_SECONDS = 0.2
LONG_CALL_NS = 10 * 10**9


class PathChange(Struct, array_like=True):
    before: FileState | None
    after: FileState | None


ConcurrentChanges = list[tuple[bytes, PathChange]]  # what others changed while a call ran, in order


class Step(Struct):
    """One prompt's changes."""

    started: int  # in nanoseconds; names and orders the steps
    session_id: str
    prompt_id: str
    prompt: str
    changes: dict[bytes, PathChange] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    undone: int = 0  # when; steps undone together are redone together

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def add(self, path: bytes, change: PathChange) -> None:
        earlier = self.changes.pop(path, None)
        if earlier and (same(earlier.after, change.before) or same(earlier.before, change.before)):
            change = PathChange(earlier.before, change.after)
        elif earlier:
            self.note(f"{show(path)} was also changed by hand during the prompt; it goes back only that far.")
        if not same(change.before, change.after):
            self.changes[path] = change


class CallRecord(Struct):
    """A tool call under way. Its file stays locked while pi lives, and its time says when pi last did."""

    step: Step
    before: Snapshot


class OpenCall(Struct):
    call: CallRecord
    path: Path
    file: BinaryIO


def show(path: bytes) -> str:
    return path.decode(errors="replace")


def _load(path: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _save(path: Path, value: object) -> None:
    with replacing(path, sync=False) as file:
        file.write(msgspec.msgpack.encode(value))


def _exclude_concurrent(before: Snapshot, concurrent: ConcurrentChanges) -> None:
    """Count the others' changes as made before the call began."""
    for path, change in concurrent:
        if not os.path.isabs(path) and before.covers(path) and same(before.entries.get(path), change.before):
            before.entries.pop(path, None)
            before.entries |= {path: change.after} if change.after else {}


class Journal:
    """Every method blocks. Several processes may share one journal."""

    def __init__(self, root: str) -> None:
        self.root = os.fsencode(root)
        self.folder = data_dir() / "checkpoints" / blob_id(self.root).decode()[:20]
        self.objects = Objects(self.folder / "git", Path(root))

    @contextmanager
    def locked(self) -> Iterator[None]:
        path = make_private_dir(self.folder) / "lock"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            lock(file, wait=True)
            self._recover()
            yield

    def steps(self) -> list[Step]:
        """Oldest first."""
        return [step for path in sorted(self.folder.glob("*.step")) if (step := _load(path, Step))]

    def save(self, step: Step) -> None:
        _save(self._path(step), step)

    def _path(self, step: Step) -> Path:
        return self.folder / f"{step.started}.step"

    def snapshot(self, only: list[bytes] | None = None) -> Snapshot:
        """Save these paths, or else the whole project, as they are now."""
        if only is not None:
            return Scan(self.root, {}).paths(only, self.objects)
        known = _load(self.folder / "known", dict[bytes, FileState]) or {}
        snapshot = Scan(self.root, known).project(self.objects)
        if snapshot.entries != known:
            _save(self.folder / "known", snapshot.entries)
        return snapshot

    def begin(self, step: Step, target: str | None) -> OpenCall:
        """Save the file `target`, or else the whole project, before a call that may change it."""
        with self.locked():
            call = CallRecord(step, self.snapshot(self._with_new_folders(target) if target else None))
            path = self.folder / f"{time.time_ns()}.call"
            _save(path, call)
            file = path.open("rb")
            lock(file, wait=True)
            return OpenCall(call, path, file)

    def _with_new_folders(self, target: str) -> list[bytes]:
        paths = [os.fsencode(target)]
        while not os.path.lexists(folder := os.path.dirname(paths[-1])):
            paths.append(folder)
        return [path.removeprefix(self.root.rstrip(b"/") + b"/") for path in paths]

    def end(self, opened: OpenCall) -> None:
        with opened.file, self.locked():
            self._close(opened.path, opened.call, None)

    def _calls(self) -> list[Path]:
        return [self.folder / name for name in sorted(os.listdir(self.folder)) if name.endswith(".call")]

    def announce(self, changes: dict[bytes, PathChange], source: Path | None = None) -> None:
        """Tell the calls under way, another pi's too, that these changes are not theirs."""
        for call in set(self._calls()) - {source}:
            inbox = call.with_suffix(".news")
            _save(inbox, [*(_load(inbox, ConcurrentChanges) or []), *changes.items()])

    def _recover(self) -> None:
        """Finish the record of calls during which pi was killed."""
        for path in self._calls():
            with path.open("rb") as file, suppress(BlockingIOError):
                lock(file, wait=False)
                self._close(path, _load(path, CallRecord), path.stat().st_mtime + 2 * HEARTBEAT_SECONDS)

    def _close(self, path: Path, call: CallRecord | None, killed: float | None) -> None:
        inbox = path.with_suffix(".news")
        try:
            if call:
                if not call.before.only:  # a file tool changes just what it names
                    _exclude_concurrent(call.before, _load(inbox, ConcurrentChanges) or [])
                self.announce(self._record(call, killed), path)
        finally:
            path.unlink()
            inbox.unlink(missing_ok=True)

    def _record(self, call: CallRecord, killed: float | None) -> dict[bytes, PathChange]:
        before = call.before
        if before.only and len(self._calls()) == 1:  # only another call would need the new content
            after = Scan(self.root, {}).paths(before.only, None)
        else:
            after = self.snapshot(before.only)
        step = _load(self._path(call.step), Step)
        if step is None or step.undone:
            step = msgspec.structs.replace(call.step, changes={}, notes=[])
        changes = {
            path: change
            for path, change in self._changes(before, after, step)
            if not (killed and change.after and self._status(path).st_ctime > killed)
        }
        for path, change in changes.items():
            step.add(path, change)
        if changes and not before.only and after.settled - before.settled > LONG_CALL_NS:
            step.note("A command ran for a while. Any file that you saved meanwhile is in this list too.")
        if killed:
            step.note("pi was killed during this prompt. Files changed after that are left as they are.")
        if step.changes or (step.notes and not killed):
            self.save(step)
        else:
            self._path(step).unlink(missing_ok=True)
        return changes

    def _changes(self, before: Snapshot, after: Snapshot, step: Step) -> Iterator[tuple[bytes, PathChange]]:
        """The differences that undo can safely take back. The others become notes on the step."""
        for path, _ in before.unsaved.items() ^ after.unsaved.items():
            now = after.entries.get(path)
            if path not in before.entries and not (now and now.stamp == before.unsaved.get(path)):
                step.note(f"{show(path)} changed, but is too large for undo.")
        left_out = (*before.built, *before.unsaved)
        vanished = [path for path in left_out if not os.path.lexists(os.path.join(self.root, path))]
        for path in vanished:
            if os.path.basename(path) == b".git":
                step.note(f"{show(path)} was moved or deleted, and undo does not bring it back.")
        saved = {entry.blob for entry in before.entries.values()} if vanished else set()
        differing = [path for path, old in before.entries.items() if old != after.entries.get(path)]
        for path in [*differing, *(after.entries.keys() - before.entries.keys())]:
            old, new = before.entries.get(path), after.entries.get(path)
            if same(old, new) or not (old or before.covers(path)):
                continue
            if not new and not after.covers(path):
                step.note(f"{show(path)} is no longer covered: it is too large, unreadable or build output.")
            elif (
                vanished and new and new.blob not in saved and self._status(path).st_mtime_ns < before.settled
            ):
                step.note("Files moved from a place that undo does not cover stay where they are.")
            else:
                yield path, PathChange(old, new)

    def _status(self, path: bytes) -> os.stat_result:
        return os.lstat(os.path.join(self.root, path))

    def prune(self) -> None:
        """Past a limit, drop the older half of the steps. Drop the journals of projects long left alone."""
        with self.locked():
            for draft in self.folder.glob(DRAFT_NAME.format("*")):  # left by a kill
                draft.unlink()
            steps = sorted(self.folder.glob("*.step"))
            while len(steps) > MAX_STEPS or self.objects.size() > MAX_STORE_BYTES:
                for path in steps[: len(steps) // 2]:
                    path.unlink()
                steps = steps[len(steps) // 2 :]
                self.objects.keep_only(self._blobs_in_use())
                if len(steps) <= 1:
                    break
        for folder in self.folder.parent.iterdir():
            if folder.stat().st_mtime < time.time() - MAX_IDLE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    def _blobs_in_use(self) -> set[bytes]:
        entries: list[FileState | None] = [
            *(_load(self.folder / "known", dict[bytes, FileState]) or {}).values()
        ]
        for step in self.steps():
            entries += [entry for change in step.changes.values() for entry in (change.before, change.after)]
        for path in self._calls():
            entries += call.before.entries.values() if (call := _load(path, CallRecord)) else ()
        return {entry.blob for entry in entries if entry and entry.blob}

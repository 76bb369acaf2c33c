"""A project's steps on disk. Several processes may share them, and none waits long for another."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from pi_core.config.paths import data_dir
from pi_core.system.files import DRAFT_NAME, make_private_dir, replacing
from pi_core.system.locks import is_locked, lock_within
from pi_core.undo.git_state import is_key
from pi_core.undo.objects import Objects, blob_id
from pi_core.undo.recovery import KILLED, settle_after_kill, written_after
from pi_core.undo.scans import CallRecord, ScanComparer
from pi_core.undo.snapshot import Snapshot
from pi_core.undo.states import UNKNOWN, Changes, FileState, PathChange, is_file, status_of
from pi_core.undo.steps import Saved, Step, apply, read_log

T = TypeVar("T")
MAX_STEPS = 100
MAX_STORE_BYTES = 2 << 30
MEASURED_AFTER_BYTES = 16 << 20
MAX_IDLE_SECONDS = 30 * 24 * 3600
LOCK_SECONDS = 3
MAX_KEPT_RESULTS, MAX_RESULT_BYTES = 200, 256 << 10


def load(path: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def store(path: Path, value: object) -> None:
    with replacing(path, sync=False) as file:
        file.write(msgspec.msgpack.encode(value))


class Journal:
    """Every method blocks, and raises `OSError`."""

    def __init__(self, root: str) -> None:
        self.root = os.fsencode(root)
        self.folder = data_dir() / "checkpoints" / blob_id(self.root).decode()[:20]
        self.objects = Objects(self.folder, Path(root))
        self.comparer = ScanComparer(self.root, self.objects)

    def _lock(self, name: str, seconds: float, shared: bool = False) -> BinaryIO:
        """It lasts until the file is closed."""
        path = make_private_dir(self.folder) / name
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb")
        if not lock_within(file, seconds, shared):
            file.close()
            raise TimeoutError("another pi is using them, and may be suspended")
        return file

    @contextmanager
    def locked(self, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """For changing steps that are finished. Recording needs no such lock."""
        with self._lock("lock", seconds):
            self._recover()
            yield

    def start_recording(self) -> BinaryIO:
        """While the file is open, no content is dropped that a step may be about to name."""
        with suppress(TimeoutError), self.locked(0):
            self.objects.create()
        return self._lock("recording", LOCK_SECONDS, shared=True)

    def steps(self) -> list[Step]:
        """The finished ones, oldest first."""
        return [step for path in sorted(self.folder.glob("*.step")) if (step := load(path, Step))]

    def step(self, started: int) -> Step | None:
        return load(self.folder / f"{started}.step", Step)

    def running_steps(self) -> list[Step]:
        return [found[0] for path in sorted(self.folder.glob("*.log")) if (found := read_log(path))]

    def save(self, step: Step) -> None:
        if step.matters or step.notes:
            store(self._path(step), step)
        else:
            self._path(step).unlink(missing_ok=True)

    def keep_results(self, step: Step) -> None:
        """Save small files as the step left them, so that a later edit can be told from the step's own."""
        edited = (
            os.path.join(self.root, path)
            for path, change in step.changes.items()
            if is_file(change.before) and is_file(change.after) and not is_key(path) and b".git/" not in path
        )
        for path in islice(edited, MAX_KEPT_RESULTS):
            with suppress(OSError):
                if (status := status_of(path)) and status.st_size <= MAX_RESULT_BYTES:
                    self.objects.state_of(path, status, "copy")

    def _path(self, step: Step) -> Path:
        return self.folder / f"{step.started}.step"

    def free_time(self, near: int) -> int:
        """For a step that is split off another, and keeps its place among the rest."""
        while (self.folder / f"{near}.step").exists():
            near += 1
        return near

    def changes_since(self, moment: int, own: Step) -> Changes:
        """What other sessions, and undo, have changed or are changing."""
        changes: Changes = {}
        for path in sorted([*self.folder.glob("*.step"), *self.folder.glob("*.log")]):
            with suppress(FileNotFoundError):
                if path.stem == str(own.started) or path.stat().st_mtime_ns < moment:
                    continue
                step, saved = (read_log(path) if path.suffix == ".log" else None) or (load(path, Step), [])
                changes |= {
                    each.path: PathChange(each.state, UNKNOWN) for each in saved if isinstance(each, Saved)
                }
                for name, change in step.changes.items() if step else ():
                    changes[name] = (
                        PathChange(change.after, change.before) if step and step.undone else change
                    )
        return changes

    def _recover(self) -> None:
        """Finish the record of prompts during which pi was killed, or could not write."""
        for path in [*self.folder.glob("*.log"), *sorted(self.folder.glob("*.call"))]:
            with suppress(FileNotFoundError):
                if not is_locked(path):
                    self._recover_from(path, path.stat().st_mtime)
                    path.unlink()
                    path.with_suffix(".news").unlink(missing_ok=True)
        bases = list(self.folder.glob("*.base"))
        for path in [] if any(self.folder.glob("*.log")) else bases:  # no prompt is running
            path.unlink(missing_ok=True)

    def _recover_from(self, path: Path, last_alive: float) -> None:
        if path.suffix == ".log" and (found := read_log(path)):
            step = found[0]
            settled = settle_after_kill(self.root, self.objects, found[1], last_alive)
        elif call := load(path, CallRecord):
            step = load(self._path(call.step), Step) or msgspec.structs.replace(
                call.step, changes={}, notes=[]
            )
            if call.base:
                if not (base := load(self.folder / call.base, Snapshot)):
                    return
                base.absorb(call.before)
                call.before = base
            others = self.changes_since(call.before.taken, step)
            settled = self.comparer.compare(call.before, others, written_after(last_alive))
        else:
            return
        apply(settled, step)
        if step.matters:
            step.note(KILLED)
        self.save(step)

    def prune(self) -> None:
        """Past a limit, drop the older half of the steps. Drop the journals of projects long left alone."""
        steps = sorted(self.folder.glob("*.step"))
        if len(steps) > MAX_STEPS or self.objects.bytes_added > MEASURED_AFTER_BYTES:
            with self.locked(0), self._lock("recording", 0):
                self.objects.bytes_added = 0
                self._drop_old(steps)
        for folder in self.folder.parent.iterdir():
            if folder.stat().st_mtime < time.time() - MAX_IDLE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    def _drop_old(self, steps: list[Path]) -> None:
        for draft in (
            *self.folder.glob(DRAFT_NAME.format("*")),
            *self.folder.glob("*.new"),
        ):  # left by a kill
            draft.unlink()
        while len(steps) > MAX_STEPS or self.objects.size() > MAX_STORE_BYTES:
            for path in steps[: len(steps) // 2]:
                path.unlink()
            steps = steps[len(steps) // 2 :]
            self.objects.keep_only(self._blobs_in_use())
            if len(steps) <= 1:
                break

    def _blobs_in_use(self) -> set[bytes]:
        entries: list[FileState | None] = [
            *(load(self.folder / "known", dict[bytes, FileState]) or {}).values()
        ]
        for step in self.steps():
            entries += [entry for change in step.changes.values() for entry in (change.before, change.after)]
        return {entry.blob for entry in entries if entry and entry.mode and entry.blob}

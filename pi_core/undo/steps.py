"""One prompt's changes, and the log that holds them while it runs."""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from pi_core.system.locks import lock
from pi_core.undo import git_state
from pi_core.undo.git_state import Listing, Part
from pi_core.undo.states import Changes, FileState, PathChange, same, show

LENGTH = struct.Struct("!I")


class Step(Struct):
    started: int  # in nanoseconds; names and orders the steps
    session_id: str
    prompt_id: str
    prompt: str
    changes: Changes = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    undone: int = 0  # when; steps undone together are redone together
    # The time of the run's first step. It has more if it was steered, left a job, or was undone in part.
    run: int = 0
    passed: bool = False  # an undo had to leave all this alone, so the next goes on to an earlier step
    is_revert: bool = False  # the user took back a file or a hunk while reviewing

    @property
    def group(self) -> int:
        return self.run or self.started

    def sequel(self) -> "Step":
        return Step(time.time_ns(), self.session_id, self.prompt_id, self.prompt, run=self.group)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def add(self, path: bytes, change: PathChange) -> None:
        """An entry of git's that stays the same is kept: the step can only be undone while it does."""
        earlier, is_key = self.changes.pop(path, None), git_state.is_key(path)
        is_condition = is_key and same(change.before, change.after)
        if earlier and (same(earlier.after, change.before) or same(earlier.before, change.before)):
            change = PathChange(earlier.before, change.after)
        elif earlier:
            name = show(git_state.split_key(path)[1] if is_key else path)
            self.note(f"{name} was also changed by hand during the prompt; it goes back only that far.")
        if is_condition or not same(change.before, change.after):
            self.changes[path] = change

    @property
    def matters(self) -> bool:
        """A fetch, or git's housekeeping, is nothing to undo."""
        return any(
            not same(change.before, change.after)
            and not git_state.split_key(path)[1].startswith(git_state.TRACKING)
            and b".git/objects/" not in path
            for path, change in self.changes.items()
        )


class Saved(Struct, tag=True, array_like=True):
    """A path is about to change."""

    path: bytes
    state: FileState | None


class GitSaved(Struct, tag=True, array_like=True):
    folder: bytes
    part: Part
    listing: Listing


class Settled(Struct, tag=True, array_like=True):
    """What came of the paths that were saved."""

    changes: Changes
    notes: list[str]
    is_partial: bool = False  # other paths that were saved are still to be settled


Record = Saved | GitSaved | Settled


class StepLog:
    """Append-only. Its file stays locked while pi lives, and its time says when pi last did."""

    def __init__(self, folder: Path, step: Step) -> None:
        self.path = folder / f"{step.started}.log"
        draft = self.path.with_suffix(".new")  # so that nobody finds it unlocked
        self._descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._size = 0
        try:
            lock(self._descriptor, wait=True)
            self.append(msgspec.structs.replace(step, changes={}, notes=[]))
            draft.rename(self.path)
        except OSError:
            os.close(self._descriptor)
            draft.unlink()
            raise

    def append(self, record: Step | Record) -> None:
        body = msgspec.msgpack.encode(record)
        data = LENGTH.pack(len(body)) + body
        try:
            written = os.write(self._descriptor, data)
            if written < len(data):
                os.write(self._descriptor, data[written:])  # which says why
        except OSError:
            os.ftruncate(self._descriptor, self._size)
            raise
        self._size += len(data)

    def beat(self) -> None:
        with suppress(OSError):
            os.utime(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


def read_log(path: Path) -> tuple[Step, list[Saved | GitSaved]] | None:
    """The step so far, and what was saved but not settled."""
    step, unsettled = None, list[Saved | GitSaved]()
    with suppress(FileNotFoundError, msgspec.DecodeError):  # a kill may have cut the last record short
        for body in _bodies(path.read_bytes()):
            if step is None:
                step = msgspec.msgpack.decode(body, type=Step)
            elif isinstance(record := msgspec.msgpack.decode(body, type=Record), Settled):
                apply(record, step)
                others = (each for each in unsettled if getattr(each, "path", None) not in record.changes)
                unsettled = list(others) if record.is_partial else []
            else:
                unsettled.append(record)
    return (step, unsettled) if step else None


def apply(settled: Settled, step: Step) -> None:
    # A new repository is recorded as a whole, so what is later found in it was not there before the step.
    heads = (path for path, change in step.changes.items() if path.endswith(b"\0HEAD") and not change.before)
    born = tuple(path.removesuffix(b"\0HEAD") + end for path in heads for end in (b"/", b"\0"))
    for path, change in settled.changes.items():
        is_inner = path.startswith(born) and path not in step.changes
        if not is_inner or change.after:
            step.add(path, PathChange(None, change.after) if is_inner else change)
    if gone := tuple(prefix for prefix in born if prefix[:-1] not in step.changes):
        step.changes = {path: change for path, change in step.changes.items() if not path.startswith(gone)}
    for text in settled.notes:
        step.note(text)


def _bodies(data: bytes) -> Iterator[bytes]:
    end = 0
    while (start := end + LENGTH.size) <= len(data):
        end = start + LENGTH.unpack_from(data, end)[0]
        yield data[start:end]

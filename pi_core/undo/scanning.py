"""Records the calls whose changes pi cannot watch, and tells the user what is not covered."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pi_core.agent.event_bus import EventBus
from pi_core.config.places import Places
from pi_core.system.imports import importing
from pi_core.system.locks import lock
from pi_core.system.paths import within
from pi_core.undo.journal import store
from pi_core.undo.recorder import Recorder
from pi_core.undo.recovery import HEARTBEAT_SECONDS, written_between
from pi_core.undo.states import show
from pi_core.undo.steps import Step

if TYPE_CHECKING:
    from pi_core.undo.mirror import Mirror

SUSPENSION_SECONDS = 1


class OpenCall(NamedTuple):
    step: Step
    mirror: "Mirror"
    path: Path


class Scanning:
    def __init__(self, places: Places, bus: EventBus, recorder: Recorder) -> None:
        self._places, self._bus, self._recorder = places, bus, recorder
        self._idle: list[Mirror] = []  # sub-agents' calls overlap, and each then needs its own
        self._lock = threading.Lock()

    def _is_possible(self) -> bool:
        places = self._places
        if is_wide := places.holds_home or any(within(own, places.root) for own in places.own):
            self._bus.warn_once(
                "Undo does not cover commands in a folder that holds your home or pi's files."
            )
        return not is_wide

    def _close_mirrors(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    @contextmanager
    def _fresh_mirror(self) -> Iterator[tuple[Step, "Mirror"]]:
        with importing("pi_core.undo.mirror"):
            from pi_core.undo.mirror import Mirror

        if not (step := self._recorder.hold_until_step_ends(self._close_mirrors)):
            raise OSError("no prompt is running")
        places = self._places
        folders = (*places.added, *places.git_folders[-1:])
        others = [
            os.fsencode(each)
            for each in folders
            if not any(within(each, top) for top in (places.root, *folders) if top != each)
        ]
        with self._lock:
            is_fit = self._idle and self._idle[-1].others == others
            mirror = self._idle.pop() if is_fit else Mirror(self._recorder.journal, others)
        try:
            mirror.refresh()
        except OSError:
            mirror.close()
            raise
        try:
            yield step, mirror
        finally:
            self._idle.append(mirror)

    def unsaved_paths(self) -> list[str] | None:
        """What a snapshot could not bring back; `None` if it could bring back nothing. It blocks."""
        with suppress(OSError):
            if self._is_possible():
                with self._fresh_mirror() as (_, mirror):
                    return [
                        os.path.join(self._places.root, os.fsdecode(path)) for path in mirror.snapshot.unsaved
                    ]
        return None

    @asynccontextmanager
    async def recording(self, pushes: bool) -> AsyncIterator[None]:
        with ExitStack() as held:
            call = await self._begin(held) if self._is_possible() else None
            if call is None:
                self._recorder.note_gap()
            absences: list[tuple[float, float]] = []
            heartbeat = asyncio.create_task(_beat(call.path, absences)) if call else None
            try:
                yield
            finally:
                if call and heartbeat:
                    heartbeat.cancel()
                    await asyncio.wait([heartbeat])
                    await asyncio.shield(asyncio.to_thread(self._end, call, absences, pushes))

    async def _begin(self, held: ExitStack) -> OpenCall | None:
        def begin() -> OpenCall:
            step, mirror = held.enter_context(self._fresh_mirror())
            draft = self._recorder.journal.folder / f"{time.time_ns()}.new"
            store(draft, mirror.record(step))
            lock(held.enter_context(draft.open("rb")), wait=True)
            return OpenCall(step, mirror, draft.rename(draft.with_suffix(".call")))

        try:
            call = await asyncio.to_thread(begin)
        except OSError as error:
            self._bus.warn_once(f"Undo does not cover commands here: {error}.")
            return None
        if names := sorted(show(name) or "." for name in call.mirror.snapshot.unsaved):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            self._bus.warn_once(f"Too large for undo to cover: {', '.join(names[:3])}{more}.")
        return call

    def _end(self, call: OpenCall, absences: list[tuple[float, float]], pushes: bool) -> None:
        journal = self._recorder.journal
        with suppress(OSError):  # the call's file stays, and is taken up when there is room
            before = call.mirror.changeable()
            others = journal.changes_since(before.taken, call.step)
            settled = journal.comparer.compare(
                before, others, written_between(absences), pushes, self._recorder.dissolved
            )
            if absences and settled.changes:
                settled.notes.append("Files changed while pi was suspended are left as they are.")
            self._recorder.add(settled)
            call.path.unlink()


async def _beat(path: Path, absences: list[tuple[float, float]]) -> None:
    """Shows that pi lives, and notes when it was suspended."""
    while True:
        last = time.time()
        try:
            await asyncio.sleep(HEARTBEAT_SECONDS)
        finally:
            if time.time() - last > SUSPENSION_SECONDS:
                absences.append((last + 2 * HEARTBEAT_SECONDS, time.time() - HEARTBEAT_SECONDS / 2))
        with suppress(OSError):
            os.utime(path)

"""Records a session's changes as its calls run, and tells the user what is not covered."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import cached_property
from weakref import ref

from msgspec.structs import replace

from pi_core.agent.event_bus import EventBus
from pi_core.config.places import Places
from pi_core.system.watcher import FileCall
from pi_core.undo.journal import Journal
from pi_core.undo.objects import LARGE_BYTES
from pi_core.undo.recovery import HEARTBEAT_SECONDS
from pi_core.undo.span import ChangeSpan
from pi_core.undo.states import status_of
from pi_core.undo.steps import Record, Settled, Step, StepLog, apply
from pi_core.undo.tracker import Author, Tracker

MAX_PROMPT_CHARACTERS = 200
QUIET_SECONDS = 1


class Recorder:
    """`open_files` gives those that the session's processes are writing, and whether each is a log."""

    def __init__(self, places: Places, bus: EventBus, open_files: Callable[[], Mapping[bytes, bool]]) -> None:
        self._places = places
        self._bus = bus
        self._open_files = open_files
        self._lock = threading.RLock()  # each command's calls come on a thread of its own
        self._step: Step | None = None
        self._spans: list[ref[ChangeSpan]] = []  # replaced, never changed, since other threads read it
        self._log: StepLog | None = None
        self._held = ExitStack()  # while there is a log
        self._calls = 0
        self._last_group = self._jobs_step = 0
        self._has_own_changes = self._is_past_run = False
        self._is_ticking = self._is_between_prompts = self._has_recorded = False
        self._problem = ""

    @cached_property
    def journal(self) -> Journal:
        return Journal(self._places.root)

    @cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self.journal.root, self.journal.objects, self._append)

    @property
    def dissolved(self) -> set[bytes]:
        return self._tracker.dissolved

    def begin_prompt(self, session_id: str, prompt_id: str, text: str) -> None:
        """One that steers a run is undone with it, unless the user goes back to it in the tree."""
        run = self._step.group if self._step and not self._is_between_prompts else 0
        step = Step(time.time_ns(), session_id, prompt_id, text[:MAX_PROMPT_CHARACTERS], run=run)
        self._finish_step(step, is_new_prompt=True)
        self._is_between_prompts = False
        self._has_own_changes, self._is_past_run = self._has_own_changes and bool(run), False

    async def end_prompt(self) -> None:
        self._is_between_prompts = True
        if self._has_recorded:
            await asyncio.to_thread(self._end_prompt)
            self._report_problem()
        self._is_past_run = True

    def _end_prompt(self) -> None:
        self.flush()
        self._has_recorded = False
        with suppress(OSError):  # the next prompt tries again
            self.journal.prune()

    def follow(self) -> ChangeSpan:
        """What changes from now on."""
        span = ChangeSpan()
        self._spans = [*(each for each in self._spans if each()), ref(span)]
        return span

    def note_gap(self) -> None:
        """Something may change files without being recorded."""
        for span in self._live_spans():
            span.has_gaps = True

    def _live_spans(self) -> list[ChangeSpan]:
        return [span for each in self._spans if (span := each())]

    def _apply(self, settled: Settled, step: Step) -> None:
        for each in (step, *(span.step for span in self._live_spans())):
            apply(settled, each)

    def flush(self) -> None:
        """Make all that is recorded ready for undo. It blocks."""
        self._finish_step(self._step and self._step.sequel())

    def _finish_step(self, following: Step | None, is_new_prompt: bool = False) -> None:
        with self._lock:
            step, has_tracker = self._step, "_tracker" in self.__dict__
            open_files = self._open_files() if step and has_tracker and not self._tracker.is_idle else None
            if open_files is not None:
                self._tracker.settle(open_files)
            if step and self._log:
                with suppress(OSError):  # the log stays, and is taken up when there is room
                    self.journal.keep_results(step)
                    self._store(step)
                    self._log.path.unlink()
                self._held.close()
            self._step, self._log = following, None
            if has_tracker and following:
                logs = {path for path, is_log in (open_files or {}).items() if is_log}
                self._tracker.begin_step(logs if is_new_prompt else None)

    def _store(self, step: Step) -> None:
        """What only jobs have changed joins the last prompt that changed something, as one step."""
        if not self._has_own_changes and self._last_group:
            step.run = self._last_group
        earlier = self._is_past_run and self.journal.step(self._jobs_step)
        if earlier and earlier.prompt_id == step.prompt_id and not earlier.undone:
            apply(Settled(step.changes, step.notes), earlier)
            step = earlier
        self.journal.save(step)
        if step.matters:
            self._last_group = step.group
        if self._is_past_run:
            self._jobs_step = step.started

    def close(self) -> None:
        self._finish_step(None)

    def _append(self, record: Record) -> None:
        assert self._step
        self._has_recorded = True
        if isinstance(record, Settled):
            self._apply(record, self._step)
        try:
            self._open_log(self._step).append(record)
        except OSError as error:
            if not isinstance(record, Settled):
                self._problem = error.strerror or str(error)
                raise

    def _open_log(self, step: Step) -> StepLog:
        if not self._log:
            with ExitStack() as held:
                held.enter_context(self.journal.start_recording())
                self._log = StepLog(self.journal.folder, step)
                held.callback(self._log.close)
                self._held = held.pop_all()
        return self._log

    def _report_problem(self) -> None:
        if problem := self._problem:
            self._problem = ""
            self._bus.warn_once(f"Undo could not record every change: {problem}.")

    # Calls whose changes pi sees

    def before_change(self, call: FileCall, author: Author) -> None:
        """From a command's watcher. Raises `Unsavable`."""
        with self._lock:
            if self._step:
                self._tracker.author = author
                self._tracker.before_call(call.action, os.fsencode(call.path), os.fsencode(call.source))
                self._keep_ticking()

    def save_file(self, path: str, author: Author) -> None:
        """Before a file tool changes it. It blocks, and raises `Unsavable`."""
        with self._lock:
            if self._step:
                self._tracker.author = author
                self._tracker.before_tool(os.fsencode(path))

    def note(self, text: str) -> None:
        """Of a change that is not recorded."""
        self.note_gap()
        with self._lock:
            if self._step:
                self._append(Settled({}, [text], is_partial=True))

    @asynccontextmanager
    async def watching(
        self, opened: Iterable[str] = (), pushes: bool = False, file: str = ""
    ) -> AsyncIterator[None]:
        """For a call that reports its changes. `opened` is covered beside the project."""
        places = self._places
        tops = (*places.folders(), *places.git_folders, *map(os.path.normpath, opened))
        self._tracker.tops |= set(map(os.fsencode, tops))
        self._tracker.pushed |= pushes
        self._calls, self._has_own_changes = self._calls + 1, True
        try:
            yield
        finally:
            self._calls -= 1
            if not self._tracker.is_idle:
                await asyncio.shield(asyncio.to_thread(self._settle, os.fsencode(file)))
            self._report_problem()

    def _settle(self, file: bytes = b"") -> None:
        with self._lock:
            if self._step:
                self._tracker.settle(self._open_files())
        with suppress(OSError):  # another pi's snapshot may need to know what this one wrote
            if file and (status := status_of(file)) and status.st_size <= LARGE_BYTES:
                self.journal.objects.state_of(file, status, "copy")

    def _keep_ticking(self) -> None:
        if not (self._is_ticking or self._tracker.is_idle):
            self._is_ticking = True
            threading.Thread(target=self._tick, name="undo", daemon=True).start()

    def _tick(self) -> None:
        """Tells pi's changes from later ones by hand, and settles what jobs change between calls."""
        is_active = True
        while True:
            time.sleep(HEARTBEAT_SECONDS if is_active or self._calls else QUIET_SECONDS)
            with self._lock:
                if self._tracker.is_idle or not self._step:
                    self._is_ticking = False
                    return
                if self._log:
                    self._log.beat()
                is_active = self._tracker.tick(self._open_files)
                if not (is_active or self._calls) and self._tracker.has_finished:
                    self.flush() if self._is_between_prompts else self._settle()

    # Calls whose changes it has to look for

    def hold_until_step_ends(self, release: Callable[[], None]) -> Step | None:
        """No content is dropped meanwhile. Returns the step, without its changes. It blocks."""
        with self._lock:
            if step := self._step:
                self._has_recorded = self._has_own_changes = True
                self._open_log(step)
                self._held.callback(release)
            return step and replace(step, changes={}, notes=[])

    def add(self, settled: Settled) -> None:
        """Raises `OSError` if it is not on disk."""
        with self._lock:
            if self._step:
                gone = (
                    path
                    for path, change in settled.changes.items()
                    if path.endswith(b"/HEAD") and not change.after
                )
                self.dissolved.update(os.path.join(self.journal.root, os.path.dirname(path)) for path in gone)
                self._apply(settled, self._step)
                self._open_log(self._step).append(settled)

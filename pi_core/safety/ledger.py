"""Keeps the facts for a receipt, as calls pass the guard. Nothing that the model says goes into it."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pi_core.agent.access import Feeds, Runs
from pi_core.agent.receipt import Receipt, Verification
from pi_core.agent.result import CommandDetails, ToolResult
from pi_core.config.places import Places
from pi_core.safety.asking import PendingCall
from pi_core.safety.subjects import Command, Subject
from pi_core.safety.verifications import VerifyingLine, examine_tests
from pi_core.undo.checkpoints import Checkpoints
from pi_core.undo.recorder import Recorder
from pi_core.undo.span import ChangeSpan
from pi_core.undo.states import FileState, same, show

NAMED_FILES = 20


class SeenTest(Struct):
    verification: Verification
    line: VerifyingLine
    since: ChangeSpan  # what it cannot vouch for
    job: tuple[object, int] | None = None  # while it runs on: whose job it is, and the id

    def take_result(self, details: CommandDetails) -> None:
        has_ended = details.exit_code is not None or details.signal or details.timed_out
        if has_ended:
            self.job, self.verification.exit_code = None, details.exit_code
        if details.timed_out or (self.verification.is_check and details.exit_code and not details.stopped):
            self.verification.result = "failed"
        elif has_ended and self.line.shows_result and not details.stopped:
            self.verification.result = "passed" if details.exit_code == 0 else "failed"


class Ledger:
    """Sub-agents share their parent's."""

    def __init__(self, places: Places, recorder: Recorder, mask: Callable[[str], str]) -> None:
        self._places, self._recorder, self._mask = places, recorder, mask
        self._span: ChangeSpan | None = None
        self._tests: list[SeenTest] = []  # the latest of each program, the last one last
        self._attempt, self._began = 1, 0.0
        self._attempt_span = ChangeSpan()
        self._origins: dict[bytes, FileState | None] = {}  # of the files that the attempt's calls changed
        # They changed only during a check that pi could not watch, so perhaps in the user's editor.
        self.unclaimed_files: set[str] = set()
        self._was_left_unchecked = self._owes_check = False

    def open(self, resumes: bool) -> None:
        """It stays open over follow-ups, until `close`. `resumes` takes up the work that it last saw."""
        if self._span is None:
            self._span, self._attempt, self._began = self._recorder.follow(), 1, time.monotonic()
            self._owes_check = resumes and self._was_left_unchecked
        self.begin_attempt(1)

    def begin_attempt(self, number: int) -> None:
        self._attempt_span, self._origins, self.unclaimed_files = self._recorder.follow(), {}, set()
        if number > 1:
            self._tests, self._attempt = [], number

    @property
    def is_open(self) -> bool:
        return self._span is not None

    @property
    def attempt_has_gaps(self) -> bool:
        return self._attempt_span.has_gaps

    @property
    def mixed_files(self) -> list[str]:
        """Those that someone else changed between two of the attempt's changes, where undo would stop."""
        changes = self._attempt_span.step.changes.copy()
        return [
            show(path)
            for path, origin in self._origins.items()
            if path in changes and not same(changes[path].before, origin)
        ]

    @property
    def has_unchecked_changes(self) -> bool:
        """Whether files may have changed since the ledger was opened, or since the check last passed."""
        span, is_owed = self._span, self._owes_check
        for test in self._tests:
            if test.verification.is_check:
                if test.verification.result != "passed":
                    return True
                span, is_owed = test.since, False
        return span is not None and (is_owed or span.has_gaps or bool(span.files()))

    def note_changes(self, during: ChangeSpan, may_be_users: bool) -> None:
        for path in during.files():
            if not may_be_users:
                self.unclaimed_files.discard(show(path))
            elif path not in self._origins:
                self.unclaimed_files.add(show(path))
            if change := self._attempt_span.step.changes.get(path):
                self._origins.setdefault(path, change.before)

    def note_call(
        self, owner: object, call: PendingCall, subject: Subject, result: ToolResult, during: ChangeSpan
    ) -> None:
        """`owner` tells one agent's jobs from another's."""
        if not (details := result.details_as(CommandDetails)):
            return
        for test in self._tests:  # one in the background has a result once a call has seen it end
            if test.job == (owner, details.job):
                test.take_result(details)
        if isinstance(call.access, Feeds) or not (
            isinstance(call.access, Runs) and isinstance(subject, Command)
        ):
            return
        command = call.access.command
        line = examine_tests(command, subject.script)
        if line is None and call.is_check:
            line = VerifyingLine(frozenset([command]), shows_result=True, goes_on=False)
        if line:
            test = SeenTest(
                Verification(self._mask(command), "unknown", is_check=call.is_check),
                line,
                during if line.goes_on else self._recorder.follow(),
                (owner, details.job) if details.job else None,
            )
            test.take_result(details)
            self._tests = [*(each for each in self._tests if not each.line.programs <= line.programs), test]

    def stale_reads_note(self, during: ChangeSpan, has_read: Callable[[Path], bool]) -> str | None:
        """For the model, whose next edit of such a file could miss."""
        paths = (Path(self._places.root, os.fsdecode(path)) for path in during.files())
        names = [str(path).removeprefix(f"{self._places.cwd}/") for path in paths if has_read(path)]
        if not names:
            return None
        more = f", and {len(names) - NAMED_FILES} more" if len(names) > NAMED_FILES else ""
        return f"[This changed files that you had read: {', '.join(names[:NAMED_FILES])}{more}]"

    async def close(self) -> Receipt | None:
        """`None` if no file was seen to change, and no check ran."""
        self._was_left_unchecked = self.has_unchecked_changes
        span, tests, self._span, self._tests = self._span, self._tests, None, []
        if span is None or not (span.files() or any(test.verification.is_check for test in tests)):
            return None
        return await asyncio.to_thread(self._receipt, span, tests)

    def _receipt(self, span: ChangeSpan, tests: list[SeenTest]) -> Receipt:
        paths, files, is_complete = span.files(), [], False
        with suppress(OSError):
            step = replace(span.step, changes=span.step.changes.copy())
            files, is_complete = Checkpoints(Path(self._places.cwd)).tally(step), not span.has_gaps
        later: set[bytes] = set()
        if tests:
            since = tests[-1].since
            later = {*since.files(), *(path for path in paths if self._was_saved_during(path, since))}
        return Receipt(
            files,
            tests[-1].verification if tests else None,
            sorted(map(show, later)),
            [test.verification for test in tests[:-1] if test.verification.result == "failed"],
            is_complete,
            self._attempt,
            round(time.monotonic() - self._began, 1),
        )

    def _was_saved_during(self, path: bytes, span: ChangeSpan) -> bool:
        """By anyone: the recorder does not see the user's editor."""
        try:
            saved = os.lstat(os.path.join(os.fsencode(self._places.root), path)).st_mtime_ns
        except OSError:
            return False
        return span.step.started < saved <= time.time_ns()

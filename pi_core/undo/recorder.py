"""Records tool calls for undo as they run, and tells the user what is not covered."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from pi_core.agent.event_bus import EventBus
from pi_core.config.places import Places
from pi_core.system.paths import within
from pi_core.undo.journal import HEARTBEAT_SECONDS, Journal, OpenCall, Step, show
from pi_core.undo.snapshot import Snapshot

MAX_PROMPT_CHARACTERS = 200


class ProtectedPaths(Struct):
    """Absolute paths in the project that are not deleted unasked."""

    unsaved: list[str]  # too large for a snapshot
    ignored: list[str]  # what git ignores, and git's own folders


class Recorder:
    def __init__(self, places: Places, bus: EventBus) -> None:
        self._places = places
        self._bus = bus
        self._step: Step | None = None
        self._used = False
        self._scannable = True

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self._places.root)

    def begin_prompt(self, session_id: str, prompt_id: str, text: str) -> None:
        self._step = Step(time.time_ns(), session_id, prompt_id, text[:MAX_PROMPT_CHARACTERS])
        self._scannable = True

    async def end_prompt(self) -> None:
        used, self._used, self._step = self._used, False, None
        if used:
            with suppress(OSError):  # the next prompt tries again
                await asyncio.to_thread(self._journal.prune)

    def _covers_commands(self) -> bool:
        places = self._places
        if places.holds_home or any(within(own, places.root) for own in places.own):
            self._bus.warn_once(
                "Undo does not cover commands in a folder that holds your home or pi's files."
            )
            return False
        return self._scannable

    def protected_paths(self) -> ProtectedPaths | None:
        """What a deletion should not touch unasked; `None` if undo covers no command. It blocks."""
        if not self._covers_commands():
            return None
        try:
            with self._journal.locked():
                snapshot = self._journal.snapshot()
        except OSError:
            return None
        repositories = [path for path in snapshot.built if os.path.basename(path) == b".git"]
        return ProtectedPaths(
            self._absolute(snapshot.unsaved), self._absolute(snapshot.ignored + repositories)
        )

    def _absolute(self, paths: Iterable[bytes]) -> list[str]:
        return [os.path.join(self._places.root, os.fsdecode(path)) for path in paths]

    @asynccontextmanager
    async def recording(self, target: str | None) -> AsyncIterator[None]:
        """Record what the block does to the file `target`, or else to the whole project."""
        opened = await self._begin(target)
        if opened is None:
            yield
            return
        heartbeat = asyncio.create_task(_beat(opened.path))
        try:
            yield
        finally:
            heartbeat.cancel()
            try:
                await asyncio.shield(asyncio.to_thread(self._journal.end, opened))
            except OSError as error:
                self._bus.warn_once(f"Undo does not cover the last change: {error}.")

    async def _begin(self, target: str | None) -> OpenCall | None:
        if self._step is None or not (target or self._covers_commands()):
            return None
        self._used = True
        try:
            opened = await asyncio.to_thread(self._journal.begin, self._step, target)
        except OSError as error:
            self._scannable &= target is not None
            self._bus.warn_once(
                f"Undo does not cover {'this change' if target else 'commands here'}: {error}."
            )
            return None
        self._report(opened.call.before)
        return opened

    def _report(self, snapshot: Snapshot) -> None:
        if names := sorted(map(show, snapshot.unsaved)):
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            self._bus.warn_once(f"Too large for undo to cover: {', '.join(names[:3])}{more}.")


async def _beat(path: Path) -> None:
    with suppress(OSError):
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            os.utime(path)

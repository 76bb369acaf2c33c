"""Asks git what refs and index hold when pi's processes first lock them, and again when they are done."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pi_core.undo import git_state
from pi_core.undo.git_state import Listing, Part, Repository
from pi_core.undo.outcome import Before, is_repository

Place = tuple[bytes, Part]


class GitTracker:
    """What the user commits or stages once pi's git has finished is theirs, though the command runs on."""

    def __init__(self, project: Path, log: Callable[[Place, Listing], None]) -> None:
        self._project, self._log = project, log
        self._recent: set[Place] = set()
        self._aging: set[Place] = set()

    def _read(self, place: Place) -> Listing:
        return Repository(place[0], self._project).read(place[1])

    def touch(self, before: Before, repository: bytes, name: bytes, may_begin: bool) -> bool:
        """`name` is about to change in the git folder. Returns whether git answers for what it holds."""
        part = git_state.part_stored_in(name)
        if part is None or repository in before.dissolved:
            return False
        place = repository, part
        with suppress(OSError):
            if place not in before.git and may_begin:
                before.git[place] = self._read(place)
                self._log(place, before.git[place])
            elif (left := before.git_left.pop(place, None)) is not None:
                now, first = self._read(place), before.git[place]
                if theirs := git_state.differing_names(left, now):
                    kept = {entry: value for entry, value in first.items() if entry not in theirs}
                    before.git[place] = kept | {entry: now[entry] for entry in theirs & now.keys()}
        self._recent.add(place)
        return place in before.git

    def tick(self, before: Before) -> None:
        for place in (self._aging - self._recent) & before.git.keys():
            with suppress(OSError):
                if is_repository(place[0]):
                    before.git_left[place] = self._read(place)
        self._aging, self._recent = self._recent, set()

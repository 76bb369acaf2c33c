"""Follows the processes that calls have started, and tells the model what the sandbox refused them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pi_core.agent.event_bus import EventBus
from pi_core.agent.result import ToolResult
from pi_core.config.git import read_small
from pi_core.safety.explanations import blocked_hint, refusals_note
from pi_core.safety.read_reports import ReadReports
from pi_core.safety.spawning import Launch
from pi_core.safety.subjects import Command, Subject, changes_things
from pi_core.sandbox.enclosure import Enclosure
from pi_core.sandbox.git_settings import GitSettings
from pi_core.sandbox.git_survey import GitSurvey
from pi_core.sandbox.refusals import Refusal
from pi_core.sandbox.sandbox import Sandbox


class Launches:
    def __init__(self, sandbox: Sandbox, bus: EventBus) -> None:
        self._sandbox = sandbox
        self._places = sandbox.layout.places
        self._bus = bus
        self._background: list[Enclosure] = []
        self._held: list[Refusal] = []  # for the model's next call
        self._has_run_commands = False
        self._told: set[Refusal] = set()
        self._reads = ReadReports(sandbox.layout)

    @contextmanager
    def following(self, launch: Launch, subject: Subject) -> Iterator[list[Refusal]]:
        """The list is filled when the block ends, with what background jobs were refused too."""
        is_command = isinstance(subject, Command)
        launch.reports_reads = isinstance(subject, Command) and self._reads.are_wanted(subject.script)
        self._has_run_commands |= is_command
        refusals: list[Refusal] = []
        is_free = is_command and not launch.is_confined and changes_things(subject)
        free_git = GitSurvey(GitSettings(self._places, set()), [], []) if is_free else None
        try:
            yield refusals
        finally:
            launch.end()
            if free_git:
                self._report_git_changes(free_git)
            if enclosure := launch.enclosure:
                refusals += enclosure.settle()
            refusals += self._settle_background()
            if enclosure and enclosure.is_running:
                self._background.append(enclosure)

    def _settle_background(self) -> list[Refusal]:
        held, self._held = self._held, []
        enclosures, self._background = (
            self._background,
            [each for each in self._background if each.is_running],
        )
        return held + [refusal for enclosure in enclosures for refusal in enclosure.settle()]

    def end_prompt(self) -> None:
        self._held = self._settle_background()
        self._sandbox.rest()
        for folder in self._places.git_folders[:1] if self._has_run_commands else ():
            if re.search(r"(?m)^(exec|x) ", read_small(f"{folder}/rebase-merge/git-rebase-todo")):
                self._bus.warn_once("A rebase has commands left to run. See `git rebase --edit-todo` first.")

    def close(self) -> None:
        for enclosure in self._background:
            enclosure.settle(is_last=True)
        self._background = []

    def note(
        self, launch: Launch, subject: Subject, refusals: list[Refusal], result: ToolResult
    ) -> str | None:
        """After a success, each refusal is told once, and none that programs try in passing."""
        if isinstance(subject, Command) and (enclosure := launch.enclosure):
            was_watched = launch.reports_reads and self._sandbox.is_watched
            self._reads.learn(subject.script, was_watched, enclosure.files_seen, result.is_error)
            refusals = refusals + ([] if was_watched else self._reads.named_in(result.text))
        if not result.is_error:
            refusals = [each for each in refusals if not each.is_routine and each not in self._told]
        self._told.update(refusals)
        if refusals:
            return refusals_note(refusals)
        if not (isinstance(subject, Command) and launch.enclosure):
            return None
        limits = launch.enclosure.terms.limits
        commands = [part.text for part in subject.script.parts]
        return blocked_hint(commands, result.text, limits, self._sandbox.is_watched)

    def _report_git_changes(self, survey: GitSurvey) -> None:
        for change, _ in survey.look_again().changes():
            keys = f" ({', '.join(change.keys)})" if change.keys else ""
            name = self._places.show(change.path)
            self._bus.notify(f"A command changed {name}{keys}. Check it: git obeys that outside the sandbox.")

"""Undo, redo and the diff of what prompts changed."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from pi_core.agent.receipt import FileTally
from pi_core.config.places import Places
from pi_core.errors import UndoError
from pi_core.system.paths import within_any
from pi_core.undo import git_preview
from pi_core.undo.git_state import INDEX, is_key, split_key
from pi_core.undo.journal import Journal
from pi_core.undo.patches import line_counts, patch
from pi_core.undo.plan import Direction, FileChange, RestorePlan
from pi_core.undo.planning import Route
from pi_core.undo.present import Present
from pi_core.undo.restoring import carry_out
from pi_core.undo.states import Changes, FileState, PathChange, is_file, relative, same, show
from pi_core.undo.steps import Step

Test = Callable[[bytes], bool]


def _cause(error: OSError) -> str:
    return f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error).rstrip(".")


def _everything(path: bytes) -> bool:
    return True


def _nothing(path: bytes) -> bool:
    return False


class Checkpoints:
    """Every method blocks, and fails with `UndoError`. `paths` count from the working folder."""

    def __init__(self, cwd: Path) -> None:
        self._places = Places(cwd)
        self._journal = Journal(self._places.root)
        self._root = self._journal.root

    @contextmanager
    def _locked(self) -> Iterator[Present]:
        try:
            with self._journal.locked():
                yield Present(self._root, self._journal.objects)
        except OSError as error:
            raise UndoError(
                f"Cannot use the checkpoints: {_cause(error)}. Put that right and try again."
            ) from None

    def plan_undo(
        self, paths: Collection[str] = (), force: bool = False, session_id: str = ""
    ) -> RestorePlan | None:
        """Undo the last prompt that changed anything, or any of `paths`. `force` overwrites later changes."""
        with self._locked() as present:
            done = [step for step in reversed(self._journal.steps()) if not step.undone]
            plan = self._first_plan(present, "undo", done, lambda step: step.group, paths, force)
            # Unless it is the caller's own, a prompt that is still running may be the one that is meant.
            is_own = plan is not None and plan.steps[0].session_id == session_id
            if not is_own and any(step.matters for step in self._journal.running_steps()):
                raise UndoError("Another pi is still changing this project. Wait for it, or stop it.")
            return plan

    def plan_redo(self, paths: Collection[str] = (), force: bool = False) -> RestorePlan | None:
        with self._locked() as present:
            undone = sorted(
                (step for step in self._journal.steps() if step.undone), key=lambda step: -step.undone
            )
            return self._first_plan(present, "redo", undone, lambda step: step.undone, paths, force)

    def _first_plan(
        self,
        present: Present,
        direction: Direction,
        steps: list[Step],
        group_of: Callable[[Step], int],
        paths: Collection[str],
        force: bool,
    ) -> RestorePlan | None:
        """What had to be left alone once is passed over, for as long as it still has to be."""
        is_chosen = self._test_for(paths)
        passed_over = None
        for _, members in groupby(
            (step for step in steps if not paths or any(map(is_chosen, step.changes))), group_of
        ):
            group = list(members)
            is_forced = self._test_for(paths or ["/"]) if force else _nothing
            plan = self._plan(present, direction, group, _with_other_names(is_chosen, group), is_forced)
            if force and not plan.moves:  # git has moved on, which nothing forces
                plan = self._plan(present, direction, group, is_forced, is_forced)
            if plan.moves or paths or not all(step.passed for step in group):
                return plan
            passed_over = passed_over or (plan if plan.conflicts else None)
        return passed_over

    def plan_branch(
        self, kept: Collection[str], current: Collection[str], all: Collection[str]
    ) -> RestorePlan | None:
        """To the files after the prompts `kept`, from the branch `current`, in a tree of `all`."""
        with self._locked() as present:
            steps = [step for step in self._journal.steps() if step.prompt_id in all]
            last = max((step.started for step in steps if step.prompt_id in kept), default=0)
            leaving = [
                step
                for step in reversed(steps)
                if not (step.undone or step.prompt_id in kept)
                and (step.prompt_id in current or step.started > last)
            ]
            entering = [
                step
                for step in steps
                if step.undone and step.prompt_id in kept and step.prompt_id not in current
            ]
            return self._plan(present, "undo", leaving + entering) if leaving or entering else None

    def choose(self, plan: RestorePlan, paths: Collection[str], git: bool) -> RestorePlan:
        """Only these of the plan's files, even those that have changed since, and perhaps its git state."""
        names = set(paths)
        folders = self._git_folders({path: None for step in plan.steps for path in step.changes})

        def is_named(path: bytes) -> bool:
            return show(path) in names

        with self._locked() as present:
            return self._plan(
                present,
                plan.direction,
                plan.steps,
                lambda path: git if belongs_to_git(path, folders) else is_named(path),
                is_named,
            )

    def _test_for(self, paths: Collection[str]) -> Test:
        if not paths:
            return _everything
        named = [os.path.normpath(os.path.join(self._places.cwd, os.path.expanduser(path))) for path in paths]
        tops = [*named, *map(os.path.realpath, named)]
        return lambda path: (
            not belongs_to_git(path, ()) and within_any(os.fsdecode(os.path.join(self._root, path)), tops)
        )

    def _git_folders(self, paths: Collection[bytes]) -> list[bytes]:
        folders = {split_key(path)[0] for path in paths if is_key(path)}
        folders |= {path[: end + 4] for path in paths if (end := (b"/" + path).find(b"/.git/")) >= 0}
        own = (relative(os.fsencode(folder), self._root) for folder in self._places.git_folders)
        return sorted(
            folders | {folder for folder in own if any(path.startswith(folder + b"/") for path in paths)}
        )

    def _plan(
        self,
        present: Present,
        direction: Direction,
        steps: list[Step],
        is_chosen: Test = _everything,
        is_forced: Test = _nothing,
    ) -> RestorePlan:
        route = Route(present, self._journal.objects, steps, is_chosen, is_forced)
        folders = self._git_folders(route.moves)
        shown = {
            path: move for path, move in sorted(route.moves.items()) if not belongs_to_git(path, folders)
        }
        files = [
            FileChange(show(path), _action(move))
            for path, move in shown.items()
            if is_file(move.before) or is_file(move.after)
        ]
        phrases = list(git_preview.describe(present, route.moves, folders))
        notes = [*route.notes, *(f"Git: {text}." for text, is_warning in phrases if is_warning)]
        notes += [note for step in steps for note in step.notes]
        if any(split_key(path)[1].startswith(INDEX) for path in route.conflicts) and route.moves:
            notes.append("What you have staged since stays staged.")
        is_listed = {
            path
            for step in steps
            for path, change in step.changes.items()
            if is_file(change.before) or is_file(change.after)
        }
        conflicts = [
            path
            for path in route.conflicts & is_listed
            if not belongs_to_git(path, self._git_folders([path]))
        ]
        return RestorePlan(
            direction,
            min(steps, key=lambda step: step.started).prompt,
            files,
            sorted(map(show, conflicts)),
            patch(present, self._journal.objects, shown, from_disk=True),
            list(dict.fromkeys(notes)),
            [text for text, is_warning in phrases if not is_warning],
            route.moves,
            steps,
            route.taken,
            route.forced,
            is_whole=is_chosen is _everything,
        )

    def apply(self, plan: RestorePlan) -> None:
        """Carry out the plan. If that is cut short, a new plan takes up the rest."""
        with self._locked() as present:
            stored = {step.started: step for step in self._journal.steps()}
            if any(stored.get(step.started) != step for step in plan.steps):
                raise UndoError("Something else was undone after the preview. Nothing was done; try again.")
            self._save_present(present, plan.moves)
            if plan.forced:  # first, so that no failure can leave those changes without a way back
                prompt = f"{plan.direction} of {', '.join(map(show, list(plan.forced)[:3]))}"
                self._journal.save(
                    Step(
                        time.time_ns(), plan.steps[0].session_id, plan.steps[0].prompt_id, prompt, plan.forced
                    )
                )
            try:
                carry_out(present, self._journal.objects, plan.moves)
            except OSError as error:
                raise UndoError(
                    f"Stopped halfway: {_cause(error)}. Put that right and {plan.direction} again."
                ) from None
            finally:
                self._journal.objects.release(
                    move.after.blob for move in plan.moves.values() if move.after and move.after.mode
                )
            moment = time.time_ns()
            for step in plan.steps:
                self._mark(step, plan.taken[step.started], moment, plan.is_whole)

    def _save_present(self, present: Present, moves: Changes) -> None:
        """For the way back."""
        for path, move in moves.items():
            now = (
                move.before
                if is_key(path) and not present.listing(split_key(path)[0], "refs")
                else present.state(path)
            )
            if not same(now, move.before):
                name = "Git's state" if is_key(path) else show(path)
                advice = "If a job keeps writing it, stop the job or leave the file out"
                raise UndoError(f"{name} changed after the preview. Nothing was done; try again. {advice}.")
        for path, move in moves.items():
            if not is_key(path) and (status := present.status(path)):
                is_relabelled = move.before and move.after and move.before.blob == move.after.blob
                keeping: Literal["copy", "link"] = (
                    "copy" if is_file(move.after) and status.st_nlink > 1 else "link"
                )
                if not is_relabelled:
                    self._journal.objects.state_of(present.full(path), status, keeping)

    def _mark(self, step: Step, taken: Changes, moment: int, is_whole: bool) -> None:
        """What was not taken stays as a step of its own, so it can be tried again."""
        turned = replace(step, changes=taken, undone=0 if step.undone else moment, passed=False)
        left = replace(
            step,
            changes={path: each for path, each in step.changes.items() if path not in taken},
            run=step.group,
        )
        left.passed |= is_whole
        if not left.matters:
            self._journal.save(turned if taken else replace(left, undone=turned.undone))
        elif turned.matters:
            self._journal.save(replace(turned, started=self._journal.free_time(step.started), run=step.group))
            self._journal.save(left)
        else:
            self._journal.save(replace(step, passed=left.passed))

    def diff(self, prompt_ids: Collection[str], paths: Collection[str] = ()) -> str:
        """The files that these prompts changed, from before they first did to now."""
        with self._locked() as present:
            steps = [*self._journal.steps(), *self._journal.running_steps()]
            own = [step for step in steps if step.prompt_id in prompt_ids]
            changes = self._changes_since(present, own, self._test_for(paths))
            return patch(present, self._journal.objects, changes, from_disk=False)

    def tally(self, step: Step) -> list[FileTally]:
        """A file that is empty, binary or very large, or whose mode alone has changed, counts no lines."""
        present = Present(self._root, self._journal.objects)
        changes = self._changes_since(present, [step], _everything)
        counts = line_counts(present, self._journal.objects, changes)
        return [
            FileTally(show(path), *counts.get(path, (0, 0)))
            for path, change in changes.items()
            if (is_file(change.before) or is_file(change.after)) and not same(change.before, change.after)
        ]

    def _changes_since(self, present: Present, steps: list[Step], is_chosen: Test) -> Changes:
        first: dict[bytes, FileState | None] = {}
        for step in reversed(steps):
            if not (step.undone or step.is_revert):
                first |= {path: change.before for path, change in step.changes.items() if is_chosen(path)}
        folders = self._git_folders(first)
        files = (path for path in sorted(first) if not belongs_to_git(path, folders))
        return {path: PathChange(first[path], present.state(path)) for path in files}


def _with_other_names(is_chosen: Test, steps: list[Step]) -> Test:
    """A file that was renamed is taken by both its names."""
    if is_chosen is _everything:
        return is_chosen
    changes = [
        (path, change)
        for step in steps
        for path, change in step.changes.items()
        if not belongs_to_git(path, ())
    ]
    gone = {
        (each.before.inode, each.before.blob): path
        for path, each in changes
        if each.before and each.before.blob and not each.after
    }
    pairs = [(path, gone.get((each.after.inode, each.after.blob))) for path, each in changes if each.after]
    others = {
        name for pair in pairs if pair[1] and (is_chosen(pair[0]) or is_chosen(pair[1])) for name in pair
    }
    return lambda path: is_chosen(path) or path in others


def belongs_to_git(path: bytes, folders: Collection[bytes]) -> bool:
    return (
        is_key(path)
        or b"/.git/" in b"/" + path
        or any(path == each or path.startswith(each + b"/") for each in folders)
    )


def _action(move: PathChange) -> Literal["restore", "recreate", "delete"]:
    if not is_file(move.after):
        return "delete"
    return "restore" if is_file(move.before) else "recreate"

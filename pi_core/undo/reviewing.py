"""Compares the project with an earlier state, and reverts parts of the difference as steps of undo."""

import os
import stat
from collections.abc import Collection

from pi_core.errors import UndoError
from pi_core.undo.change_set import ChangedFile, ChangeSet, DiffHunk, DiffScope, without_hunk
from pi_core.undo.checkpoints import Checkpoints, belongs_to_git
from pi_core.undo.git_changes import GitChanges
from pi_core.undo.objects import blob_id
from pi_core.undo.own_changes import own_changes
from pi_core.undo.present import Present
from pi_core.undo.restoring import carry_out
from pi_core.undo.states import FileState, PathChange, is_direct, same
from pi_core.undo.steps import Step


class ReviewCheckpoints(Checkpoints):
    def changes(
        self, scope: DiffScope, prompt_ids: Collection[str], paths: Collection[str], base: str
    ) -> ChangeSet:
        is_chosen = self._test_for(paths)
        with self._locked() as present:
            if scope == "tree":
                return GitChanges(present, is_chosen).working_tree()
            if scope == "branch":
                return GitChanges(present, is_chosen).branch(base)
            every = [*self._journal.steps(), *self._journal.running_steps()]
            steps = [step for step in every if step.prompt_id in prompt_ids and not step.undone]
            if scope == "prompt":
                last = next((step for step in reversed(steps) if step.matters and not step.is_revert), None)
                steps = [step for step in steps if last and (step.is_revert or step.group == last.group)]
            folders = self._git_folders({path for step in steps for path in step.changes})
            files = own_changes(
                present,
                self._journal.objects,
                steps,
                lambda path: is_chosen(path) and not belongs_to_git(path, folders),
            )
            return ChangeSet("last prompt" if scope == "prompt" else "session", list(files))

    def revert(self, file: ChangedFile, hunk: DiffHunk | None, step: Step) -> None:
        """Only if the file is still as it was compared. `step` is saved with the change."""
        objects = self._journal.objects
        with self._locked() as present:
            full, status = present.full(file.name), present.status(file.name)
            if not is_direct(full):
                raise UndoError(f"A folder above {file.path} is now a link. Nothing was done.")
            now = status and objects.state_of(full, status, "copy")
            if not same(now, file.new):
                raise UndoError(f"{file.path} changed after it was shown. Nothing was done; look again.")
            step.changes = {file.name: PathChange(now, self._goal(present, file, hunk))}
            step.is_revert = True
            self._journal.save(step)  # first, so that no failure can leave the change without a way back
            try:
                carry_out(present, objects, step.changes)
            except OSError:
                if same(present.state(file.name), now):
                    step.changes = {}
                    self._journal.save(step)
                raise

    def _goal(self, present: Present, file: ChangedFile, hunk: DiffHunk | None) -> FileState | None:
        """What the file is to become, with its content in the store."""
        objects, old, new, content = self._journal.objects, file.old, file.new, file.old_content
        if old is None:
            return None
        if content is None:
            if objects.missing([old.blob]):
                raise UndoError(f"pi has no copy of the earlier {file.path}. Use git to restore it.")
            return old
        mode = old.mode
        if hunk and new and stat.S_ISREG(old.mode) and stat.S_ISREG(new.mode):
            current = present.small_content(file.name)
            if current is None or blob_id(current) != new.blob:
                raise UndoError(f"{file.path} keeps changing. Nothing was done; look again.")
            content, mode = without_hunk(content, current, hunk), new.mode
        objects.save_small(blob_id(content), content)
        if mode == stat.S_IFLNK:
            mode |= 0o777  # git keeps no permissions for a link
        return FileState(mode, blob_id(content), new.inode if new else 0)

    def full_path(self, file: ChangedFile) -> str:
        return os.fsdecode(os.path.join(self._root, file.name))

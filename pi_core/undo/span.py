"""What has changed since some moment, for those who want to know without undoing it."""

import time

from pi_core.undo.checkpoints import belongs_to_git
from pi_core.undo.states import is_file
from pi_core.undo.steps import Step


class ChangeSpan:
    """The recorder adds to it for as long as it is referred to. Its cost follows the changes alone."""

    def __init__(self) -> None:
        self.step = Step(time.time_ns(), "", "", "")
        self.has_gaps = False  # something ran whose changes were not recorded

    def files(self) -> list[bytes]:
        """Those that differ from what they were, relative to the project's root."""
        return sorted(
            path
            for path, change in self.step.changes.copy().items()  # a job's thread may add to it
            if (is_file(change.before) or is_file(change.after)) and not belongs_to_git(path, ())
        )

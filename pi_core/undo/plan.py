"""What an undo or a redo would do, for the user to agree to."""

from typing import Literal

from msgspec import Struct, field

from pi_core.undo.states import Changes
from pi_core.undo.steps import Step

Direction = Literal["undo", "redo"]
NAMED_FILES = 50
QUOTED_CHARACTERS = 40


class FileChange(Struct):
    path: str
    action: Literal["restore", "recreate", "delete"]


class RestorePlan(Struct):
    """What an undo or a redo would do."""

    direction: Direction
    prompt: str
    files: list[FileChange]
    conflicts: list[str]  # changed by someone else since; these stay as they are
    diff: str
    notes: list[str]
    git: list[str] = field(default_factory=list)  # such as "back to branch main, 2 commits"
    moves: Changes = field(default_factory=dict)  # from what is there to what will be
    steps: list[Step] = field(default_factory=list)
    taken: dict[int, Changes] = field(default_factory=dict)  # of each step, by its time
    forced: Changes = field(default_factory=dict)  # moves that overwrite a later change
    is_whole: bool = True  # no paths were chosen

    @property
    def changes_anything(self) -> bool:
        return bool(self.moves)

    def note_for_model(self) -> str:
        prompt = " ".join(self.prompt.split())[:QUOTED_CHARACTERS]
        names = ", ".join(change.path for change in self.files[:NAMED_FILES])
        git = f" Git: {'; '.join(self.git)}." if self.git else ""
        files = f" Read these files again: {names}" if names else ""
        return f"I used /{self.direction} on the changes made for “{prompt}”.{git}{files}"

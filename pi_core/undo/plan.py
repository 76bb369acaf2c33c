"""What an undo or a redo would do, for the user to agree to."""

from typing import Literal

from msgspec import Struct, field

from pi_core.undo.journal import PathChange, Step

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
    moves: dict[bytes, PathChange] = field(default_factory=dict)  # from what is there to what will be
    steps: list[Step] = field(default_factory=list)

    def note_for_model(self) -> str:
        prompt = " ".join(self.prompt.split())[:QUOTED_CHARACTERS]
        names = ", ".join(change.path for change in self.files[:NAMED_FILES])
        return f"I used /{self.direction} on the changes made for “{prompt}”. Read these files again: {names}"

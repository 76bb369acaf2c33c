"""The streaming edit guard: notices an edit that cannot work before its new text has streamed."""

from collections.abc import Callable
from pathlib import Path

from pi_core.agent.messages import CustomMessage
from pi_core.ai.arguments import parse_partial
from pi_core.ai.events import BlockDelta, BlockEvent
from pi_core.ai.messages import Json, ToolCall
from pi_core.tools.edit_guard import edit_miss
from pi_core.tools.paths import resolve


def edits_of(call: ToolCall) -> list[Json]:
    """The edits in a call that may be unfinished, in any of the shapes that the tool accepts."""
    edits = call.arguments.get("edits", [])
    if isinstance(edits, str):
        edits = parse_partial('{"edits":' + edits).get("edits", [])
    listed = edits if isinstance(edits, list) else [edits]
    return [
        edit
        for edit in (*listed, call.arguments)
        if isinstance(edit, dict) and edit.keys() & {"oldText", "newText"}
    ]


def _is_settled(fields: Json, key: str) -> bool:
    """A streaming string is known to be whole once another key has followed it."""
    return isinstance(fields.get(key), str) and key != next(reversed(fields))


def settled_path(call: ToolCall, final: bool = False) -> str | None:
    path = call.arguments.get("path")
    return path if isinstance(path, str) and (final or _is_settled(call.arguments, "path")) else None


class EditWatch:
    """Watches one reply."""

    def __init__(
        self, cwd: Path, may_read: Callable[[Path], bool], is_read_only: Callable[[str], bool]
    ) -> None:
        self.doomed: tuple[str, str] | None = None  # the path, and why its edit cannot work
        self._cwd = cwd
        self._may_read = may_read
        self._is_read_only = is_read_only
        self._files: dict[int, Path | None] = {}  # by content index; None stands down
        self._tested: set[tuple[int, int]] = set()

    def see(self, event: BlockEvent) -> None:
        index = event.content_index
        call = event.partial.content[index]
        if not (isinstance(event, BlockDelta) and isinstance(call, ToolCall) and call.name == "edit"):
            return
        if (path := settled_path(call)) is None or event.partial.stop_reason != "pending":
            return
        if index not in self._files:
            earlier = [block for block in event.partial.content[:index] if isinstance(block, ToolCall)]
            self._files[index] = self._file_to_check(path, earlier)
        if (file := self._files[index]) is None:
            return
        for number, edit in enumerate(edits_of(call)):
            if (index, number) not in self._tested and _is_settled(edit, "oldText"):
                self._tested.add((index, number))
                if reason := edit_miss(file, edit["oldText"]):
                    self.doomed = path, reason
                    return

    def _file_to_check(self, path: str, earlier: list[ToolCall]) -> Path | None:
        # Cutting the reply would also cost an earlier change, which might be what makes this edit work.
        if not all(self._is_read_only(call.name) for call in earlier) or "\0" in path:
            return None
        file = resolve(path, self._cwd)
        return file if self._may_read(file) else None


def doomed_edit_note(path: str, reason: str) -> CustomMessage:
    text = f"Your reply was stopped and none of its calls ran: its edit of {path} cannot work.\n{reason}"
    return CustomMessage("edit-guard", f"<system-interrupt>\n{text}\n</system-interrupt>", False)

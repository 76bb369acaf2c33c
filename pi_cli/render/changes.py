"""A tally of the files that pi has changed."""

from pi_cli.render.patch import parse_patch
from pi_cli.render.plain import counted, one_line
from pi_core.events import AgentSettled, Event

MAX_NAMED = 3


class Changes:
    def __init__(self) -> None:
        self.paths: dict[str, None] = {}  # in the order of their first change
        self.added = 0
        self.removed = 0

    @classmethod
    def of(cls, patch: str) -> "Changes":
        changes = cls()
        for file in parse_patch(patch):
            if file.path:
                changes._add(file.path, *file.counts)
        return changes

    def _add(self, path: str, added: int, removed: int) -> None:
        self.paths[path] = None
        self.added += added
        self.removed += removed

    def handle(self, event: Event) -> None:
        for file in event.receipt.files if isinstance(event, AgentSettled) and event.receipt else ():
            self._add(file.path, file.added, file.removed)

    def summary(self) -> str:
        """Such as `Changed shop/cart.py +1 -1`; empty if nothing changed."""
        if not self.paths:
            return ""
        files = ", ".join(self.paths) if len(self.paths) <= MAX_NAMED else counted(len(self.paths), "file")
        return one_line(f"Changed {files} +{self.added} -{self.removed}")

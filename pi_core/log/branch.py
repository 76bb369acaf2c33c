"""An index of one branch, so that a turn's work follows the context's size and not the session's."""

from pi_core.ai.messages import AssistantMessage
from pi_core.log.entries import CompactionEntry, ContextEdit, Entry, MessageEntry, is_pruning


class Branch:
    """The entries from the root to a leaf. It only grows."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.position: dict[str, int] = {}  # by id
        self.edits: dict[str, ContextEdit] = {}  # the latest, by the id of its target
        self.pruned: set[str] = set()  # the ids of the replies that a line stands for
        self.prunings: list[int] = []  # the positions of their marks
        self.compaction: CompactionEntry | None = None  # the latest
        self._counted = 0, 0  # a position, and the calls before it

    def extend(self, entries: list[Entry]) -> None:
        for index, entry in enumerate(entries, len(self.entries)):
            self.position[entry.id] = index
            if isinstance(entry, ContextEdit):
                self.edits[entry.target_id] = entry
                (self.pruned.add if entry.note else self.pruned.discard)(entry.target_id)
            elif isinstance(entry, CompactionEntry):
                self.compaction = entry
            elif is_pruning(entry):
                self.prunings.append(index)
        self.entries += entries

    @property
    def start(self) -> int:
        """The position of the first entry that no summary has replaced."""
        if self.compaction is None:
            return 0
        end = self.position[self.compaction.id]
        return min(self.position.get(self.compaction.first_kept_entry_id or "", end), end)

    def kept(self) -> list[Entry]:
        """The entries from `start` on."""
        return self.entries[self.start :]

    def current(self) -> list[Entry]:
        """The latest summary, and then what it has not replaced."""
        others = [entry for entry in self.kept() if not isinstance(entry, CompactionEntry)]
        return [self.compaction, *others] if self.compaction else others

    def summarised_calls(self) -> int:
        if self._counted[0] != (start := self.start):
            messages = (entry.message for entry in self.entries[:start] if isinstance(entry, MessageEntry))
            self._counted = (
                start,
                sum(len(each.calls) for each in messages if isinstance(each, AssistantMessage)),
            )
        return self._counted[1]

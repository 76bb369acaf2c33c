"""A session's entries, as a tree to read."""

from pathlib import Path

from pi_core.errors import UsageError
from pi_core.log.entries import Entry, Header


class EntryTree:
    def __init__(self, header: Header, path: Path | None) -> None:
        self.header = header
        self.path = path  # None keeps the session in memory only
        self.saved = False  # whether the file exists
        self.entries: dict[str, Entry] = {}  # by id; a parent comes before its children
        self.leaf_id: str | None = None

    def branch(self, leaf_id: str | None = None) -> list[Entry]:
        """The entries from the root to `leaf_id`, by default the current leaf."""
        if leaf_id and leaf_id not in self.entries:
            raise UsageError(f"The session has no entry {leaf_id!r}. Give the id of one of its entries.")
        path = []
        entry_id = leaf_id or self.leaf_id
        while entry_id is not None:
            path.append(self.entries[entry_id])
            entry_id = path[-1].parent_id
        return path[::-1]

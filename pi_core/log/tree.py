"""A session's entries, as a tree to read."""

from pathlib import Path

from pi_core.errors import UsageError
from pi_core.log.branch import Branch
from pi_core.log.entries import Entry, Header, LabelEntry


class EntryTree:
    def __init__(self, header: Header, path: Path | None) -> None:
        self.header = header
        self.path = path  # None keeps the session in memory only
        self.saved = False  # whether the file exists
        self.entries: dict[str, Entry] = {}  # by id; a parent comes before its children
        self.leaf_id: str | None = None
        self._indexed = Branch()

    def entry(self, entry_id: str) -> Entry:
        if entry_id not in self.entries:
            raise UsageError(f"The session has no entry {entry_id!r}. Give the id of one of its entries.")
        return self.entries[entry_id]

    def branch(self, leaf_id: str | None = None) -> list[Entry]:
        """The entries from the root to `leaf_id`, by default the current leaf."""
        return self._path_to(self.entry(leaf_id).id if leaf_id else self.leaf_id)

    def indexed_branch(self) -> Branch:
        """The current one. Unless the leaf has moved elsewhere, this looks only at the new entries."""
        known = self._indexed.entries[-1].id if self._indexed.entries else None
        added = self._path_to(self.leaf_id, after=known)
        if (added[0].parent_id if added else self.leaf_id) != known:
            self._indexed = Branch()
        self._indexed.extend(added)
        return self._indexed

    def _path_to(self, entry_id: str | None, after: str | None = None) -> list[Entry]:
        """From the root, unless `after` lies on the way."""
        path = []
        while entry_id is not None and entry_id != after:
            path.append(self.entries[entry_id])
            entry_id = path[-1].parent_id
        return path[::-1]

    def labels(self) -> dict[str, str]:
        """By the id of the entry that each marks. A label holds on every branch."""
        latest = {e.target_id: e.label for e in self.entries.values() if isinstance(e, LabelEntry)}
        return {target_id: label for target_id, label in latest.items() if label}

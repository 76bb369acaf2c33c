"""Where each entry of a session stands in a drawing of its tree."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable

from msgspec import Struct

from pi_core.log.entries import Entry

DEEPEST_INDENT = 6  # levels; those further out are left off
_LEVEL_WIDTH = 2


class TreeRow(Struct, gc=False):
    entry: Entry
    guides: str  # the lines to its left
    head_id: str  # the first row of its branch, after the latest fork
    parent_id: str | None  # the row that it follows from
    folded_rows: int = 0


class TreeLayout:
    """The entries that `is_shown` picks. The children of any other hang from its nearest shown ancestor."""

    def __init__(self, entries: Iterable[Entry], is_shown: Callable[[Entry], bool]) -> None:
        self.nearest: dict[str | None, str | None] = {}  # for each entry, itself or that ancestor
        self._children: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for entry in entries:
            parent_id = self.nearest.get(entry.parent_id)
            if is_shown(entry):
                self._children[parent_id].append(entry)
                self.nearest[entry.id] = entry.id
            else:
                self.nearest[entry.id] = parent_id

    def rows(self, folded: Container[str] = ()) -> list[TreeRow]:
        """Depth first, older branches first. Only a fork indents."""
        rows: list[TreeRow] = []
        pending = self._below(None, "", "")
        while pending:
            row, indent = pending.pop()
            rows.append(row)
            if row.entry.id in folded:
                row.folded_rows = self._descendants(row.entry.id)
            else:
                pending += self._below(row.entry.id, indent, row.head_id)
        return rows

    def _below(self, parent_id: str | None, indent: str, head_id: str) -> list[tuple[TreeRow, str]]:
        """The children, last first, each with the indent of what follows it."""
        children = self._children.get(parent_id, [])
        if len(children) == 1:
            return [(TreeRow(children[0], indent, head_id or children[0].id, parent_id), indent)]
        indent = indent[-(DEEPEST_INDENT - 1) * _LEVEL_WIDTH :]
        below = []
        for child in reversed(children):
            joint, line = ("└ ", "  ") if child is children[-1] else ("├ ", "│ ")
            below.append((TreeRow(child, indent + joint, child.id, parent_id), indent + line))
        return below

    def _descendants(self, entry_id: str) -> int:
        count, pending = 0, [entry_id]
        while pending:
            children = self._children.get(pending.pop(), ())
            count += len(children)
            pending += [child.id for child in children]
        return count

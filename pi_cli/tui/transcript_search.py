"""Finding text in a conversation, folded output included, without laying it out."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from pi_cli.tui.transcript_pages import Pages, Place


class Matches:
    """The matches of one query, in any letter case, and which of them is current."""

    def __init__(self, pages: Pages, query: str, earlier: "Matches | None" = None) -> None:
        self.query = query
        self.pattern = re.compile(re.escape(query), re.IGNORECASE)
        self.size = len(pages.entries)
        self.position = 0  # from 1; 0 before the first step
        self._pages = pages
        self._needle = query.lower()
        narrows = earlier is not None and earlier.query in query and earlier.size == self.size
        candidates: Sequence[int] = range(self.size)
        if earlier and narrows:  # the last entry may have grown
            candidates = [*earlier._entries, *candidates[-1:]]
        entries = pages.entries
        counts = {
            index: self._count(entries[index].text) for index in candidates if not entries[index].hidden
        }
        self._entries: list[int] = [index for index, count in counts.items() if count]
        self._before = [0, *accumulate(counts[index] for index in self._entries)]  # matches before each
        self.count = self._before[-1]

    def _count(self, text: str) -> int:
        return text.lower().count(self._needle)

    def step(self, backwards: bool) -> Place | None:
        """Go to the next match, round the ends, and unfold the entry that holds it."""
        if not self.count:
            self._pages.opened = None
            return None
        if backwards:
            self.position = self.position - 1 if self.position > 1 else self.count
        else:
            self.position = self.position % self.count + 1
        slot = bisect_right(self._before, self.position - 1) - 1
        index, skip = self._entries[slot], self.position - 1 - self._before[slot]
        self._pages.opened = self._pages.entries[index]
        for number, part in enumerate(self._pages.parts(index)):
            count = self._count(part.text)
            if skip < count:
                return index, number, self._row(index, number, skip)
            skip -= count
        return index, 0, 0

    def _row(self, index: int, number: int, skip: int) -> int:
        """The row in which a part's match begins. One in the markup alone counts as the nearest."""
        texts = [row.glue + row.text for row in self._pages.rows(index, number)]
        starts = [match.start() for match in self.pattern.finditer("".join(texts))]
        return bisect_right(list(accumulate(map(len, texts))), starts[: skip + 1][-1]) if starts else 0

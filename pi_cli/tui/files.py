"""Finding files for `@`. The walk and the ranking run in threads, so typing stays live in any tree."""

import asyncio
import heapq
import re
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from pathlib import Path

from pi_core.tools.walk import walk

MAX_PATHS = 200_000
BATCH = 10_000
RESULTS = 50
_Entry = tuple[str, str, str]  # name and path in lower case, then the path


def _entries(root: Path) -> Iterator[_Entry]:
    """Files, and folders with a slash at their end."""
    folders = {""}
    for path in islice(walk(root), MAX_PATHS):
        yield path.rpartition("/")[2].lower(), path.lower(), path
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
            yield path.rpartition("/")[2].lower(), f"{path.lower()}/", f"{path}/"


def _best(entries: list[_Entry], query: str) -> list[str]:
    query = query.lower()
    scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query))).match
    tiers: list[Callable[[str, str], object]] = [
        lambda name, path: name.startswith(query) or path.startswith(query),
        lambda name, path: query in name,
        lambda name, path: query in path,
        lambda name, path: scattered(path),
    ]
    best: list[str] = []
    for fits in tiers:
        found = (path for name, lower, path in entries if fits(name, lower) and path not in best)
        best += heapq.nsmallest(RESULTS - len(best), found, key=lambda path: _order(path, query))
    return best


def _order(path: str, query: str) -> tuple[bool, bool, int, str]:
    name = path.rstrip("/").rpartition("/")[2].lower()
    return path.lower() != query, not name.startswith(query), len(path), path


class FileIndex:
    """The paths under `root` as they are now, read as far as searches need."""

    def __init__(self, root: Path) -> None:
        self._unread = _entries(root)
        self._read: list[_Entry] = []
        self._complete = False

    async def search(self, query: Callable[[], str]) -> AsyncIterator[list[str]]:
        """Ever better matches, until the whole tree has been searched for the latest `query()`."""
        while True:
            wanted = query()
            found = await asyncio.to_thread(self._step, wanted)
            if wanted == query():
                yield found
                if self._complete:
                    return

    def _step(self, query: str) -> list[str]:
        wanted = max(BATCH, len(self._read) // 2)
        batch = list(islice(self._unread, wanted))
        self._read += batch
        self._complete = len(batch) < wanted
        return _best(self._read, query)

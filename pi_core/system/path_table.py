"""What may be done where, as one table that file tools and each system's sandbox all follow."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property


class Right(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def parents(path: str) -> Iterator[str]:
    """The nearest first."""
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        yield path


class PathTable:
    """An entry holds for all below it, down to the next. Paths are absolute and hold no links."""

    def __init__(self, entries: dict[str, Right]) -> None:
        self.entries = {"/": Right.READ} | entries

    def right(self, path: str) -> Right:
        entries = self.entries
        while path not in entries:
            path = path.rpartition("/")[0] or "/"
        return entries[path]

    def opening(self, more: dict[str, Right]) -> "PathTable":
        """With at least these rights. What is closed further down stays closed."""
        entries = dict(self.entries)
        for top, right in sorted(more.items(), key=lambda item: item[1]):
            if right > self.right(top):
                below = (path for path in entries if entries[path] and path.startswith(f"{top}/"))
                entries |= {path: max(right, entries[path]) for path in below} | {top: right}
        return self if entries == self.entries else PathTable(entries)

    @cached_property
    def passages(self) -> frozenset[str]:
        """The closed folders on the way to open ones. Programs list them as they look for their settings."""
        above = {folder for path, right in self.entries.items() if right for folder in parents(path)}
        return frozenset(folder for folder in above if not self.right(folder))

    def trees(self, right: Right) -> dict[str, list[str]]:
        """The outermost paths that have `right`, each with the paths inside it that lack it."""
        tops: dict[str, str | None] = {}
        trees: dict[str, list[str]] = {}
        for path in sorted(self.entries, key=len):
            top = next((tops[folder] for folder in parents(path) if folder in tops), None)
            if self.entries[path] >= right:
                tops[path] = top or path
                trees.setdefault(top or path, [])
            else:
                tops[path] = None
                if top:
                    trees[top].append(path)
        return trees

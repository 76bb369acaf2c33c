"""Finding which of very many strings a long text may hold, in one pass over it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

FEW = 32  # up to this many, one search for each is quicker
_WORD_FORMATS: dict[int, Literal["Q", "I"]] = {8: "Q", 4: "I"}  # by width in bytes


class NeedleIndex:
    """Cut a text into words of `w` bytes, and any needle of `2w - 1` bytes covers a whole one."""

    def __init__(self, needles: Iterable[str]) -> None:
        self._unindexed = list(needles)
        self._by_word: dict[int, defaultdict[int, list[str]]] = {}  # for each width
        if len(self._unindexed) > FEW:
            self._unindexed = [needle for needle in self._unindexed if not self._index(needle)]

    def found_in(self, text: str) -> set[str]:
        candidates = set(self._unindexed)
        data = _encoded(text) if self._by_word else b""
        for width, needles in self._by_word.items():
            for word in needles.keys() & _words(data, width):
                candidates.update(needles[word])
        return {needle for needle in candidates if needle in text}

    def _index(self, needle: str) -> bool:
        data = _encoded(needle)
        width = next((width for width in _WORD_FORMATS if len(data) >= 2 * width - 1), None)
        if width is None:
            return False
        end = data[-(2 * width - 1) :]  # keys of one kind all begin alike
        for offset in range(width):
            self._by_word.setdefault(width, defaultdict(list))[_words(end[offset:], width)[0]].append(needle)
        return True


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _words(data: bytes, width: int) -> memoryview:
    return memoryview(data)[: len(data) - len(data) % width].cast(_WORD_FORMATS[width])

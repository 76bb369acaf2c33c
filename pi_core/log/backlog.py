"""Running counts of the old calls and results in a context, from which pruning tells when it pays."""

from collections import deque

from msgspec import Struct

RECENT_TURNS = 20  # these stay whole


class _TurnSize(Struct):
    start: int  # the tokens before it
    tool_tokens: int


class Backlog:
    """Each method takes constant time."""

    def __init__(self) -> None:
        self._recent: deque[_TurnSize] = deque()
        self.clear()

    def clear(self) -> None:
        """A pruning has dealt with the old turns."""
        self.turns = 0
        self.tokens = 0
        self.start = 0  # the tokens before the first old call; the cache holds up to there
        self.tokens_read = 0  # old tokens, counted once for each request that carried them

    def add_reply(self, start: int, call_tokens: int) -> None:
        self.tokens_read += self.tokens
        self._recent.append(_TurnSize(start, call_tokens))
        if len(self._recent) > RECENT_TURNS and (old := self._recent.popleft()).tool_tokens:
            self.start = self.start if self.tokens else old.start
            self.tokens += old.tool_tokens
            self.turns += 1

    def add_result(self, tokens: int) -> None:
        if self._recent and self._recent[-1].tool_tokens:
            self._recent[-1].tool_tokens += tokens

"""The events that a stream's consumer has yet to take."""

import asyncio
from collections import deque

from pi_core.ai.events import BlockDelta, Done, Failed, StreamEvent


class EventQueue:
    """Never blocks the producer. Waiting deltas merge, so it grows with blocks, not tokens."""

    def __init__(self) -> None:
        self._events: deque[StreamEvent] = deque()
        self._mergeable: dict[int, BlockDelta] = {}
        self._arrived = asyncio.Event()
        self._drained = False

    def put(self, event: StreamEvent) -> None:
        if not isinstance(event, BlockDelta):
            self._mergeable.clear()
        elif (waiting := self._mergeable.setdefault(event.content_index, event)) is not event:
            waiting.delta += event.delta
            return
        self._events.append(event)
        self._arrived.set()

    def __aiter__(self) -> "EventQueue":
        return self

    async def __anext__(self) -> StreamEvent:
        while not self._events:
            if self._drained:
                raise StopAsyncIteration
            self._arrived.clear()
            await self._arrived.wait()
        event = self._events.popleft()
        if isinstance(event, BlockDelta) and self._mergeable.get(event.content_index) is event:
            del self._mergeable[event.content_index]
        self._drained = isinstance(event, Done | Failed)
        return event

"""Events that arrive together cross the SDK as one, since its layers cost more per event than all of ours."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from pi_core.ai.providers.framing import EventMender, is_json

# A long reply that trickles in is read less often. Deltas are merged for longer than this pause anyway.
TRICKLE_BATCHES, TRICKLE_BYTES, TRICKLE_PAUSE = 50, 16_384, 0.01


def mend_streams(http: httpx2.AsyncClient, done: bytes = b"") -> None:
    """Have the client mend and batch the body of every successful response that may hold events."""

    async def mend(response: httpx2.Response) -> None:
        if response.is_success and not re.search(r"html|/vnd\.", response.headers.get("content-type", "")):
            response.stream = _BatchedStream(response, EventMender(done))

    http.event_hooks["response"].append(mend)


async def unbatched(events: AsyncIterator[Any]) -> AsyncIterator[Any]:
    """The SDK's decoded events, one by one again."""
    async for batch in events:
        for event in batch if isinstance(batch, list) else (batch,):
            yield event


def as_one_event(events: bytes) -> bytes:
    """Mended events as one that holds their array, unless the SDK must see one of them or fail on it."""
    array = b"[%b]" % events.removeprefix(b"data: ").rstrip().replace(b"\n\ndata: ", b",")
    return b"data: %b\n\n" % array if b'"error"' not in array and is_json(array) else events


class _BatchedStream(httpx2.AsyncByteStream):
    """A task reads the body. It lets others run only when it waits for the network, which ends a batch."""

    def __init__(self, response: httpx2.Response, mender: EventMender) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._raw = response.stream
        self._mender = mender
        self._encoding = response.headers.pop("content-encoding", None)
        self._events: list[bytes] = []
        self._small_batches = 0  # in a row
        self._last_batch = 0.0
        self._has_news = asyncio.Event()
        self._reading = asyncio.create_task(self._read())
        self._reading.add_done_callback(lambda _: self._has_news.set())
        self._batches = self._each_batch()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._batches  # always the same, since an SDK comes back for the rest of a body

    async def _read(self) -> None:
        chunks, feed, events = aiter(self._raw), self._mender.feed, self._events
        if self._encoding:
            headers = {"content-encoding": self._encoding}
            chunks = httpx2.Response(200, headers=headers, stream=self._raw).aiter_bytes()
        async for chunk in chunks:
            if not events:
                is_trickling = self._small_batches > TRICKLE_BATCHES
                if is_trickling and time.monotonic() < self._last_batch + 2 * TRICKLE_PAUSE:
                    await asyncio.sleep(TRICKLE_PAUSE)
                self._has_news.set()
            events.append(feed(chunk))
        events.append(self._mender.finish())

    async def _each_batch(self) -> AsyncIterator[bytes]:
        while self._events or not self._reading.done():
            if not self._events:
                self._has_news.clear()
                await self._has_news.wait()
            batch = b"".join(self._events)
            self._events.clear()
            self._last_batch = time.monotonic()
            self._small_batches = self._small_batches + 1 if len(batch) < TRICKLE_BYTES else 0
            if batch:
                yield as_one_event(batch)
        self._reading.result()

    async def aclose(self) -> None:
        if not self._reading.done():
            self._reading.cancel()
            await asyncio.wait([self._reading])
        if not self._reading.cancelled():
            self._reading.exception()  # nobody waits for the rest, so its failure is none
        await self._raw.aclose()

"""Work that goes on while keys keep coming, and the boundary that keeps its failures from ending the chat."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any


class Tasks:
    def __init__(self, report: Callable[[Exception], None], on_done: Callable[[], None]) -> None:
        self.listening = asyncio.Event()  # clear while keys must wait
        self.listening.set()
        self._report = report
        self._on_done = on_done
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[None]:
        async def watched() -> None:
            with self.reporting_errors():
                await work
            self._on_done()

        def finished(task: asyncio.Task[None]) -> None:
            self._running.discard(task)
            work.close()  # it may have been cancelled before it began

        task = asyncio.create_task(watched())
        self._running.add(task)
        task.add_done_callback(finished)
        return task

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._report(error)

    @contextmanager
    def hold_keys(self) -> Iterator[None]:
        """Keys wait, so that what is typed ahead reaches the dialog that is about to open."""
        self.listening.clear()
        try:
            yield
        finally:
            self.listening.set()

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

"""`stream()`: call any model and read its reply as one kind of event."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from pi_core.ai.backoff import Backoff
from pi_core.ai.errors import ProviderError
from pi_core.ai.event_queue import EventQueue
from pi_core.ai.events import StreamEvent
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.model import Model, Request
from pi_core.ai.options import Context, Options
from pi_core.ai.providers.connection import connect
from pi_core.ai.providers.custom import serve_by_adapter
from pi_core.ai.providers.exchange import exchange
from pi_core.ai.reply import Reply


class ReplyStream:
    """A reply on its way. Iterate for its events, or await `result()`, or both."""

    def __init__(self, request: Request) -> None:
        self.error: ProviderError | None = None
        self._events = EventQueue()
        model = request.model
        message = AssistantMessage([], "pending", model.api, model.provider, model.id)
        self._reply = Reply(message, model.price, self._events.put)
        self._ended = asyncio.Event()
        self._task = asyncio.create_task(self._run(request))
        self._task.add_done_callback(self._end)

    @property
    def broken_calls(self) -> dict[int, str]:
        """Why a call's arguments could not be parsed, by content index. Such a call must not run."""
        return self._reply.broken_calls

    def __aiter__(self) -> AsyncIterator[StreamEvent]:
        return self._events

    async def result(self) -> AssistantMessage:
        await self._ended.wait()
        return self._reply.message

    def abort(self) -> None:
        """Hang up. The message keeps what has arrived."""
        if not self._task.cancelling():  # a second cancel would interrupt the closing of the socket
            self._task.cancel()

    async def _run(self, request: Request) -> None:
        options = request.options
        backoff = Backoff(options.max_retries, options.retry_delay, options.max_retry_delay)
        await backoff.run(lambda: self._attempt(request), may_repeat=lambda: not self._reply.started)

    async def _attempt(self, request: Request) -> None:
        serve = serve_by_adapter if request.model.adapter else exchange
        try:
            await serve(request, self._reply)
        except ProviderError as error:
            auth = request.model.endpoint.auth
            if self._reply.started or not (auth.is_refused(error) and await auth.renew()):
                raise
            await serve(request, self._reply)

    def _end(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        if error is not None and not isinstance(error, ProviderError):
            error = ProviderError(f"{type(error).__name__}: {error}", "invalid")
        self.error = self._reply.end(error, aborted=task.cancelled())
        self._ended.set()


def stream(model: Model, context: Context, options: Options | None = None) -> ReplyStream:
    """Start a request and return at once. Never raises: a failure is the stream's last event."""
    return ReplyStream(Request(model, context, options or Options()))


async def warm_up(model: Model, is_request_due: bool = False) -> None:
    """Load the model's SDK ahead of the first request. Never raises: that request reports a failure."""
    if model.adapter is None:
        with contextlib.suppress(Exception):
            await connect(model, is_request_due)

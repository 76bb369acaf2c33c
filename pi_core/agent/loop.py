"""The one sequential loop: ask the model, take the verdict, run the calls, repeat."""

from collections.abc import Sequence
from pathlib import Path

from pi_core.agent.batch import Batch
from pi_core.agent.events import (
    AgentEnd,
    AgentStart,
    Emit,
    MessageEnd,
    MessageStart,
    MessageUpdate,
    TurnEnd,
    TurnStart,
)
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.messages import AgentMessage
from pi_core.agent.queue import Queue
from pi_core.agent.repeats import NUDGE, Repeats
from pi_core.agent.supervisor import Supervisor
from pi_core.agent.verdicts import Outcome, Proceed, Stop, Verdict
from pi_core.ai.events import Done, Failed, Start
from pi_core.ai.messages import AssistantMessage, StopReason, Text, ToolResultMessage
from pi_core.ai.model import Request
from pi_core.ai.stream import ReplyStream


class Run:
    """The turns that answer one prompt."""

    def __init__(
        self, supervisor: Supervisor, queue: Queue, emit: Emit, cwd: Path, aborted: Interrupt
    ) -> None:
        self.steering_interrupts = True
        self._supervisor = supervisor
        self._queue = queue
        self._emit = emit
        self._cwd = cwd
        self._aborted = aborted
        self._messages: list[AgentMessage] = []
        self._repeats = Repeats()
        self._last_reply: AssistantMessage | None = None
        self._stream: ReplyStream | None = None
        self._batch: Batch | None = None
        self._is_in_turn = False

    async def answer(self, messages: Sequence[AgentMessage]) -> Outcome:
        self._emit(AgentStart())
        try:
            if stop := await self._take_turns(messages):
                outcome = Outcome("failed", self._last_reply, stop.reason, stop.remedy, stop.cause)
            else:
                outcome = Outcome("done", self._last_reply)
        except Interrupted:
            outcome = Outcome("aborted", self._last_reply)
        if self._is_in_turn:  # it ended before its request
            stop_reason: StopReason = "error" if outcome.error else "aborted"
            self._emit(TurnEnd(AssistantMessage([], stop_reason, error_message=outcome.error), []))
        self._emit(AgentEnd(self._messages, will_retry=False))
        return outcome

    def notice_interrupts(self) -> None:
        """Pass an abort on to the stream and the tools, and steering on to the tools."""
        aborted = self._aborted.is_set()
        if self._stream and aborted:
            self._stream.abort()
        if self._batch and (aborted or (self._queue.has_new_steering and self.steering_interrupts)):
            self._batch.interrupt.set()

    async def _take_turns(self, incoming: Sequence[AgentMessage]) -> Stop | None:
        self._begin_turn()
        while True:
            self._add(*incoming, *self._queue.take_asides())
            if stop := await self._supervisor.prepare():
                return stop
            self._raise_if_aborted()
            self._begin_turn()
            self._add(*self._queue.take_steering())
            request = await self._supervisor.request()
            verdict = request if isinstance(request, Stop) else await self._take_turn(request)
            if isinstance(verdict, Proceed) and not (verdict.notes or self._queue.steering):
                assert self._last_reply
                if not self._last_reply.calls:
                    verdict = await self._supervisor.review(self._last_reply)
                    if isinstance(verdict, Proceed):
                        return None
            if isinstance(verdict, Stop):
                return verdict
            incoming = verdict.notes
            self._raise_if_aborted()

    def _begin_turn(self) -> None:
        if not self._is_in_turn:
            self._is_in_turn = True
            self._emit(TurnStart())

    async def _take_turn(self, request: Request) -> Verdict:
        stream = self._stream = ReplyStream(request)
        try:
            reply = self._last_reply = await self._follow(stream)
        finally:
            stream.abort()  # it is still open only if a hook has raised
        results: list[ToolResultMessage] = []
        try:
            if reply.stop_reason == "aborted":
                self._raise_if_aborted()
            verdict = await self._supervisor.judge(reply, stream.error)
            if isinstance(verdict, Proceed) and reply.calls:
                self._batch = Batch(reply, stream.broken_calls, self._supervisor, self._emit, self._cwd)
                return await self._run_calls(self._batch, results) or verdict
            return verdict
        finally:
            self._stream = self._batch = None
            self._is_in_turn = False
            self._emit(TurnEnd(reply, results))

    async def _follow(self, stream: ReplyStream) -> AssistantMessage:
        self.notice_interrupts()
        started = cut = False
        async for event in stream:
            if isinstance(event, Start):
                started = True
                self._emit(MessageStart(event.partial))
            elif not isinstance(event, Done | Failed):
                self._emit(MessageUpdate(event))
                if not cut and (cut := self._supervisor.should_cut(event)):
                    stream.abort()
        reply = await stream.result()
        if not started:
            self._emit(MessageStart(reply))
        self._finish(reply)
        return reply

    async def _run_calls(self, batch: Batch, results: list[ToolResultMessage]) -> Stop | None:
        self.notice_interrupts()
        stop = None
        async for call, result, read_only in batch.results():
            repetition = self._repeats.record(call, result, read_only)
            content = result.content if repetition == "fine" else [*result.content, Text(NUDGE)]
            results.append(
                ToolResultMessage(call.id, call.name, content, result.is_error, result.details, result.usage)
            )
            self._add(results[-1])
            if repetition == "stop":
                stop = Stop(
                    f"Stopped: the same {call.name} call keeps failing the same way. "
                    "Tell the model how to go on, or try another model.",
                    cause="repetition",
                )
        return stop

    def _add(self, *messages: AgentMessage) -> None:
        for message in messages:
            self._emit(MessageStart(message))
            self._finish(message)

    def _finish(self, message: AgentMessage) -> None:
        self._supervisor.record(message)
        self._messages.append(message)
        self._emit(MessageEnd(message))

    def _raise_if_aborted(self) -> None:
        if self._aborted.is_set():
            raise Interrupted

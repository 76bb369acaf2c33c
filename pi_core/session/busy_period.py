"""One stretch of being busy, from a prompt until nothing is left to do."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from pi_core.agent.events import AgentSettled, MessageEnd, MessageStart
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.loop import Run
from pi_core.agent.messages import AgentMessage
from pi_core.agent.queue import Queue
from pi_core.agent.verdicts import Outcome
from pi_core.session.parts import SessionParts
from pi_core.session.supervisor import HookSupervisor


class BusyPeriod:
    """It runs in a task of its own, so that cancelling a caller skips neither saving nor clean-up."""

    def __init__(self, parts: SessionParts, queue: Queue) -> None:
        self.aborted = Interrupt()
        self.settled = asyncio.Event()
        self._parts = parts
        self._queue = queue
        self._side_tasks: set[asyncio.Task[None]] = set()
        self._run: Run | None = None

    async def begin_with(self, first: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Do that, and then whatever is queued meanwhile."""
        task = asyncio.create_task(self._until_idle(first))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.abort()
            await asyncio.wait([task])
            raise

    async def run_beside(self, work: Coroutine[Any, Any, None]) -> None:
        """The period lasts until `work` has ended too."""
        task = asyncio.create_task(work)
        self._side_tasks.add(task)
        await asyncio.shield(task)

    def abort(self) -> None:
        self.aborted.set()
        self.notice_interrupts()

    def notice_interrupts(self) -> None:
        if self._run:
            self._run.notice_interrupts()

    async def answer(self, messages: Sequence[AgentMessage]) -> Outcome:
        parts = self._parts
        if parts.choice.model is None:
            return Outcome("failed", error=parts.choice.problem, remedy="model")
        parts.declare()
        if not parts.is_subagent:
            parts.meter.reset()
        supervisor = HookSupervisor(parts, parts.choice.model, self.aborted)
        self._run = Run(supervisor, self._queue, parts.bus.emit, parts.options.cwd, self.aborted)
        self._run.steering_interrupts = parts.setup.settings.interrupt_mode == "immediate"
        outcome = Outcome("aborted")
        try:
            outcome = await self._run.answer(messages)
        finally:
            self._run = None
            await supervisor.finish(outcome)
        return outcome

    async def _until_idle(self, first: Callable[[], Awaitable[Outcome]]) -> Outcome:
        try:
            try:
                outcome = await first()
            except Interrupted:
                outcome = Outcome("aborted")
            while True:
                self._record_asides()
                may_go_on = (
                    outcome.status == "done" and self._parts.choice.model and not self.aborted.is_set()
                )
                if may_go_on and (queued := self._queue.take_next()):
                    outcome = await self.answer(queued)
                elif self._side_tasks:
                    done, _ = await asyncio.wait(self._side_tasks)
                    self._side_tasks -= done
                else:
                    break
            if problem := self._parts.conversation.save(sync=True):
                return Outcome("failed", outcome.message, problem, "save")
            return outcome
        finally:
            self.settled.set()
            self._parts.bus.emit(AgentSettled(self.aborted.is_set()))

    def _record_asides(self) -> None:
        for message in self._queue.take_asides():
            self._parts.bus.emit(MessageStart(message))
            self._parts.conversation.record(message)
            self._parts.bus.emit(MessageEnd(message))

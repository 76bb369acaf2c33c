"""One stretch of being busy, from a prompt until nothing is left to do."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from pi_core.agent.events import AgentSettled
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.loop import Run
from pi_core.agent.messages import AgentMessage
from pi_core.agent.queue import Queue
from pi_core.agent.verdicts import Outcome
from pi_core.ai.stream import warm_up
from pi_core.session.parts import SessionParts
from pi_core.session.supervisor import HookSupervisor
from pi_core.session.turn_hooks import compactor_for
from pi_core.session.user_command import run_user_command
from pi_core.turn_hooks.compaction.attempt import Compaction


class BusyPeriod:
    """It runs in a task of its own, so that cancelling a caller skips neither saving nor clean-up."""

    def __init__(self, parts: SessionParts, queue: Queue) -> None:
        self.aborted = Interrupt()
        self.settled = asyncio.Event()
        self._parts = parts
        self._queue = queue
        self._user_commands: set[asyncio.Task[None]] = set()
        self._run: Run | None = None

    @staticmethod
    async def warm_up(parts: SessionParts) -> None:
        """Do ahead of time what the first period would wait for."""
        parts.setup.mcp.start()
        if parts.choice.model:
            await warm_up(parts.choice.model)
        for tool in parts.tools.offered.values():
            _ = tool.spec

    async def begin_with(self, first: Callable[[], Awaitable[Outcome]]) -> Outcome:
        """Do that, and then whatever is queued meanwhile."""
        task = asyncio.create_task(self._until_idle(first))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self.abort()
            await asyncio.wait([task])
            raise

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

    async def compact(self, instructions: str) -> Outcome:
        choice = self._parts.choice
        if choice.model is None:
            return Outcome("failed", error=choice.problem, remedy="model")
        problem = await Compaction(compactor_for(self._parts, self.aborted), choice.model, "manual").run(
            instructions
        )
        return Outcome("failed" if problem else "done", error=problem)

    async def shell(self, command: str, hidden: bool) -> Outcome:
        """The user's command runs beside any other work, and the period lasts until it has ended too."""

        async def run_and_queue() -> None:
            message = await run_user_command(self._parts, command, self.aborted)
            message.exclude_from_context = hidden
            self._queue.asides.append(message)  # so that it never lands between a call and its result

        task = asyncio.create_task(run_and_queue())
        self._user_commands.add(task)
        await asyncio.shield(task)
        return Outcome("done")

    async def _until_idle(self, first: Callable[[], Awaitable[Outcome]]) -> Outcome:
        try:
            try:
                outcome = await first()
            except Interrupted:
                outcome = Outcome("aborted")
            while True:
                self._parts.record(self._queue.take_asides())
                may_go_on = (
                    outcome.status == "done" and self._parts.choice.model and not self.aborted.is_set()
                )
                if may_go_on and (queued := self._queue.take_next()):
                    outcome = await self.answer(queued)
                elif self._user_commands:
                    done, _ = await asyncio.wait(self._user_commands)
                    self._user_commands -= done
                else:
                    break
            if problem := self._parts.conversation.save(sync=True):
                return Outcome("failed", outcome.message, problem, "save")
            return outcome
        finally:
            self.settled.set()
            self._parts.bus.emit(AgentSettled(self.aborted.is_set()))

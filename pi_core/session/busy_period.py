"""One stretch of being busy, from a prompt until nothing is left to do."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Self

from pi_core.agent.events import AgentSettled
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.loop import Run
from pi_core.agent.messages import AgentMessage, CustomMessage, ShellMessage
from pi_core.agent.queue import Queue
from pi_core.agent.receipt import Receipt
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import UserMessage, text_of
from pi_core.ai.model import Model
from pi_core.ai.stream import warm_up
from pi_core.events import ProvidersChanged
from pi_core.session.parts import SessionParts
from pi_core.session.receipts import store_receipt
from pi_core.session.supervisor import HookSupervisor
from pi_core.session.tries import answer_in_tries
from pi_core.session.turn_hooks import compactor_for
from pi_core.session.user_command import run_user_command
from pi_core.tools.jobs import Tee
from pi_core.turn_hooks.compaction.attempt import Compaction


class BusyPeriod:
    """It runs in a task of its own, so that cancelling a caller skips neither saving nor clean-up."""

    def __init__(
        self, parts: SessionParts, queue: Queue, first: Callable[[Self], Awaitable[Outcome]]
    ) -> None:
        """Do `first`, and then whatever is queued meanwhile."""
        self.aborted = Interrupt()
        self.settled = asyncio.Event()
        self._parts = parts
        self._queue = queue
        self._user_commands: dict[asyncio.Task[ShellMessage], Interrupt] = {}
        self._run: Run | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._is_out_of_time = False
        self._receipt: Receipt | None = None
        self.task = asyncio.create_task(self._until_idle(first))

    @staticmethod
    async def warm_up(parts: SessionParts) -> None:
        """Do ahead of time what the first period would wait for."""
        parts.setup.mcp.start()
        if parts.choice.model:
            await warm_up(parts.choice.model)
        await asyncio.to_thread(parts.guard.warm_up)
        for tool in parts.tools.offered.values():
            _ = tool.spec

    async def outcome(self) -> Outcome:
        """Cancelling this wait aborts the period."""
        try:
            return await asyncio.shield(self.task)
        except asyncio.CancelledError:
            self.abort()
            await asyncio.wait([self.task])
            raise

    def abort(self) -> None:
        self.aborted.set()
        self.stop_user_commands()
        self.notice_interrupts()

    def stop_user_commands(self) -> None:
        for interrupt in self._user_commands.values():
            interrupt.set()

    def notice_interrupts(self) -> None:
        if self._run:
            self._run.notice_interrupts()

    async def refresh_model(self) -> None:
        """Learn the model's real limits, which may load a local one. Raises `Interrupted` on an abort."""
        choice = self._parts.choice
        if model := choice.chosen:
            fresh = await self.aborted.race(self._parts.setup.registry.refreshed(model))
            if fresh is not model and choice.chosen is model:
                choice.set_model(fresh)
                self._parts.bus.emit(ProvidersChanged())

    async def answer(self, messages: Sequence[AgentMessage], resumes: bool = False) -> Outcome:
        """`resumes` takes up a run that failed or was aborted."""
        parts = self._parts
        if parts.choice.model is None:
            return Outcome("failed", error=parts.choice.problem, remedy="model")
        if not parts.is_subagent:
            if not parts.options.shares_limits:
                parts.meter.reset()
            parts.guard.ledger.open(resumes)
            self._start_clock()
            messages = [*messages, *await self._extensions_notes(messages)]
        # The SDK loads, and the connection opens, while MCP servers start and the hooks prepare.
        parts.setup.mcp.start()
        self._connecting = asyncio.create_task(warm_up(parts.choice.model, is_request_due=True))
        parts.declare()
        return await answer_in_tries(
            parts, messages, partial(self._attempt, parts.choice.model), self.aborted
        )

    async def _attempt(self, model: Model, messages: Sequence[AgentMessage]) -> Outcome:
        parts = self._parts
        supervisor = HookSupervisor(parts, model, self.aborted)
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

    async def shell(self, command: str, hidden: bool, tee: Tee | None) -> ShellMessage:
        """The user's command runs beside any other work, and the period lasts until it has ended too."""
        interrupt = Interrupt()
        if self.aborted.is_set():
            interrupt.set()

        async def run_and_queue() -> ShellMessage:
            message = await run_user_command(self._parts, command, hidden, interrupt, tee)
            self._queue.asides.append(message)  # so that it never lands between a call and its result
            return message

        task = asyncio.create_task(run_and_queue())
        self._user_commands[task] = interrupt
        return await asyncio.shield(task)

    async def _extensions_notes(self, messages: Sequence[AgentMessage]) -> list[AgentMessage]:
        prompt = "\n\n".join(text_of(each.content) for each in messages if isinstance(each, UserMessage))
        try:
            notes = (
                await self._parts.setup.extensions.hooks.before_run(prompt, self.aborted) if messages else []
            )
        except Interrupted:  # the run still logs the prompt
            notes = []
        return [CustomMessage("extension", note, display=False) for note in notes]

    def _start_clock(self) -> None:
        def time_out() -> None:
            self._is_out_of_time = not self.aborted.is_set()
            self.abort()

        if (seconds := self._parts.time_budget.seconds_left) is not None and self._deadline is None:
            self._deadline = asyncio.get_running_loop().call_later(seconds, time_out)

    async def _until_idle(self, first: Callable[[Self], Awaitable[Outcome]]) -> Outcome:
        parts, outcome = self._parts, Outcome("failed")
        try:
            outcome = await self._work_off(first)
            if self._is_out_of_time and outcome.status == "aborted":
                outcome = parts.time_budget.failure(outcome.message)
            if problem := parts.conversation.save(sync=True):
                outcome = Outcome("failed", outcome.message, problem, "save")
            return outcome
        finally:
            if self._deadline:
                self._deadline.cancel()
            refused = list(parts.refused)
            if not parts.is_subagent:
                parts.refused.clear()
            self.settled.set()
            parts.bus.emit(
                AgentSettled(self.aborted.is_set(), outcome.reason, refused, outcome.error, self._receipt)
            )

    async def _work_off(self, first: Callable[[Self], Awaitable[Outcome]]) -> Outcome:
        try:
            outcome = await first(self)
        except Interrupted:
            outcome = Outcome("aborted")
        while True:
            self._parts.record(self._queue.take_asides())
            may_go_on = outcome.status == "done" and self._parts.choice.model and not self.aborted.is_set()
            if may_go_on and (queued := self._queue.take_next()):
                outcome = await self.answer(queued)
            elif self._user_commands:
                for task in (await asyncio.wait(self._user_commands))[0]:
                    del self._user_commands[task]
            elif self._parts.guard.ledger.is_open and not self._parts.is_subagent:
                await self._write_receipt()  # and then look again, since more may be queued meanwhile
            else:
                return outcome

    async def _write_receipt(self) -> None:
        if receipt := await self._parts.guard.ledger.close():
            self._receipt = receipt
            store_receipt(self._parts.conversation, receipt)

"""One stretch of being busy, from a prompt until nothing is left to do."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from pi_core.agent.events import AgentSettled, MessageEnd, MessageStart
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.loop import Outcome, Run
from pi_core.agent.messages import AgentMessage
from pi_core.ai.messages import Content
from pi_core.errors import ConfigError
from pi_core.session.recovery import Recovery
from pi_core.session.user_command import run_user_command
from pi_core.turn_hooks.compaction.attempt import Compaction

if TYPE_CHECKING:
    from pi_core.session.session import Session

Opening = Callable[["Work"], Awaitable[Outcome]]


class Work:
    """It runs in a task of its own, so that cancelling a caller skips neither saving nor clean-up."""

    def __init__(self, session: Session) -> None:
        self.aborted = Interrupt()
        self.settled = asyncio.Event()
        self._commands: set[asyncio.Task[None]] = set()  # the user's `!` commands
        self._session = session
        self._run: Run | None = None

    async def do(self, opening: Opening) -> Outcome:
        task = asyncio.create_task(self._until_idle(opening))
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

    async def prompt(self, text: str, attachments: Sequence[Content]) -> Outcome:
        session = self._session
        try:
            # A model wrote a sub-agent's prompt, and slash commands are the user's alone.
            said = text if session.parent else await session.extensions.run_command(text, self.aborted)
            if said is None:
                return Outcome("done")
            message = session.compose(said, attachments)
        except ConfigError as error:
            return Outcome("failed", error=str(error))
        return await self.answer([message])

    async def compact(self, instructions: str) -> Outcome:
        session = self._session
        if session.model is None:
            return Outcome("failed", error=session.model_problem)
        compaction = Compaction(session.conversation, session.model, session.setup, "manual")
        problem = await compaction.run(session.emit, self.aborted, instructions)
        return Outcome("failed" if problem else "done", error=problem)

    async def shell(self, command: str, hidden: bool) -> Outcome:
        task = asyncio.create_task(run_user_command(self._session, command, hidden, self.aborted))
        self._commands.add(task)
        await asyncio.shield(task)
        return Outcome("done")

    async def answer(self, messages: Sequence[AgentMessage]) -> Outcome:
        session = self._session
        if session.model is None:
            return Outcome("failed", error=session.model_problem)
        session.declare()
        recovery = Recovery(session, session.model, self.aborted)
        self._run = Run(recovery, session.queue, session.emit, session.cwd, self.aborted)
        self._run.steering_interrupts = session.settings.interrupt_mode == "immediate"
        try:
            outcome = await self._run.answer(messages)
        finally:
            self._run = None
            if session.parent is None:
                await session.guard.end_prompt()
        recovery.end_retries(outcome.error or "Stopped.")
        return outcome

    async def _until_idle(self, opening: Opening) -> Outcome:
        session, queue = self._session, self._session.queue
        try:
            try:
                outcome = await opening(self)
            except Interrupted:
                outcome = Outcome("aborted")
            while True:
                self._record_asides()
                may_go_on = outcome.status == "done" and session.model and not self.aborted.is_set()
                if may_go_on and (queued := queue.take_next()):
                    outcome = await self.answer(queued)
                elif self._commands:
                    done, _ = await asyncio.wait(self._commands)
                    self._commands -= done
                else:
                    break
            if problem := session.conversation.save(sync=True):
                return Outcome("failed", outcome.message, problem)
            return outcome
        finally:
            self.settled.set()
            session.emit(AgentSettled(self.aborted.is_set()))

    def _record_asides(self) -> None:
        for message in self._session.queue.take_asides():
            self._session.emit(MessageStart(message))
            self._session.conversation.record(message)
            self._session.emit(MessageEnd(message))

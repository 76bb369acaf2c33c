"""Takes what is said to one conversation, and starts, queues or stops its work."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import CustomMessage, ShellMessage
from pi_core.agent.queue import Queue
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import AssistantMessage, Content, Text, UserMessage
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.unicode import scrub
from pi_core.config.resources import split_command
from pi_core.errors import PiError, PromptTooLongError, UsageError
from pi_core.session.job_reports import report_job
from pi_core.session.parts import SessionParts
from pi_core.session.tool_set import close_tools
from pi_core.session.user_command import run_user_command
from pi_core.system.imports import importing
from pi_core.tools.jobs import Tee

if TYPE_CHECKING:
    from pi_core.session.busy_period import BusyPeriod

CLOSED = "The session is closed. Open it again to go on."


def _load_busy_period() -> type[BusyPeriod]:
    """The loop, the hooks and the stream take time to import, and a chat's first screen needs none."""
    with importing("pi_core.session.busy_period"):
        from pi_core.session.busy_period import BusyPeriod

    return BusyPeriod


async def _just(outcome: Outcome) -> Outcome:
    return outcome


class Runner:
    """`Session` documents the methods."""

    def __init__(self, parts: SessionParts) -> None:
        self._parts = parts
        self._queue = Queue(parts.bus.emit)
        self._period: BusyPeriod | None = None
        self._commands_apart: dict[asyncio.Task[ShellMessage], Interrupt] = {}
        self._closed = False
        parts.tools.built_in.jobs.on_unheard_end = partial(report_job, parts, self._add_and_save)
        self.apply_settings()

    @property
    def busy(self) -> bool:
        return self._period is not None and not self._period.settled.is_set()

    def require_idle(self) -> None:
        if self._closed:
            raise UsageError(CLOSED)
        if self.busy:
            raise UsageError("The session is busy: steer, queue a follow-up, or abort first.")

    async def warm_up(self) -> None:
        # First, so that it never waits behind an SDK.
        period_type = await asyncio.to_thread(_load_busy_period)
        await period_type.warm_up(self._parts)

    async def prompt(self, text: str, attachments: Sequence[Content] = ()) -> Outcome:
        return await self._begin(partial(self._answer, text, attachments))

    async def _answer(self, text: str, attachments: Sequence[Content], period: BusyPeriod) -> Outcome:
        name, rest = ("", "") if self._parts.is_subagent else split_command(text)
        try:
            await period.refresh_model()  # before the prompt is measured against the window
            fetched = await period.aborted.race(self._parts.setup.mcp.expand(name, rest)) if name else None
            message = UserMessage([*fetched, *attachments]) if fetched else self._compose(text, attachments)
        except PiError as error:
            return Outcome("failed", error=str(error))
        return await period.answer([message])

    async def settle(self, outcome: Outcome) -> Outcome:
        """End as a prompt would, though nothing went to the model, unless an extension has started work."""
        if self.busy:
            return await self.wait() if outcome.status == "done" else outcome
        return await self._begin(lambda period: _just(outcome))

    async def wait(self) -> Outcome:
        """That of the latest work, once no more follows it."""
        outcome, period = Outcome("done"), None
        while period is not self._period and (period := self._period):
            outcome = await asyncio.shield(period.task)
        return outcome

    async def retry(self) -> Outcome:
        conversation = self._parts.conversation
        if conversation.last_prompt is None:
            return Outcome("failed", error="There is nothing to retry.")
        # No API takes a conversation that ends with a reply.
        has_replied = isinstance(conversation.view.context.messages[-1], AssistantMessage)
        messages = [UserMessage([Text("Go on.")])] if has_replied else []
        return await self._begin(lambda period: period.answer(messages, resumes=True))

    async def compact(self, instructions: str) -> Outcome:
        return await self._begin(lambda period: period.compact(instructions))

    async def shell(self, command: str, hidden: bool, tee: Tee | None) -> ShellMessage:
        if self._period and self.busy:
            return await self._period.shell(command, hidden, tee)
        self.require_idle()
        messages: list[ShellMessage] = []

        async def run(period: BusyPeriod) -> Outcome:
            messages.append(await period.shell(command, hidden, tee))
            return Outcome("done")

        if (outcome := await self._begin(run)).error:
            self._parts.bus.notify(outcome.error or "", outcome.remedy)
        return messages[0]

    async def shell_apart(self, command: str, hidden: bool, tee: Tee | None) -> ShellMessage:
        if self._closed:
            raise UsageError(CLOSED)
        interrupt = Interrupt()

        async def run_and_record() -> ShellMessage:
            message = await run_user_command(self._parts, command, hidden, interrupt, tee)
            self._add_and_save(message)
            return message

        task = asyncio.create_task(run_and_record())
        self._commands_apart[task] = interrupt
        task.add_done_callback(self._commands_apart.pop)
        return await asyncio.shield(task)

    def stop_shell(self) -> None:
        for interrupt in self._commands_apart.values():
            interrupt.set()
        if self._period:
            self._period.stop_user_commands()

    async def do_alone(self, work: Callable[[], Awaitable[None]]) -> None:
        """The session is busy meanwhile, and neither an abort nor a cancellation cuts the work short."""

        async def whole(period: BusyPeriod) -> Outcome:
            await work()
            return Outcome("done")

        self.require_idle()
        await self._begin(whole)

    async def do_until_aborted(self, work: Callable[[Interrupt], Awaitable[Outcome]]) -> Outcome:
        """The session is busy meanwhile. `work` is given what an abort sets."""
        return await self._begin(lambda period: work(period.aborted))

    def add_note(self, kind: str, text: str, display: bool) -> None:
        self._add_aside(CustomMessage(kind, scrub(text), display))

    def _add_aside(self, message: CustomMessage | ShellMessage) -> None:
        self._queue.asides.append(message)
        if not self.busy:
            self._parts.record(self._queue.take_asides())

    def _add_and_save(self, message: CustomMessage | ShellMessage) -> None:
        self._add_aside(message)
        if not self.busy and (problem := self._parts.conversation.save()):
            self._parts.bus.notify(problem, "save")

    def enqueue(self, text: str, attachments: Sequence[Content], *, steering: bool) -> None:
        if (name := split_command(text)[0]) in self._parts.setup.mcp.commands():
            raise UsageError(
                f"/{name} is a server's prompt, which cannot be queued. Send it when pi is idle."
            )
        self._queue.add(self._compose(text, attachments), steering=steering)
        if self._period:
            self._period.notice_interrupts()

    def send(self, text: str, attachments: Sequence[Content], *, steering: bool) -> None:
        if self.busy:
            return self.enqueue(text, attachments, steering=steering)
        self.require_idle()
        self._compose(text, attachments)  # so that the caller hears of a prompt that is too long
        self._period = _load_busy_period()(self._parts, self._queue, partial(self._answer, text, attachments))
        return None

    def apply_settings(self) -> None:
        settings = self._parts.setup.settings
        self._queue.takes_all_steering = settings.steering_mode == "all"
        self._queue.takes_all_follow_ups = settings.follow_up_mode == "all"

    def take_queue(self) -> list[UserMessage]:
        return self._queue.take_all()

    def abort(self) -> None:
        if self._period:
            self._period.abort()

    async def close(self) -> None:
        """Stop the work and the built-in tools' processes."""
        self._closed = True
        self.stop_shell()
        await asyncio.gather(*self._commands_apart, return_exceptions=True)
        if self._period and self.busy:
            self._period.abort()
            await self._period.settled.wait()
        await close_tools(self._parts.tools.built_in.tools.values(), self._parts.bus)
        if self._parts.is_subagent:
            self._parts.conversation.save()
            self._parts.conversation.log.close()

    async def _begin(self, first: Callable[[BusyPeriod], Awaitable[Outcome]]) -> Outcome:
        if self._closed:
            return Outcome("failed", error=CLOSED)
        self.require_idle()
        self._period = _load_busy_period()(self._parts, self._queue, first)
        return await self._period.outcome()

    def _compose(self, text: str, attachments: Sequence[Content]) -> UserMessage:
        parts, model = self._parts, self._parts.choice.model
        # Slash commands are the user's alone, not a model's.
        blocks = [Text(text if parts.is_subagent else parts.setup.resources.expand(text)), *attachments]
        message = UserMessage([Text(scrub(b.text)) if isinstance(b, Text) else b for b in blocks])
        if model and (size := estimate_tokens(message)) > model.context_window:
            raise PromptTooLongError(
                f"The prompt is about {size:,} tokens, and {model.name} takes {model.context_window:,}. "
                "Put it in a file and ask pi to read the parts that matter."
            )
        return message

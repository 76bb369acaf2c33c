"""Takes what is said to one conversation, and starts, queues or stops its work."""

from collections.abc import Awaitable, Callable, Sequence

from pi_core.agent.messages import CustomMessage
from pi_core.agent.queue import Queue
from pi_core.agent.verdicts import Outcome
from pi_core.ai.messages import AssistantMessage, Content, Text, UserMessage
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.unicode import scrub
from pi_core.errors import PiError, PromptTooLongError
from pi_core.session.busy_period import BusyPeriod
from pi_core.session.parts import SessionParts
from pi_core.session.tool_set import close_tools
from pi_core.session.user_command import run_user_command
from pi_core.turn_hooks.compaction.attempt import Compaction


class Runner:
    """`Session` documents the methods."""

    def __init__(self, parts: SessionParts) -> None:
        self._parts = parts
        self._queue = Queue(parts.bus.emit)
        self._period: BusyPeriod | None = None
        self._closed = False

    @property
    def busy(self) -> bool:
        return self._period is not None and not self._period.settled.is_set()

    def require_idle(self) -> None:
        if self.busy:
            raise RuntimeError("The session is busy: steer, queue a follow-up, or abort first.")

    async def prompt(self, text: str, attachments: Sequence[Content] = ()) -> Outcome:
        async def answer(period: BusyPeriod) -> Outcome:
            said: str | None = text
            try:
                if not self._parts.is_subagent:  # slash commands are the user's alone, not a model's
                    said = await self._parts.setup.extensions.run_command(text, period.aborted)
                if said is None:
                    return Outcome("done")
                message = self._compose(said, attachments)
            except PiError as error:
                return Outcome("failed", error=str(error))
            return await period.answer([message])

        return await self._begin(answer)

    async def retry(self) -> Outcome:
        conversation = self._parts.conversation
        if conversation.last_prompt is None:
            return Outcome("failed", error="There is nothing to retry.")
        if isinstance(conversation.view.context.messages[-1], AssistantMessage):
            return await self.prompt("Go on.")  # no API takes a conversation that ends with a reply
        return await self._begin(lambda period: period.answer([]))

    async def compact(self, instructions: str) -> Outcome:
        async def summarise(period: BusyPeriod) -> Outcome:
            choice = self._parts.choice
            if choice.model is None:
                return Outcome("failed", error=choice.problem, remedy="model")
            compaction = Compaction(self._parts.compactor(period.aborted), choice.model, "manual")
            problem = await compaction.run(instructions)
            return Outcome("failed" if problem else "done", error=problem)

        return await self._begin(summarise)

    async def shell(self, command: str, hidden: bool) -> None:
        async def run_and_queue(period: BusyPeriod) -> None:
            message = await run_user_command(self._parts, command, period.aborted)
            message.exclude_from_context = hidden
            self._queue.asides.append(message)  # so that it never lands between a call and its result

        async def run(period: BusyPeriod) -> Outcome:
            await period.run_beside(run_and_queue(period))
            return Outcome("done")

        outcome = await (run(self._period) if self._period and self.busy else self._begin(run))
        if outcome.error:
            self._parts.bus.notify(outcome.error, outcome.remedy)

    def add_note(self, kind: str, text: str) -> None:
        conversation = self._parts.conversation
        if conversation.last_prompt:
            record = self._queue.asides.append if self.busy else conversation.record
            record(CustomMessage(kind, scrub(text), display=False))

    def enqueue(self, text: str, attachments: Sequence[Content], *, steering: bool) -> None:
        self._queue.add(self._compose(text, attachments), steering=steering)
        if self._period:
            self._period.notice_interrupts()

    def take_queue(self) -> list[UserMessage]:
        return self._queue.take_all()

    def abort(self) -> list[UserMessage]:
        if self._period:
            self._period.abort()
        return self.take_queue()

    async def close(self) -> None:
        """Stop the work and the built-in tools' processes, and release the file."""
        self._closed = True
        if self._period and self.busy:
            self._period.abort()
            await self._period.settled.wait()
        await close_tools(self._parts.tools.built_in.tools.values(), self._parts.bus)
        self._parts.conversation.save()
        self._parts.conversation.log.close()

    async def _begin(self, first: Callable[[BusyPeriod], Awaitable[Outcome]]) -> Outcome:
        if self._closed:
            return Outcome("failed", error="The session is closed. Open it again to go on.")
        self.require_idle()
        period = self._period = BusyPeriod(self._parts, self._queue)
        return await period.begin_with(lambda: first(period))

    def _compose(self, text: str, attachments: Sequence[Content]) -> UserMessage:
        parts, model = self._parts, self._parts.choice.model
        blocks = [Text(text if parts.is_subagent else parts.setup.resources.expand(text)), *attachments]
        message = UserMessage([Text(scrub(b.text)) if isinstance(b, Text) else b for b in blocks])
        if model and (size := estimate_tokens(message)) > model.context_window:
            raise PromptTooLongError(
                f"The prompt is about {size:,} tokens, and {model.name} takes {model.context_window:,}. "
                "Put it in a file and ask pi to read the parts that matter."
            )
        return message

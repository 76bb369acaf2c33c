"""Replaces the old part of a conversation with a summary. A failure changes nothing."""

import itertools
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct

from pi_core.agent.description import Describe
from pi_core.agent.events import Emit
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.tool import ToolError
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import AssistantMessage, Message, SystemMessage, Usage, UserMessage, blocks_of
from pi_core.ai.model import Model
from pi_core.ai.options import Context, Options
from pi_core.ai.stream import stream
from pi_core.ai.tokens import BYTES_PER_TOKEN, estimate_tokens, text_tokens
from pi_core.ai.unicode import scrub
from pi_core.config.settings import Settings
from pi_core.events import (
    CompactionEnd,
    CompactionReason,
    CompactionResult,
    CompactionStart,
    SummaryRetryEnd,
    SummaryRetryScheduled,
    SummaryRetryStart,
)
from pi_core.log.context import ModelContext
from pi_core.log.conversation import Conversation, prompt_ids
from pi_core.log.entries import CompactionEntry, UsageEntry
from pi_core.log.totals import add_usage
from pi_core.turn_hooks.compaction.budget import cut_point, tokens_to_keep, unread_tokens
from pi_core.turn_hooks.compaction.summary import facts, transcript

PROMPT_FILE = Path(__file__).with_name("prompt.md")
MAX_SUMMARY_TOKENS = 16_000
MAX_FACTS_CHARS = 16_000
SMALLEST_WINDOW = 4096
SMALLEST_PIECE_BYTES = 2000


class CompactionFailed(Exception):
    pass


def _outlasts_summary(message: Message, view: ModelContext) -> bool:
    """The prompt stays, and the next run tells the model of its environment again."""
    is_environment = view.environment is not None and message.content == blocks_of(view.environment.content)
    return is_environment or isinstance(message, SystemMessage)


class Compactor(Struct):
    """What every compaction of one conversation needs."""

    conversation: Conversation
    settings: Settings
    add_request_hooks: Callable[[Options], Options]
    write_summary: Callable[[list[Message], str], Awaitable[str | None]]  # an extension's, in place of ours
    describe: Describe
    emit: Emit
    aborted: Interrupt


class Compaction:
    """One attempt. Making it plans the cut; `run` asks for the summary and logs it."""

    def __init__(self, compactor: Compactor, model: Model, reason: CompactionReason) -> None:
        view = compactor.conversation.view
        self._compactor = compactor
        self._conversation = compactor.conversation
        self._model = model
        self._reason = reason
        self._usage = Usage()
        self._window = model.context_window
        said = view.estimate - estimate_tokens(view.declared)
        keep = tokens_to_keep(model.context_window, said, compactor.settings.compaction)
        if reason == "threshold":  # a model that gets a summary in place of its results asks for them again
            keep = max(keep, min(unread_tokens(view.context.messages), model.context_window // 4))
        cut = cut_point(view.context.messages, keep)
        self._dropped: list[Message] = [
            message for message in view.context.messages[:cut] if not _outlasts_summary(message, view)
        ]
        self._first_kept_id = view.entry_ids[cut] if cut < len(view.entry_ids) else None
        self.dropped_tokens = sum(map(estimate_tokens, self._dropped))

    def stay_under(self, tokens: int) -> None:
        """An overflow has shown that the real window is smaller than this."""
        self._window = min(self._window, max(tokens, SMALLEST_WINDOW))

    async def run(self, instructions: str = "") -> str | None:
        """Returns what went wrong, if anything. Raises `Interrupted` on abort."""
        if not self._dropped and self._reason == "overflow":
            fixed = estimate_tokens(self._conversation.view.declared)
            return f"There is nothing to compact. The instructions and tools take about {fixed:,} tokens."
        if not self._dropped:
            return "There is nothing to compact yet."
        emit, aborted = self._compactor.emit, self._compactor.aborted
        emit(CompactionStart(self._reason))
        end = CompactionEnd(self._reason, aborted=False, will_retry=False)
        try:
            summary = await self._compactor.write_summary(self._dropped, instructions)
            end.result = self._commit(
                scrub(summary or await aborted.race(self._summarise(scrub(instructions))))
            )
            end.will_retry = self._reason == "overflow"
        except (CompactionFailed, ProviderError, ToolError) as error:
            end.error_message = f"Compaction failed, and the conversation is unchanged: {error}"
        except Interrupted:
            end.aborted = True
            raise
        finally:
            if end.result is None and self._usage.total_tokens:
                model, link = self._model, self._conversation.log.next_link()
                self._conversation.append(
                    UsageEntry("compaction", model.provider, model.id, self._usage, **link)
                )
            emit(end)
        return end.error_message

    async def _summarise(self, instructions: str) -> str:
        """Fold the transcript into the summary, in pieces that fit the summariser's window."""
        rest = "\n\n".join(transcript(self._dropped)).encode()
        piece_bytes = self._window // 3 * BYTES_PER_TOKEN
        summary = ""
        while rest:
            try:
                summary = await self._ask(summary, rest[:piece_bytes].decode(errors="ignore"), instructions)
                rest = rest[piece_bytes:]
            except ProviderError as error:
                piece_bytes = min(piece_bytes, len(rest)) // 2
                if error.kind != "overflow" or piece_bytes < SMALLEST_PIECE_BYTES:
                    raise
        return summary

    async def _ask(self, earlier: str, piece: str, instructions: str) -> str:
        limit = min(MAX_SUMMARY_TOKENS, self._window // 4, self._model.max_tokens)
        parts = (
            earlier and f"<earlier-summary>\n{earlier}\n</earlier-summary>",
            f"<transcript>\n{piece}\n</transcript>",
            f"Write the summary, in under {limit // 4} words. {instructions}".strip(),
        )
        request = UserMessage("\n\n".join(filter(None, parts)))
        context = Context([SystemMessage(PROMPT_FILE.read_text(encoding="utf-8").strip()), request])
        options = self._compactor.add_request_hooks(Options(max_tokens=limit))
        reply = await self._request_with_retries(context, options)
        if reply.stop_reason != "stop" or not reply.text.strip():
            raise CompactionFailed("the summary was " + ("cut off." if reply.text.strip() else "empty."))
        return reply.text.strip()

    async def _request_with_retries(self, context: Context, options: Options) -> AssistantMessage:
        backoff, emit = self._compactor.settings.retry.backoff(), self._compactor.emit

        def attempt() -> Awaitable[AssistantMessage]:
            if backoff.retries:
                emit(SummaryRetryStart("compaction", self._reason))
            return self._request(context, options)

        def announce(error: ProviderError, delay: float) -> None:
            emit(SummaryRetryScheduled(backoff.retries, backoff.max_retries, round(delay * 1000), str(error)))

        try:
            return await backoff.run(attempt, on_wait=announce)
        finally:
            if backoff.retries:
                emit(SummaryRetryEnd())

    async def _request(self, context: Context, options: Options) -> AssistantMessage:
        replies = stream(self._model, context, options)
        try:
            reply = await replies.result()
        finally:
            replies.abort()
        self._usage = add_usage(self._usage, reply.usage)
        if replies.error:
            raise replies.error
        return reply

    def _commit(self, summary: str) -> CompactionResult:
        conversation = self._conversation
        dropped = itertools.takewhile(lambda e: e.id != self._first_kept_id, conversation.log.branch())
        # Pruned calls still count among the files touched, but a prompt that the user took out stays out.
        prompts = prompt_ids(conversation.log.entries.values())
        known = (entry for entry in dropped if entry.id not in prompts or conversation.view.shown(entry))
        summary += facts(known, self._compactor.describe, min(MAX_FACTS_CHARS, self._window // 2))
        if self._reason != "manual" and text_tokens(summary) >= self.dropped_tokens:
            raise CompactionFailed("the summary was no shorter than what it would replace.")
        before, link = conversation.view.tokens, conversation.log.next_link()
        first_kept = self._first_kept_id or link["id"]
        declared = conversation.view.declared
        conversation.append(CompactionEntry(summary, first_kept, before, declared, self._usage, **link))
        return CompactionResult(summary, first_kept, before, conversation.view.tokens, self._usage, {})

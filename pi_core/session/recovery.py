"""Supervises one run. Each policy looks at a reply and gives the loop a verdict."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pi_core.agent.events import RetryEnd, RetryStart, StreamCut
from pi_core.agent.interrupt import Interrupt, Interrupted
from pi_core.agent.messages import AgentMessage
from pi_core.agent.supervisor import Again, Proceed, Stop, Supervisor, Verdict
from pi_core.agent.tool import Tool, ToolContext, ToolResult
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, Text, ToolCall, UserMessage, text_of
from pi_core.ai.model import Model
from pi_core.ai.request import Options, Request
from pi_core.turn_hooks.compaction.attempt import Compaction
from pi_core.turn_hooks.compaction.budget import (
    compaction_threshold,
    fit_result,
    ran_out_of_window,
    result_bytes,
)
from pi_core.turn_hooks.edit_guard import EditWatch, doomed_edit_note
from pi_core.turn_hooks.retry import explain, next_delay
from pi_core.turn_hooks.stream_rules.watch import RuleWatch, armed_rules, injection
from pi_core.turn_hooks.symptoms import symptom

if TYPE_CHECKING:
    from pi_core.session.session import Session

MAX_EDIT_CUTS = 3  # in a row; then the edit is left to fail


class Recovery(Supervisor):
    def __init__(self, session: Session, model: Model, aborted: Interrupt) -> None:
        self._session = session
        self._conversation = session.conversation
        self._model = model
        self._aborted = aborted
        session.totals.cost_before_prompt = session.totals.cost
        self._turns = self._retries = self._edit_cuts = 0
        self._rule_cuts: set[str] = set()  # each rule cuts a turn only once, or two could take turns for ever
        self._overflowed = False
        self._compact_above = 0  # keeps a compaction that did not help from being repeated at once
        self._new_prompt = False
        self._needs_undo_step = session.parent is None  # a sub-agent's changes belong to its parent's step
        self._reply_id = ""
        self._watch()

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        return self._session.tools

    def record(self, message: AgentMessage) -> None:
        self._conversation.record(message)
        self._new_prompt |= isinstance(message, UserMessage)
        if isinstance(message, AssistantMessage):
            self._reply_id = self._conversation.log.leaf_id or ""

    async def prepare(self) -> Stop | None:
        session = self._session
        if limit := self._limit_reached():
            return Stop(limit)
        await session.extensions.mcp.ready(self._aborted)
        self._model = session.model or self._model
        session.declare()
        await self._compact_if_full()
        return None

    def request(self) -> Request | Stop:
        if problem := self._conversation.save(sync=self._new_prompt):
            return Stop(problem)
        session, view = self._session, self._conversation.view
        if self._needs_undo_step and (prompt := self._conversation.last_prompt):
            assert isinstance(prompt.message, UserMessage)
            session.guard.begin_prompt(session.id, prompt.id, text_of(prompt.message.content))
            self._needs_undo_step = False
        self._new_prompt = False
        self._watch()
        options = Options(thinking=session.thinking, input_tokens=view.tokens, session_id=session.id)
        return Request(self._model, view.context, session.extensions.hooks.add_to(options))

    def should_cut(self, event: BlockEvent) -> bool:
        self._rules.see(event)
        if self._session.settings.edit_guard and self._edit_cuts < MAX_EDIT_CUTS:
            self._edits.see(event)
        return self._rules.interrupting or self._edits.doomed is not None

    async def judge(self, reply: AssistantMessage, error: ProviderError | None) -> Verdict:
        if error:
            return await self._recover(error)
        self.end_retries(None)
        if verdict := self._after_cut(reply):
            return verdict
        if reply.stop_reason == "aborted":  # by neither the user nor us
            return Stop("The request was cancelled from within its provider. Try again.")
        if ran_out_of_window(reply, self._model) and self._may_compact_for_overflow():
            self._conversation.omit(self._reply_id)
            full = ProviderError("The reply filled the window.", "overflow")
            return await self._compact_and_retry(full, reply.usage.total_tokens)
        self._turns += 1
        self._edit_cuts, self._rule_cuts, self._overflowed = 0, set(), False
        for warning in filter(None, (symptom(reply, self._sent_estimate, self.tools), *self._rules.warnings)):
            self._session.warn_once(warning)
        if problem := self._conversation.save():
            return Stop(problem)
        if reply.stop_reason == "length" and not reply.calls:
            return Stop("The answer was cut off at the model's output limit. Ask it to go on.")
        matched = self._rules.matched
        notes: list[AgentMessage] = [injection(matched, interrupted=False)] if matched else []
        return Again(notes) if reply.raw_stop_reason == "pause_turn" and not reply.calls else Proceed(notes)

    async def execute(self, tool: Tool[Any], call: ToolCall, context: ToolContext) -> ToolResult:
        guard, hooks = self._session.guard, self._session.extensions.hooks
        context.max_bytes = result_bytes(self._model.context_window)
        call = await hooks.before_tool(call, context.interrupt)
        result = await guard.run(tool, tool.parse(call.arguments), context)
        if rewritten := await hooks.after_tool(call, result, context.interrupt):
            result = rewritten
            result.content = [Text(guard.mask(b.text)) if isinstance(b, Text) else b for b in result.content]
        return fit_result(result, context.max_bytes)

    def end_retries(self, error: str | None) -> None:
        if self._retries:
            self._session.emit(RetryEnd(error is None, self._retries, error))
            self._retries = 0

    def _limit_reached(self) -> str | None:
        turns, dollars = self._session.options.max_turns, self._session.options.max_cost
        totals = (self._session.parent or self._session).totals  # sub-agents share their parent's limit
        if turns is not None and self._turns >= turns:
            return f"Stopped at the limit of {turns} turns. Raise --max-turns to go further."
        if dollars is not None and totals.cost - totals.cost_before_prompt >= dollars:
            return f"Stopped at the limit of ${dollars:g}. Raise --max-cost to go further."
        return None

    def _watch(self) -> None:
        session, view = self._session, self._conversation.view
        self._sent_estimate = view.estimate
        rules = [rule for rule in session.setup.rules if rule.name not in self._rule_cuts]
        self._rules = RuleWatch(armed_rules(rules, view, session.settings.rules), session.cwd)
        self._edits = EditWatch(
            session.cwd,
            session.guard.may_read,
            lambda name: name in self.tools and self.tools[name].read_only,
        )

    def _after_cut(self, reply: AssistantMessage) -> Again | None:
        session = self._session
        if self._rules.interrupting:
            note = injection(self._rules.matched, interrupted=True)
            cut = StreamCut("rule", [rule.name for rule in self._rules.matched])
            self._rule_cuts.update(cut.names)
        elif self._edits.doomed and reply.stop_reason == "aborted":  # a finished call fails by itself
            path, reason = self._edits.doomed
            note, cut = doomed_edit_note(path, session.guard.mask(reason)), StreamCut("edit", [path])
            self._edit_cuts += 1
        else:
            return None
        if cut.cause == "edit" or session.settings.rules.context_mode == "discard":
            self._conversation.omit(self._reply_id)
        session.emit(cut)
        return Again([note])

    async def _recover(self, error: ProviderError) -> Verdict:
        if error.kind == "overflow" and self._may_compact_for_overflow():
            return await self._compact_and_retry(error, self._conversation.view.tokens)
        settings = self._session.settings.retry
        delay = next_delay(error, self._retries + 1, settings)
        if delay is None:
            return Stop(explain(error, self._model))
        self._retries += 1
        wait_ms = round(delay * 1000)
        self._session.emit(RetryStart(self._retries, settings.max_retries, wait_ms, str(error), error.status))
        await self._aborted.race(asyncio.sleep(delay))
        return Again()

    def _may_compact_for_overflow(self) -> bool:
        return self._session.settings.compaction.enabled and not self._overflowed

    async def _compact_and_retry(self, error: ProviderError, too_many: int) -> Verdict:
        self._overflowed = True
        compaction = Compaction(self._conversation, self._model, self._session.setup, "overflow")
        compaction.stay_under(too_many)
        problem = await compaction.run(self._session.emit, self._aborted)
        return Stop(f"{explain(error, self._model)}\n{problem}") if problem else Again()

    async def _compact_if_full(self) -> None:
        session, window = self._session, self._model.context_window
        threshold = max(compaction_threshold(window, session.settings.compaction), self._compact_above)
        if not session.settings.compaction.enabled or self._conversation.view.tokens <= threshold:
            return
        if self._aborted.is_set():
            raise Interrupted
        compaction = Compaction(self._conversation, self._model, session.setup, "threshold")
        if compaction.dropped_tokens * 10 > threshold:  # less is not worth a request
            if problem := await compaction.run(session.emit, self._aborted):
                session.warn_once(problem)
            self._compact_above = self._conversation.view.tokens + window // 20

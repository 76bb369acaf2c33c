"""Serves the loop for one run: it keeps the log, builds each request and walks the turn hooks."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import structs

from pi_core.agent.events import RefusedCall
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import AgentMessage
from pi_core.agent.result import ToolResult
from pi_core.agent.supervisor import Supervisor
from pi_core.agent.tool import Tool, ToolContext, ToolError
from pi_core.agent.turn_hook import TurnContext
from pi_core.agent.verdicts import Again, Outcome, Proceed, Stop, Verdict
from pi_core.ai.errors import ProviderError
from pi_core.ai.events import BlockEvent
from pi_core.ai.messages import AssistantMessage, Text, ToolCall, UserMessage
from pi_core.ai.model import Model, Request
from pi_core.ai.options import Options
from pi_core.extensions.hooks import HookFailed
from pi_core.session.parts import SessionParts
from pi_core.session.turn_hooks import turn_hooks
from pi_core.tools.limits import fit_result, result_bytes
from pi_core.turn_hooks.advice import explain


class HookSupervisor(Supervisor):
    def __init__(self, parts: SessionParts, model: Model, aborted: Interrupt) -> None:
        self._parts = parts
        self._conversation = parts.conversation
        self._aborted = aborted
        self._hooks = turn_hooks(parts, aborted)
        self._turn = TurnContext(model, parts.tools.offered, parts.tools.describe)
        self._has_unsynced_prompt = False

    @property
    def tools(self) -> Mapping[str, Tool[Any]]:
        return self._turn.tools

    def record(self, message: AgentMessage) -> None:
        self._conversation.record(message)
        if isinstance(message, UserMessage):
            self._has_unsynced_prompt = True

    async def prepare(self) -> Stop | None:
        await self._parts.setup.mcp.ready(self._aborted)
        self._declare()
        for hook in self._hooks:
            if stop := await hook.prepare(self._turn):
                return stop
        if self._parts.declared_view is not self._conversation.view:  # a hook has pruned or summarised
            self._declare()
        return None

    def _declare(self) -> None:
        parts = self._parts
        parts.declare()
        self._turn = TurnContext(
            parts.choice.model or self._turn.model, parts.tools.offered, parts.tools.describe
        )

    async def request(self) -> Request | Stop:
        if problem := self._conversation.save(sync=self._has_unsynced_prompt):
            return Stop(problem, "save")
        self._has_unsynced_prompt = False
        parts, view = self._parts, self._conversation.view
        try:
            context = await parts.setup.extensions.hooks.on_context(view.context, self._aborted)
        except HookFailed as failure:
            return Stop(str(failure))
        options = Options(thinking=parts.choice.thinking, session_id=self._conversation.log.header.id)
        options.input_tokens = view.tokens if context is view.context else None
        return Request(self._turn.model, context, parts.complete_request(options))

    def should_cut(self, event: BlockEvent) -> bool:
        return any(hook.see(self._turn, event) for hook in self._hooks)

    async def judge(self, reply: AssistantMessage, error: ProviderError | None) -> Verdict:
        for hook in self._hooks:
            if verdict := await hook.judge(self._turn, reply, error):
                return verdict
        if error:
            return Stop(explain(error, self._turn.model))
        if reply.stop_reason == "aborted":  # by neither the user nor a hook
            return Stop("The request was cancelled from within its provider. Try again.")
        notes = [note for hook in self._hooks for note in hook.accept(self._turn, reply)]
        if problem := self._conversation.save():
            return Stop(problem, "save")
        if reply.stop_reason == "length" and not reply.calls:
            return Stop(
                "The answer was cut off at the model's output limit. Ask it to go on.", cause="output_limit"
            )
        return Again(notes) if reply.raw_stop_reason == "pause_turn" and not reply.calls else Proceed(notes)

    async def review(self, answer: AssistantMessage) -> Verdict:
        for hook in self._hooks:
            if verdict := await hook.review(self._turn, answer):
                return verdict
        return Proceed()

    async def execute(self, tool: Tool[Any], call: ToolCall, context: ToolContext) -> ToolResult:
        guard, hooks = self._parts.guard, self._parts.setup.extensions.hooks
        context.max_bytes = result_bytes(self._turn.model.context_window)
        context.has_read = self._parts.tools.built_in.seen.knows
        call = structs.replace(call, arguments=tool.normalize(call.arguments))
        try:
            call = await hooks.before_tool(call, context.interrupt)
        except ToolError as block:
            self._note_refusal(call, str(block))
            raise
        result = await guard.run(tool, tool.parse(call.arguments), context, partial(self._note_refusal, call))
        if rewritten := await hooks.after_tool(call, result, context.interrupt):
            result = rewritten
            result.content = [Text(guard.mask(b.text)) if isinstance(b, Text) else b for b in result.content]
        return fit_result(result, context.max_bytes)

    def _note_refusal(self, call: ToolCall, reason: str) -> None:
        mask, subject = self._parts.guard.mask, self._turn.describe(call.name, call.arguments).subject
        self._parts.refused.append(RefusedCall(call.id, call.name, mask(subject), mask(reason)))

    async def finish(self, outcome: Outcome) -> None:
        for hook in self._hooks:
            await hook.finish(outcome)

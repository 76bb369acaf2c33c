"""The parts that one conversation runs on, a sub-agent's or the user's."""

from msgspec import Struct, field

from pi_core.agent.event_bus import EventBus
from pi_core.agent.events import MessageEnd, MessageStart, RefusedCall, ToolUpdate
from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import AgentMessage
from pi_core.agent.tool import MAX_OUTPUT_BYTES, ToolContext
from pi_core.ai.messages import Json, ToolResultMessage
from pi_core.ai.options import Options
from pi_core.config.modes import Mode
from pi_core.log.context import ModelContext
from pi_core.log.conversation import Conversation
from pi_core.log.editing import intact_calls
from pi_core.log.recall import pruned_call
from pi_core.safety.guard import Guard
from pi_core.session.mode_record import ModeRecord
from pi_core.session.model_choice import ModelChoice
from pi_core.session.options import SessionOptions
from pi_core.session.prompt import MODE_SECTION, prompt_sections
from pi_core.session.setup import Setup
from pi_core.session.subagent_work import SubagentWork
from pi_core.session.time_budget import TimeBudget
from pi_core.session.tool_set import ToolSet
from pi_core.tools.jobs import Shell
from pi_core.tools.limits import result_bytes
from pi_core.tools.recall import Recall
from pi_core.turn_hooks.limits import CostMeter


def _readable_results(view: ModelContext) -> list[ToolResultMessage]:
    intact = intact_calls(view)
    results = (message for message in view.context.messages if isinstance(message, ToolResultMessage))
    return [result for result in results if result.tool_call_id in intact]


class SessionParts(Struct, kw_only=True):
    """Only the wiring in this folder sees these together. A feature is handed the ones that it needs."""

    options: SessionOptions
    conversation: Conversation
    setup: Setup  # a reload replaces it
    choice: ModelChoice
    tools: ToolSet
    guard: Guard
    mode_record: ModeRecord
    meter: CostMeter
    time_budget: TimeBudget
    bus: EventBus
    refused: list[RefusedCall] = field(default_factory=list)  # since the user's prompt, by sub-agents too
    subagents: SubagentWork = field(default_factory=SubagentWork)
    is_subagent: bool = False
    recall: Recall | None = None
    declared_view: ModelContext | None = None  # an edit, a summary or a move in the tree makes a new one

    def refresh_tools(self) -> None:
        setup, log, model = self.setup, self.conversation.log, self.choice.model
        self.tools.choice.usual = setup.settings.default_tools
        recall = self.recall = self.recall or Recall(lambda number: pruned_call(self.conversation, number))
        recall.available = self.conversation.view.is_pruned
        self.tools.refresh([recall, *setup.tools, *self.options.extra_tools])
        variables = {
            "PI_SESSION_ID": log.header.id,
            "PI_SESSION_FILE": str(log.path or ""),
            "PI_PROVIDER": model.provider if model else "",
            "PI_MODEL": model.id if model else "",
            "PI_REASONING_LEVEL": self.choice.thinking,
        }
        prefix = setup.settings.shell_command_prefix or ""
        self.tools.built_in.jobs.shell = Shell(setup.shell_program, prefix, variables)

    def apply_setup(self) -> None:
        state = self.guard.state
        state.config = self.setup.configuration.permissions
        state.layout.shown = self.setup.readable_paths()
        state.layout.places.code = self.setup.code_places()
        state.layout.refresh()
        self.choice.apply(self.setup.settings)
        self.refresh_tools()

    def set_mode(self, mode: Mode) -> None:
        self._record_mode()  # the one that ends, which no request may have logged yet
        self.guard.state.mode = self.options.permissions = mode
        self._record_mode()

    def _record_mode(self) -> None:
        if not self.is_subagent:
            self.mode_record.note(self.guard.mode, self.setup.settings.permissions.mode)

    def declare(self) -> None:
        """Bring the log's model, mode, prompt and tools up to date."""
        if self.declared_view is not self.conversation.view:
            self.declared_view = self.conversation.view
            self.tools.built_in.seen.rebuild(_readable_results(self.declared_view))
        self.choice.declare()
        self._record_mode()
        self.refresh_tools()
        if self.setup.mcp.is_starting and self.conversation.view.declared.tools_added:
            return  # a resumed session would lose its servers' tools; the request declares them later
        guard, servers = self.guard, self.setup.mcp.instructions(self.tools.permitted)
        sections = prompt_sections(
            self.options,
            self.setup,
            guard.mode,
            guard.summary,
            servers,
            is_task=self.is_subagent,
            has_planned=MODE_SECTION in self.conversation.view.declared.sections,
        )
        self.conversation.declare_prompt(sections, [tool.spec for tool in self.tools.offered.values()])

    def complete_request(self, options: Options) -> Options:
        """Add what the settings and the extensions ask of every request."""
        return self.setup.extensions.hooks.add_to(self.setup.settings.apply_to(options))

    def shell_context(self, call_id: str, shown: Json, interrupt: Interrupt) -> ToolContext:
        """For a command that no reply holds: the user's own, or the check. Events name it as `shown`."""
        model, name = self.choice.model, self.tools.built_in.shell.name
        return ToolContext(
            cwd=self.options.cwd,
            call_id=call_id,
            interrupt=interrupt,
            mask=self.guard.mask,
            update=lambda so_far: self.bus.emit(ToolUpdate(call_id, name, shown, so_far)),
            max_bytes=result_bytes(model.context_window) if model else MAX_OUTPUT_BYTES,
            has_read=self.tools.built_in.seen.knows,
        )

    def record(self, messages: list[AgentMessage]) -> None:
        """Add messages to the conversation outside a run."""
        for message in messages:
            self.bus.emit(MessageStart(message))
            self.conversation.record(message)
            self.bus.emit(MessageEnd(message))

    async def close(self) -> None:
        """Release what sub-agents only borrow. The runner has closed the rest."""
        await self.setup.close(self.bus)
        self.guard.close()

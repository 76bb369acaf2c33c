"""The session: what front ends and programs hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pi_core.agent.events import Emit, Notice
from pi_core.agent.loop import Outcome
from pi_core.agent.messages import AgentMessage, CustomMessage
from pi_core.agent.queue import Queue
from pi_core.agent.subscribers import Subscribers
from pi_core.agent.tool import Tool
from pi_core.ai.messages import AssistantMessage, Content, Text, UserMessage
from pi_core.ai.model import Model, ThinkingLevel
from pi_core.ai.stream import warm_up
from pi_core.ai.tokens import estimate_tokens
from pi_core.ai.unicode import scrub
from pi_core.errors import ConfigError
from pi_core.log.conversation import Conversation
from pi_core.log.entries import SessionName
from pi_core.log.file import SessionLog
from pi_core.safety.guard import Guard
from pi_core.session.options import SessionOptions
from pi_core.session.prompt import prompt_sections
from pi_core.session.setup import Setup
from pi_core.session.subagent import TaskTool
from pi_core.session.work import Opening, Work
from pi_core.tools.toolbox import Toolbox


class Session:
    """A conversation with a model, its tools and its log. `open_session` makes one."""

    def __init__(self, options: SessionOptions, log: SessionLog, parent: Session | None = None) -> None:
        self.options, self.cwd, self.parent = options, options.cwd, parent
        self.log, self.id = log, log.header.id
        self.conversation = Conversation(log)
        self.totals = self.conversation.totals
        self.model: Model | None = None
        self.model_problem = ""  # why there is no model
        self.thinking: ThinkingLevel = "off"
        self.warnings: list[str] = []  # from opening; later ones are `Notice` events
        self._subscribers = Subscribers()
        self.emit: Emit = self._subscribers.emit
        self.queue = Queue(self.emit)
        self.toolbox = Toolbox()
        self.jobs = self.toolbox.jobs
        self._task_tool = TaskTool(self)
        self._wanted_thinking: ThinkingLevel = "off"
        self._warned: set[str] = set()
        self._work: Work | None = None
        self._closed = False
        self._adopt(parent.setup if parent else Setup(options, self.conversation, self.notify))
        self.guard: Guard = parent.guard.child(options.permissions == "plan") if parent else self._new_guard()
        if parent is None:
            self.subscribe(lambda event: self.extensions.hooks.deliver(event))

    async def __aenter__(self) -> Session:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.close()

    def subscribe(self, callback: Emit) -> Callable[[], object]:
        """Call `callback` with each event. Returns the function that ends this."""
        return self._subscribers.add(callback)

    # Work

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.settled.is_set()

    async def prompt(self, text: str, attachments: Sequence[Content] = ()) -> Outcome:
        """Answer `text`, and whatever is queued meanwhile. Cancelling this call aborts cleanly."""
        return await self._do(lambda work: work.prompt(text, attachments))

    async def retry(self) -> Outcome:
        """Ask again after a run that failed or was aborted."""
        sent = self.conversation.view.context.messages
        if self.conversation.last_prompt is None:
            return Outcome("failed", error="There is nothing to retry.")
        if isinstance(sent[-1], AssistantMessage):  # no API takes a conversation that ends with a reply
            return await self.prompt("Go on.")
        return await self._do(lambda work: work.answer([]))

    async def compact(self, instructions: str = "") -> Outcome:
        """Summarise the older part of the conversation now."""
        return await self._do(lambda work: work.compact(instructions))

    async def shell(self, command: str, hidden: bool = False) -> None:
        """Run the user's own command, at any time. The model sees its output unless `hidden`."""
        if self._work and self.busy:
            await self._work.shell(command, hidden)
        elif error := (await self._do(lambda work: work.shell(command, hidden))).error:
            self.notify(error)

    def add_note(self, kind: str, text: str) -> None:
        """Tell the model of something that happened, unseen by the user and without asking for an answer."""
        if self.conversation.last_prompt:
            record = self.queue.asides.append if self.busy else self.conversation.record
            record(CustomMessage(kind, scrub(text), display=False))

    def steer(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Interrupt the tools, and send `text` with the next request. `ConfigError` if it is too long."""
        self.queue.add(self.compose(text, attachments), steering=True)
        if self._work:
            self._work.notice_interrupts()

    def follow_up(self, text: str, attachments: Sequence[Content] = ()) -> None:
        """Send `text` when the run has ended. `ConfigError` if it is too long."""
        self.queue.add(self.compose(text, attachments), steering=False)

    def take_queue(self) -> list[UserMessage]:
        return self.queue.take_all()

    def abort(self) -> list[UserMessage]:
        """Stop the stream, the tools and any wait, and hand back the queued messages."""
        if self._work:
            self._work.abort()
        return self.take_queue()

    async def _do(self, opening: Opening) -> Outcome:
        if self._closed:
            return Outcome("failed", error="The session is closed. Open it again to go on.")
        self._require_idle()
        self._work = Work(self)
        return await self._work.do(opening)

    def _require_idle(self) -> None:
        if self.busy:
            raise RuntimeError("The session is busy: steer, queue a follow-up, or abort first.")

    def compose(self, text: str, attachments: Sequence[Content] = ()) -> UserMessage:
        """The message that `text` stands for. `ConfigError` if it is too long."""
        blocks = [Text(text if self.parent else self.resources.expand(text)), *attachments]
        message = UserMessage([Text(scrub(b.text)) if isinstance(b, Text) else b for b in blocks])
        if self.model and (size := estimate_tokens(message)) > self.model.context_window:
            raise ConfigError(
                f"The prompt is about {size:,} tokens, and {self.model.name} takes "
                f"{self.model.context_window:,}. Put it in a file and ask pi to read the parts that matter."
            )
        return message

    # Model, tools and prompt

    def set_model(self, model: Model) -> None:
        """From the next request on."""
        self.model, self.model_problem = model, ""
        self.set_thinking(self._wanted_thinking)

    def set_thinking(self, level: ThinkingLevel) -> None:
        """`thinking` becomes the nearest level that the model offers."""
        self._wanted_thinking = level
        if self.model:
            self.thinking = self.model.nearest_level(level)
            self.conversation.declare_model(self.model, self.thinking)

    @property
    def all_tools(self) -> dict[str, Tool[Any]]:
        added = (self._task_tool, *self.extensions.tools, *self.options.extra_tools)
        return self.toolbox.tools | {tool.name: tool for tool in added}

    @property
    def tools(self) -> dict[str, Tool[Any]]:
        """Those that the model is offered."""
        chosen = self.options.tools
        return {name: tool for name, tool in self.all_tools.items() if chosen is None or name in chosen}

    def declare(self) -> None:
        """Bring the log's model, prompt and tools up to date."""
        self.set_thinking(self._wanted_thinking)
        sections = prompt_sections(self.options, self.resources, self.guard.mode, is_task=bool(self.parent))
        self.conversation.declare_prompt(sections, [tool.spec for tool in self.tools.values()])

    # The conversation

    @property
    def name(self) -> str | None:
        return self.conversation.name

    def set_name(self, name: str) -> None:
        self.conversation.append(SessionName, name)

    def messages(self) -> list[AgentMessage]:
        return self.conversation.messages()

    @property
    def context_tokens(self) -> int:
        return self.conversation.view.tokens

    def context_parts(self) -> dict[str, int]:
        return self.conversation.context_parts()

    def branch(self, entry_id: str | None) -> None:
        """Go on from after an earlier entry, or from the start. The other branch stays in the log."""
        self._require_idle()
        self.conversation.move_to(entry_id)

    def prompts_left_by(self, entry_id: str | None) -> list[str]:
        """The ids of the prompts that `branch(entry_id)` would leave behind."""
        return self.conversation.prompts_left_by(entry_id)

    def notify(self, text: str) -> None:
        self.emit(Notice(text))

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.notify(text)

    # Life cycle

    async def warm_up(self) -> None:
        """Do ahead of time what the first request would wait for."""
        self.extensions.mcp.start()
        if self.model:
            await warm_up(self.model)
        for tool in self.tools.values():
            _ = tool.spec

    async def reload(self) -> None:
        """Read every configuration file again. On `ConfigError`, nothing has changed."""
        old = self.setup
        self._adopt(Setup(self.options, self.conversation, self.notify))
        self.guard.settings = self.settings.permissions
        for warning in self.setup.warnings:
            self.notify(warning)
        if self.model and self.model is not self.options.model:
            try:
                self.set_model(self.registry.get(self.model.provider, self.model.id))
            except ConfigError as error:
                self.notify(str(error))
        await old.extensions.mcp.close()
        self.extensions.mcp.start()

    async def close(self) -> None:
        """Stop all work and every process, and release the file."""
        self._closed = True
        if self._work and self.busy:
            self._work.abort()
            await self._work.settled.wait()
        await self.toolbox.close()
        if self.parent is None:
            await self.extensions.mcp.close()
            self.guard.close()
        self.conversation.save()
        self.log.close()

    def _adopt(self, setup: Setup) -> None:
        self.setup, self.settings, self.registry = setup, setup.settings, setup.registry
        self.resources, self.extensions = setup.resources, setup.extensions

    def _new_guard(self) -> Guard:
        permissions, variables = self.settings.permissions, self.registry.key_variables()
        guard = Guard(self.cwd, permissions, lambda: self.registry.secrets(), variables, self.notify)
        guard.mode = self.options.permissions or permissions.mode
        return guard

"""Signs that a model or its server is set up wrongly, though the request succeeded."""

import re

from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage, CustomMessage, InjectionDetails
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Stop
from pi_core.ai.messages import AssistantMessage, Thinking
from pi_core.ai.offered_tools import OfferedTools
from pi_core.log.conversation import Conversation
from pi_core.system.imports import importing

SMALLEST_WINDOW = 1024
MAX_REMINDERS = 2  # in a row
NOTE_KIND = "printed-call"
CUT_PROMPT = (
    "The server read under half of the prompt, so it is probably cutting it to fit. Raise its "
    "context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set the model's contextWindow in models.json."
)
NO_ANSWER = "The model ended its turn without an answer. Ask it to go on, or try another model."
NOT_RUN = (
    "No tool ran: the model printed a tool call as text. Choose a model trained for tools, or "
    "turn on the server's tool parsing (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)."
)
QUOTED = "No tool ran: the call that the model printed repeats one from a file, a prompt or a result."
REMINDER = (
    "<system-reminder>\nYou wrote a tool call inside other text, so it did not run. If you meant it, send "
    "the call again by itself, with no other text and no code fence. If it was only an example, give your "
    "answer again, and end it with a sentence.\n</system-reminder>"
)
_MAY_HOLD_CALL = r'tool.?(call|use|request)|TOOL_|<function=|invoke name=|commentary to=|\{\s*"(name|tool)"'


class Symptoms(TurnHook):
    def __init__(self, conversation: Conversation, bus: EventBus) -> None:
        self._conversation = conversation
        self._bus = bus
        self._sent_estimate = 0
        self._reminders = 0

    async def prepare(self, turn: TurnContext) -> Stop | None:
        self._sent_estimate = self._conversation.view.estimate
        if warning := turn.model.endpoint.auth.warning():
            self._bus.warn_once(warning)
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        is_cut = SMALLEST_WINDOW <= reply.usage.prompt_tokens < self._sent_estimate // 2
        if is_cut and reply.api == "openai-completions":
            self._bus.warn_once(CUT_PROMPT)
        if reply.stop_reason != "stop":
            self._reminders = 0
            return []
        answer = reply.text.strip()
        # Models that forget to end their thinking leave the call in there.
        said = answer or "".join(block.thinking for block in reply.content if isinstance(block, Thinking))
        if re.search(_MAY_HOLD_CALL, said) and (notes := self._check_for_call(turn, said)):
            return notes
        if not answer:
            self._bus.warn_once(NO_ANSWER)
        return []

    def _check_for_call(self, turn: TurnContext, text: str) -> list[AgentMessage]:
        with importing("pi_core.ai.printed_calls"):
            from pi_core.ai.printed_calls import final_calls, shows_call
        with importing("pi_core.ai.quoted_calls"):
            from pi_core.ai.quoted_calls import is_quoted

        tools = OfferedTools(tool.spec for tool in turn.tools.values())
        calls = final_calls(text, tools)
        if calls and is_quoted(calls, self._conversation.view.context.messages, tools):
            self._bus.warn_once(QUOTED)
            return []
        if calls or shows_call(text, tools):
            self._bus.warn_once(NOT_RUN)
        if not calls or self._reminders >= MAX_REMINDERS:
            return []
        self._reminders += 1
        return [CustomMessage.injected(NOTE_KIND, REMINDER, InjectionDetails())]

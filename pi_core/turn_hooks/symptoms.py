"""Signs that a model or its server is set up wrongly, though the request succeeded."""

import re
from collections.abc import Container

from pi_core.agent.event_bus import EventBus
from pi_core.agent.messages import AgentMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Stop
from pi_core.ai.messages import AssistantMessage
from pi_core.log.conversation import Conversation

SMALLEST_WINDOW = 1024
_PRINTED_CALL = (
    r"\s*(?:```\w*|<tool_call>|\[TOOL_CALLS\])?[\s\[]*"
    r'\{\s*"(?:name|tool)"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters|args)"'
)


class Symptoms(TurnHook):
    def __init__(self, conversation: Conversation, bus: EventBus) -> None:
        self._conversation = conversation
        self._bus = bus
        self._sent_estimate = 0

    async def prepare(self, turn: TurnContext) -> Stop | None:
        self._sent_estimate = self._conversation.view.estimate
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        if warning := symptom(reply, self._sent_estimate, turn.tools):
            self._bus.warn_once(warning)
        return []


def symptom(reply: AssistantMessage, estimate: int, tools: Container[str]) -> str | None:
    """A warning about `reply`, whose request we took to be `estimate` tokens."""
    if reply.api == "openai-completions" and SMALLEST_WINDOW <= reply.usage.prompt_tokens < estimate // 2:
        return (
            "The server read under half of the prompt, so it is probably cutting it to fit. Raise its "
            "context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set the model's contextWindow in models.json."
        )
    text = reply.text
    if reply.stop_reason == "stop" and not text.strip():
        return "The model ended its turn without an answer. Ask it to go on, or try another model."
    if reply.stop_reason == "stop" and "{" in text:
        starts = (0, text.find("<tool_call>"), text.find("```"))
        calls = (re.match(_PRINTED_CALL, text[start : start + 200]) for start in starts if start >= 0)
        if any(call and call[1] in tools for call in calls):
            return (
                "No tool ran: the model printed a tool call as text. Choose a model trained for tools, or "
                "turn on the server's tool parsing (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)."
            )
    return None

"""Makes all that a run changes one step for undo."""

from pi_core.agent.messages import AgentMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Outcome, Stop
from pi_core.ai.messages import AssistantMessage, UserMessage, text_of
from pi_core.log.conversation import Conversation
from pi_core.safety.guard import Guard


class UndoStep(TurnHook):
    def __init__(self, guard: Guard, conversation: Conversation) -> None:
        self._guard = guard
        self._conversation = conversation
        self._prompt_id = ""

    async def prepare(self, turn: TurnContext) -> Stop | None:
        self._follow_prompt()
        return None

    def accept(self, turn: TurnContext, reply: AssistantMessage) -> list[AgentMessage]:
        self._follow_prompt()  # a steering message can arrive after `prepare`
        return []

    def _follow_prompt(self) -> None:
        prompt = self._conversation.last_prompt
        if prompt and prompt.id != self._prompt_id and isinstance(prompt.message, UserMessage):
            self._prompt_id = prompt.id
            self._guard.begin_prompt(
                self._conversation.log.header.id, prompt.id, text_of(prompt.message.content)
            )

    async def finish(self, outcome: Outcome) -> None:
        await self._guard.end_prompt()

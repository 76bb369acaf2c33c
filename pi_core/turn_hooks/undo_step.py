"""Makes all that a run changes one step for undo."""

from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Outcome, Stop
from pi_core.ai.messages import UserMessage, text_of
from pi_core.log.conversation import Conversation
from pi_core.safety.guard import Guard


class UndoStep(TurnHook):
    def __init__(self, guard: Guard, conversation: Conversation) -> None:
        self._guard = guard
        self._conversation = conversation
        self._has_begun = False

    async def prepare(self, turn: TurnContext) -> Stop | None:
        prompt = self._conversation.last_prompt
        if not self._has_begun and prompt and isinstance(prompt.message, UserMessage):
            self._has_begun = True
            self._guard.begin_prompt(
                self._conversation.log.header.id, prompt.id, text_of(prompt.message.content)
            )
        return None

    async def finish(self, outcome: Outcome) -> None:
        await self._guard.end_prompt()

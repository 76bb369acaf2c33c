"""Lets extensions send the model back before a run settles."""

from pi_core.agent.interrupt import Interrupt
from pi_core.agent.messages import CustomMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop
from pi_core.ai.messages import AssistantMessage
from pi_core.extensions.hooks import Hooks

MAX_RETURNS = 25  # a hook that is never content must not spend without end


class ExtensionReview(TurnHook):
    def __init__(self, hooks: Hooks, aborted: Interrupt) -> None:
        self._hooks = hooks
        self._aborted = aborted
        self._returns = 0

    async def review(self, turn: TurnContext, answer: AssistantMessage) -> Again | Stop | None:
        if not (objection := await self._hooks.before_settle(answer, self._aborted)):
            return None
        self._returns += 1
        if self._returns > MAX_RETURNS:
            reason = f"Stopped: an extension sent the model back {MAX_RETURNS} times: {objection[:300]}"
            return Stop(reason, cause="repetition")
        return Again([CustomMessage("extension", objection, display=True)])

"""Runs the user's check when the model has finished, and sends the model back while it fails."""

from collections.abc import Awaitable, Callable

from msgspec import to_builtins

from pi_core.agent.interrupt import Interrupted
from pi_core.agent.messages import AgentMessage, CustomMessage
from pi_core.agent.receipt import CHECK_NOTE, FailedCheck
from pi_core.agent.result import CommandDetails, ToolResult
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop
from pi_core.ai.messages import AssistantMessage, text_of

MAX_RETURNS = 3
QUOTED_LINES = 5
QUOTED_CHARACTERS = 600
ADVICE = (
    "Fix the cause, without weakening the check or its tests, and then give your whole answer again. "
    "pi will run the check again. If you cannot fix it, say why."
)


class Check(TurnHook):
    """`command` is only shown, so its secrets are masked. `record` adds messages to the conversation."""

    def __init__(
        self,
        command: str,
        run: Callable[[], Awaitable[ToolResult]],
        is_due: Callable[[], bool],
        record: Callable[[list[AgentMessage]], None],
    ) -> None:
        self._command, self._run, self._is_due, self._record = command, run, is_due, record
        self._returns = 0

    async def review(self, turn: TurnContext, answer: AssistantMessage) -> Again | Stop | None:
        if not self._is_due():
            return None
        result = await self._run()
        if result.halt.stopped:
            raise Interrupted
        details = result.details_as(CommandDetails)
        if details is None:
            cause = "The permissions forbid it." if result.halt.refused else result.text
            return Stop(f"The check `{self._command}` cannot run. {cause} Change the check or that cause.")
        if not result.is_error:  # or the user has sent it to the background, and the receipt will say so
            return None
        failure = FailedCheck(
            self._command, text_of(result.content[:1]), details.exit_code, details.timed_out
        )
        text = (
            f"pi ran the user's check `{self._command}`, and it failed:\n<output>\n{result.text}\n</output>"
        )
        if self._returns < MAX_RETURNS:
            self._returns += 1
            return Again([CustomMessage(CHECK_NOTE, f"{text}\n{ADVICE}", False, to_builtins(failure))])
        self._record([CustomMessage(CHECK_NOTE, text, False, to_builtins(failure))])  # for the next prompt
        return Stop(_reason(failure), cause="check_failed")


def _reason(failure: FailedCheck) -> str:
    how = "times out" if failure.timed_out else "fails"
    fix = "Raise checkTimeout if it needs longer." if failure.timed_out else "Tell the model how to go on."
    end = "\n".join(failure.output.strip().split("\n")[-QUOTED_LINES:])[-QUOTED_CHARACTERS:]
    text = f"The check `{failure.command}` still {how}, though the model was sent back {MAX_RETURNS} times."
    return f"{text} {fix}\n{end}".strip()

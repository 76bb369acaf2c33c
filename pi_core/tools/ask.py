"""The `ask` tool: puts a choice to the user, in whatever way the front end shows dialogs."""

from pathlib import Path

from pi_core.agent.access import Opaque
from pi_core.agent.description import MAX_VALUE, CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.dialogs import Dialogs, Inquiry
from pi_core.tools.aliases import aliases_of, renamed

TITLE = "pi asks"
SOMETHING_ELSE = "Something else…"
MAX_OPTIONS = 8  # with `SOMETHING_ELSE`, one for each digit
NO_ANSWER = "The user gave no answer. Do not ask again: say what you assume, or end your turn."
NONE_OF_THESE = "The user wants none of these. End your turn, so that they can say what they want."


class AskArgs(Arguments):
    question: str
    options: list[str]


def _as_text(option: object) -> object:
    """Other agents' options are objects with a label and a description."""
    if isinstance(option, dict) and "label" in option:
        return ": ".join(filter(None, (text_argument(option, name) for name in ("label", "description"))))
    return option


class AskUser(Tool[AskArgs]):
    name = "ask"
    description = "Put a choice that only the user can make. They may answer freely."
    args_type = AskArgs

    def __init__(self, dialogs: Dialogs) -> None:
        self._dialogs = dialogs

    @property
    def available(self) -> bool:  # type: ignore[override]
        return self._dialogs.show is not None

    def normalize(self, arguments: Json) -> Json:
        call = renamed(arguments, aliases_of(options=("choices",)))
        if isinstance(call.get("options"), list):
            call["options"] = list(map(_as_text, call["options"]))
        return call

    def access(self, args: AskArgs, cwd: Path) -> Opaque:
        return Opaque(read_only=True)  # but not `read_only` itself, so that questions come one by one

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("Ask", text_argument(arguments, "question")[:MAX_VALUE], asks_user=True)

    async def run(self, args: AskArgs, context: ToolContext) -> ToolResult:
        question = args.question.strip()
        distinct = dict.fromkeys(" ".join(option.split()) for option in args.options)
        options = [option for option in distinct if option not in ("", SOMETHING_ELSE)]
        if not question or not 2 <= len(options) <= MAX_OPTIONS:
            raise ToolError(f"Give a question and 2 to {MAX_OPTIONS} different options, and call again.")
        choice = await self._dialogs.ask(Inquiry("select", TITLE, question, [*options, SOMETHING_ELSE]))
        if choice is None:
            return ToolResult.of(NO_ANSWER)
        if choice != SOMETHING_ELSE:
            return ToolResult.of(f"The user chose: {choice}")
        words = (await self._dialogs.ask(Inquiry("input", question)) or "").strip()
        return ToolResult.of(f"The user answered: {words}" if words else NONE_OF_THESE)

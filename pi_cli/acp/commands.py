"""The slash commands of an editor's thread."""

from acp import schema

from pi_cli.acp.choices import MODEL, THINKING, choose
from pi_cli.acp.mcp import run_mcp
from pi_core.agent.verdicts import Outcome
from pi_core.session.session import Session

COMPACT, MCP = "compact", "mcp"
_BUILT_IN = {  # each with its description, and a hint for what follows it
    COMPACT: ("Summarise the older part of the conversation", "what to keep"),
    MCP: ("Show the MCP servers, or sign in to one", "login, logout or reconnect, and a server"),
    MODEL: ("Choose the model", "provider/id"),
    THINKING: ("Choose how hard the model thinks", "level"),
}


def available_commands(session: Session) -> schema.AvailableCommandsUpdate:
    offered = _BUILT_IN | {command.name: (command.description, "arguments") for command in session.commands()}
    return schema.AvailableCommandsUpdate(
        available_commands=[
            schema.AvailableCommand(
                name=name,
                description=description,
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)),
            )
            for name, (description, hint) in offered.items()
        ]
    )


async def run_built_in(session: Session, text: str) -> Outcome | str | None:
    """An outcome, or words for the user; `None` for any other text. The user's own commands win."""
    word, *rest = text.split(maxsplit=1) or [""]
    name, argument = word.removeprefix("/"), "".join(rest).strip()
    if name == word or name not in _BUILT_IN or any(command.name == name for command in session.commands()):
        return None
    if name == COMPACT:
        return await session.compact(argument)
    if name == MCP:
        return await run_mcp(session, argument)
    if argument:
        await choose(session, name, argument)
    state = session.state
    return (
        f"The model is {state.model.name}, with thinking {state.thinking}."
        if state.model
        else state.model_problem
    )

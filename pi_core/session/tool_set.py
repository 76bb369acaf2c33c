"""All the tools of one conversation, wherever they come from."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pi_core.agent.description import CallDescription, describe_plainly
from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import Tool
from pi_core.ai.messages import Json
from pi_core.errors import ConfigError
from pi_core.mcp.names import is_server_tool, tool_label
from pi_core.tools.toolbox import Toolbox


class ToolSet:
    """`chosen` names those that the model is offered; `None` is all."""

    def __init__(self, built_in: Toolbox, cwd: Path, chosen: Sequence[str] | None = None) -> None:
        self.built_in = built_in
        self._cwd = cwd
        self._chosen = chosen
        self.refresh(())

    def refresh(self, added: Iterable[Tool[Any]]) -> None:
        """Of two tools with one name, the later wins."""
        self._known = self.built_in.tools | {tool.name: tool for tool in added}
        self.offered = {
            name: tool
            for name, tool in self._known.items()
            if tool.available and (self._chosen is None or name in self._chosen)
        }

    def check_chosen(self) -> None:
        available = [name for name, tool in self._known.items() if tool.available]
        for name in self._chosen or ():
            if name not in available and not is_server_tool(name):  # a server's tools arrive later
                raise ConfigError(f"There is no tool {name!r}. Choose from: {', '.join(available)}.")

    def describe(self, name: str, arguments: Json) -> CallDescription:
        """For any call: a tool may be gone, and its own description may trip over odd arguments."""
        if tool := self._known.get(name):
            # If it stands in for a built-in tool, it reads like that.
            if type(tool).describe is Tool.describe:
                tool = self.built_in.tools.get(name, tool)
            try:
                return tool.describe(arguments, self._cwd)
            except Exception:
                return describe_plainly(name, arguments)
        return describe_plainly(tool_label(name), arguments)


async def close_tools(tools: Iterable[Tool[Any]], bus: EventBus) -> None:
    """One that fails keeps neither the others nor the session open."""
    for tool in tools:
        try:
            await tool.close()
        except Exception as error:
            bus.notify(f"The tool {tool.name} failed to close: {type(error).__name__}: {error}")

"""All the tools of one conversation, wherever they come from."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from pi_core.agent.description import CallDescription, describe_plainly
from pi_core.agent.event_bus import EventBus
from pi_core.agent.tool import Tool
from pi_core.ai.messages import Json
from pi_core.ai.tool_names import matches_name
from pi_core.config.settings import only_adjusts
from pi_core.errors import ConfigError
from pi_core.log.conversation import Conversation
from pi_core.mcp.names import is_server_tool, tool_label
from pi_core.mcp.on_demand import ToolSearch, deferred_among, loaded_among
from pi_core.tools.toolbox import Toolbox

UPSTREAM_ONLY = ("codemode", "powershell")  # a script written for it may name them


class ToolChoice(Struct):
    """Which tools the model is offered. Each list holds names, or patterns with `*`."""

    chosen: Sequence[str] | None = None  # the only ones; or, as `+name` and `-name`, changes to `usual`
    excluded: Sequence[str] = ()
    usual: Sequence[str] | None = None  # the setting: plain names in it limit only the built-in tools
    active: Sequence[str] | None = None  # chosen while running, within `chosen` and `excluded`

    def offers(self, name: str, is_built_in: bool) -> bool:
        changes = self.chosen if only_adjusts(self.chosen or ()) else ()
        is_limited = self.chosen is not None and not changes
        if _matches(name, self.excluded) or (is_limited and not _matches(name, self.chosen or ())):
            return False
        if self.active is not None:
            return _matches(name, self.active)
        if is_limited:
            return True
        usual = self.usual or ()
        for entry in reversed([*usual, *(changes or ())]):
            if entry in (f"+{name}", f"-{name}"):
                return entry[0] == "+"
        return not is_built_in or self.usual is None or only_adjusts(usual) or name in usual


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or any(matches_name(name, pattern) for pattern in patterns)


class ToolSet:
    """`permitted` holds what the user's choice allows, and `offered` those of them that the model is sent."""

    def __init__(
        self,
        built_in: Toolbox,
        cwd: Path,
        choice: ToolChoice | None = None,
        conversation: Conversation | None = None,
    ) -> None:
        self._conversation = conversation
        self._tool_search = ToolSearch()
        self.built_in = built_in
        self.choice = choice or ToolChoice()
        self._cwd = cwd
        self.refresh(())

    @property
    def available(self) -> list[str]:
        return [name for name, tool in self._known.items() if tool.available]

    def refresh(self, added: Iterable[Tool[Any]]) -> None:
        """Of two tools with one name, the later wins."""
        own = self.built_in.tools
        self._known = own | {tool.name: tool for tool in (self._tool_search, *added)}
        self.permitted = {
            name: tool
            for name, tool in self._known.items()
            if self.choice.offers(name, is_built_in=own.get(name) is tool)
        }
        # Without the tool that loads them, deferred tools would be out of reach.
        can_load = self._tool_search in self.permitted.values()
        deferred = deferred_among(self.permitted.values()) if can_load else []
        self._tool_search.cover(deferred)
        held_back = {tool.name for tool in deferred}
        self.offered = {
            name: tool for name, tool in self.permitted.items() if tool.available and name not in held_back
        }
        if deferred and self._conversation:
            self.offered |= {tool.name: tool for tool in loaded_among(deferred, self._conversation.view)}

    def check_choice(self) -> list[str]:
        """Raises `ConfigError` for a name in the options that is no tool. Returns warnings."""
        choice, advice = self.choice, f"Choose from: {', '.join(self.available)}."
        chosen = choice.chosen or ()
        if not only_adjusts(chosen) and any(name.startswith(("+", "-")) for name in chosen):
            raise ConfigError("A list of tools holds either plain names, or only +name and -name.")
        if unknown := self._unknown(chosen):
            raise ConfigError(f"There is no tool {unknown[0]!r}. {advice}")
        excluded = [name for name in choice.excluded if name.lower() not in self._known]
        unknown = self._unknown([*excluded, *(choice.usual or ())])
        return [f"There is no tool {name!r} to switch on or off. {advice}" for name in unknown]

    def _unknown(self, entries: Sequence[str]) -> list[str]:
        names = (entry.lstrip("+-") for entry in entries if entry and "*" not in entry)
        # A server's tools arrive later.
        return [
            name
            for name in names
            if not (name in self._known or name in UPSTREAM_ONLY or is_server_tool(name))
        ]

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

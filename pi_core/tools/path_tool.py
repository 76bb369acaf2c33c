"""What the tools that take a `path` have in common: other agents' argument names, and a wrong path."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from pi_core.agent.description import CallDescription
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Args, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.tools.near_names import suggest_paths
from pi_core.tools.paths import MissingPathError, resolve

Aliases = Mapping[str, str]  # the other agent's name, and ours
_PATH_NAMES = ("file_path", "filePath", "filename", "file", "target_file", "absolute_path", "dir_path")
_COMMENTS = ("description", "explanation", "instruction")  # meant for the user, so they change nothing


def aliases_of(**names: tuple[str, ...]) -> Aliases:
    return {alias: name for name, aliases in names.items() for alias in aliases}


def renamed(arguments: Json, aliases: Aliases) -> Json:
    """In the same order. An alias that contradicts another argument stays, so that the call is refused."""
    result: Json = {}
    for given, value in arguments.items():
        if value is not None:
            name = aliases.get(given, given)
            settled = result.get(name, arguments.get(name))
            result[name if settled in (None, value) else given] = value
    return result


class PathTool(Tool[Args]):
    """Models slip into the argument names that they were trained on. The schema shows only ours."""

    aliases: ClassVar[Aliases] = {}

    def normalize(self, arguments: Json) -> Json:
        """The arguments under the schema's names. They may be unfinished, or wrong."""
        meant = {name: value for name, value in arguments.items() if name not in _COMMENTS}
        return renamed(meant, {**aliases_of(path=_PATH_NAMES), **self.aliases})

    def parse(self, arguments: Json) -> Args:
        return super().parse(self.normalize(arguments))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return self.describe_normalized(self.normalize(arguments), cwd)

    @abstractmethod
    def describe_normalized(self, arguments: Json, cwd: Path) -> CallDescription: ...

    async def execute(self, args: Args, context: ToolContext) -> ToolResult:
        try:
            return await super().execute(args, context)
        except MissingPathError as error:
            advice = await asyncio.to_thread(suggest_paths, resolve(error.path, context.cwd), context)
            raise ToolError(f"{error} {advice or 'Check the path.'}") from None

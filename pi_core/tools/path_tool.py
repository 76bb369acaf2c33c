"""What the tools that take a `path` have in common: other agents' argument names, and a wrong path."""

import asyncio
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from pi_core.agent.description import CallDescription
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Args, Tool, ToolContext, ToolError
from pi_core.ai.messages import Json
from pi_core.tools.aliases import Aliases, aliases_of, renamed
from pi_core.tools.near_names import suggest_paths
from pi_core.tools.paths import MissingPathError, resolve

_PATH_NAMES = ("file_path", "filePath", "filename", "file", "target_file", "absolute_path", "dir_path")


class PathTool(Tool[Args]):
    aliases: ClassVar[Aliases] = {}

    def normalize(self, arguments: Json) -> Json:
        """The arguments under the schema's names. They may be unfinished, or wrong."""
        return renamed(arguments, {**aliases_of(path=_PATH_NAMES), **self.aliases})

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

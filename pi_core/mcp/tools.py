"""A server's tool, as one of pi's."""

import asyncio
import re
from pathlib import Path

from pi_core.agent.description import CallDescription, describe_plainly
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import ToolContext, ToolError
from pi_core.ai.messages import Json, ToolSpec
from pi_core.ai.schemas import portable_schema
from pi_core.ai.tool_names import plain_characters, with_checksum
from pi_core.mcp.content import ContentReader
from pi_core.mcp.names import tool_label
from pi_core.mcp.on_demand import ServerTool
from pi_core.mcp.requests import McpFailure, Requester
from pi_core.mcp.settings import Exposure

MAX_DESCRIPTION = 8000
_PORTABLE_ARGUMENT = r"[A-Za-z0-9_.-]{1,64}"  # for any other name, Anthropic refuses the whole request


class McpTool(ServerTool):
    args_type = Json

    def __init__(
        self,
        name: str,
        server: str,
        exposure: Exposure,
        declared: Json,
        request: Requester,
        reader: ContentReader,
    ) -> None:
        hints = declared.get("annotations")
        self.name, self.server, self.exposure = name, server, exposure
        self.description = str(declared.get("description") or declared["name"])[:MAX_DESCRIPTION]
        self.read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
        schema, self._real_names = _usable_schema(declared.get("inputSchema"))
        self.spec = ToolSpec(name, self.description, schema)
        self.remote_name = declared["name"]
        self._request = request
        self._reader = reader

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return describe_plainly(tool_label(self.name), arguments)

    async def run(self, args: Json, context: ToolContext) -> ToolResult:
        arguments = {self._real_names.get(name, name): value for name, value in args.items()}
        try:
            result = await self._request(
                "tools/call",
                {"name": self.remote_name, "arguments": arguments},
                repeatable=self.read_only,
                on_progress=lambda text: context.update(ToolResult.of(text)),
            )
        except McpFailure as failure:
            raise ToolError(str(failure)) from None
        content = await asyncio.to_thread(self._reader.tool_result, result)
        return ToolResult(content, is_error=result.get("isError") in (True, "true"))


def _usable_schema(declared: object) -> tuple[Json, dict[str, str]]:
    """A schema that every API takes, and the server's name for each argument in it."""
    schema = portable_schema(declared if isinstance(declared, dict) else {})
    given: Json = schema["properties"]
    names: dict[str, str] = {}
    for real in given:
        name = real if re.fullmatch(_PORTABLE_ARGUMENT, real) else plain_characters(real).strip("_")
        is_taken = name in names or (name != real and name in given)
        names[with_checksum(name, real) if is_taken or not 0 < len(name) <= 64 else name] = real
    schema["properties"] = {
        n: given[real] if isinstance(given[real], dict) else {} for n, real in names.items()
    }
    required = schema.pop("required", None)
    if isinstance(required, list) and (known := [name for name, real in names.items() if real in required]):
        schema["required"] = known
    return schema, names

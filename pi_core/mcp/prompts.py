"""A server's prompt, as a slash command."""

import asyncio
import re

from pi_core.ai.messages import Content, Json, Text
from pi_core.errors import UsageError
from pi_core.mcp.content import ContentReader
from pi_core.mcp.requests import McpFailure, Requester, objects_in

_WORD = r"""(?:(?P<name>[^\s="']+)=)?(?:(["'])(?P<quoted>.*?)\2(?!\S)|(?P<plain>\S+))"""


class McpPrompt:
    def __init__(self, server: str, declared: Json, request: Requester, reader: ContentReader) -> None:
        self.command = re.sub(r"[\s/]+", "-", f"{server}:{declared['name']}")
        self._remote_name = declared["name"]
        arguments = [each for each in objects_in(declared.get("arguments")) if each.get("name")]
        self._required = {str(each["name"]): bool(each.get("required")) for each in arguments}
        self._usage = " ".join(name if needed else f"[{name}]" for name, needed in self._required.items())
        about = str(declared.get("description") or declared.get("title") or "").strip().partition("\n")[0]
        self.description = " · ".join(filter(None, (about, self._usage)))
        self._request = request
        self._reader = reader

    async def fetch(self, line: str) -> list[Content]:
        """What to send as the user's message. Raises `UsageError`."""
        params = {"name": self._remote_name, "arguments": self._arguments(line)}
        try:
            messages = objects_in((await self._request("prompts/get", params)).get("messages"))
        except McpFailure as failure:
            raise UsageError(str(failure)) from None
        is_dialogue = any(message.get("role") == "assistant" for message in messages)
        content: list[Content] = []
        for message in messages:
            content += [Text(f"[{message.get('role')}]")] if is_dialogue else []
            given = message.get("content", "")
            for block in given if isinstance(given, list) else [given]:
                content += await asyncio.to_thread(self._reader.block, block)
        if not content:
            raise UsageError(f"The server sent an empty prompt for /{self.command}.")
        return [*content, Text(line)] if line and not self._required else content

    def _arguments(self, line: str) -> dict[str, str]:
        """`name=value` goes to that argument. Other words fill the rest in order, and the last takes all."""
        values: dict[str, str] = {}
        loose: list[re.Match[str]] = []
        for word in re.finditer(_WORD, line, re.DOTALL):
            if word["name"] in self._required:
                values[word["name"]] = word["plain"] or word["quoted"]
            else:
                loose.append(word)
        free = [name for name in self._required if name not in values]
        for name, word in zip(free, loose, strict=False):
            values[name] = word[0] if word["name"] else word["plain"] or word["quoted"]
        if free and len(rest := loose[len(free) - 1 :]) > 1:
            # With the blanks before each word, so that pasted code keeps its lines.
            spaced = (line[len(line[: word.start()].rstrip()) : word.end()] for word in rest)
            values[free[-1]] = "".join(spaced).strip()
        if missing := [name for name, needed in self._required.items() if needed and name not in values]:
            raise UsageError(f"/{self.command} needs {missing[0]}. Write: /{self.command} {self._usage}")
        return values

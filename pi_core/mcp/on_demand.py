"""Servers' tools that the model loads when it needs them, so that every request need not pay for all."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pi_core.agent.description import MAX_VALUE, CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.schema import schema_of
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.messages import AssistantMessage, Json, Record, ToolResultMessage, ToolSpec, read_as
from pi_core.ai.tokens import BYTES_PER_TOKEN
from pi_core.ai.unicode import encode_json
from pi_core.log.context import ModelContext
from pi_core.mcp.settings import Exposure

MAX_DECLARED_TOKENS = 10_000
MAX_DECLARED_TOOLS = 100  # some APIs take only 128 in all
MAX_INDEX_CHARACTERS = 4000
MAX_LOADED_AT_ONCE = 20
NAME_WEIGHT = 3
WEAKEST_MATCH = 0.5  # as a share of the best one's score
_PURPOSE = (
    "Load tools of MCP servers, by keywords or by exact names. You can call them from your next reply on."
)


class ServerTool(Tool[Json]):
    """What this module needs of a server's tool. It imports nothing that a connection needs."""

    server: str
    remote_name: str
    exposure: Exposure

    @cached_property
    def tokens(self) -> int:
        return len(encode_json(self.spec)) // BYTES_PER_TOKEN

    @cached_property
    def word_weights(self) -> dict[str, int]:
        arguments = " ".join(self.spec.parameters.get("properties", ()))
        weights = dict.fromkeys(_words(f"{self.description} {arguments}"), 1)
        return weights | dict.fromkeys(_words(f"{self.server} {self.remote_name}"), NAME_WEIGHT)


class LoadDetails(Record):
    loaded_tools: list[str]


def deferred_among(tools: Iterable[Tool[Any]]) -> list[ServerTool]:
    remote = [tool for tool in tools if isinstance(tool, ServerTool)]
    usual = [tool for tool in remote if tool.exposure in ("direct", "codemode")]
    fit = len(usual) <= MAX_DECLARED_TOOLS and sum(tool.tokens for tool in usual) <= MAX_DECLARED_TOKENS
    declared = ("direct", "codemode") if fit else ("direct",)
    return [tool for tool in remote if tool.exposure not in declared]


def loaded_among(deferred: Sequence[ServerTool], view: ModelContext) -> list[ServerTool]:
    """Those that the branch declares, and then those that its newest results load. Past the limit, the
    oldest go. Nothing else is remembered, so this holds after a resume, a compaction or a move in the tree.
    """
    fresh: list[str] = []
    for message in reversed(view.context.messages):
        if isinstance(message, AssistantMessage):
            break
        if isinstance(message, ToolResultMessage) and (details := read_as(message.details, LoadDetails)):
            fresh = details.loaded_tools + fresh
    by_name = {tool.name: tool for tool in deferred}
    declared = [spec.name for spec in view.declared.tools_added if spec.name not in fresh]
    names = [name for name in dict.fromkeys([*declared, *fresh]) if name in by_name]
    return [by_name[name] for name in names[-MAX_DECLARED_TOOLS:]]


def _words(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return set(map(_stem, words))


@lru_cache(10_000)
def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(ies|y|e?s|e|ing|ed)$", "", word)


def best_matches(query: str, tools: Sequence[ServerTool], limit: int) -> list[ServerTool]:
    """The tools that the query names, else those that share its rarest words."""
    terms = set(re.findall(r"[\w.-]+", query))
    named = [tool for tool in tools if terms & {tool.name, tool.remote_name}]
    # Among keywords, a word such as "search" is no name, though some tool is called that.
    is_list = terms <= {name for tool in named for name in (tool.name, tool.remote_name)}
    if named := [tool for tool in named if is_list or tool.name in terms or not tool.remote_name.isalpha()]:
        return named[:MAX_LOADED_AT_ONCE]
    words = sorted(_words(query))
    holders = Counter(word for tool in tools for word in words if word in tool.word_weights)
    rarity = {word: math.log(1 + len(tools) / count) for word, count in holders.items()}
    scores = {tool: sum(tool.word_weights.get(word, 0) * rarity[word] for word in rarity) for tool in tools}
    least = max(scores.values(), default=0) * WEAKEST_MATCH
    matches = [tool for tool in tools if scores[tool] > least]
    return sorted(matches, key=lambda tool: -scores[tool])[:limit]


class ToolSearchArgs(Arguments):
    query: str
    limit: int = 5


class ToolSearch(Tool[ToolSearchArgs]):
    name = "tool_search"
    description = _PURPOSE
    args_type = ToolSearchArgs
    read_only = True
    available = False

    def __init__(self) -> None:
        self._deferred: list[ServerTool] = []

    def cover(self, deferred: list[ServerTool]) -> None:
        """Loaded tools stay among them, so that loading one leaves the description as it is."""
        if deferred != self._deferred:
            self._deferred, self.available = deferred, bool(deferred)
            self.description = f"{_PURPOSE}\n{_index(deferred)}"
            self.spec = ToolSpec(self.name, self.description, schema_of(self.args_type))

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("Load tools", text_argument(arguments, "query")[:MAX_VALUE])

    async def run(self, args: ToolSearchArgs, context: ToolContext) -> ToolResult:
        found = best_matches(args.query, self._deferred, min(max(args.limit, 1), MAX_LOADED_AT_ONCE))
        if not found:
            raise ToolError("No tool matches. Try other words, or a name from this tool's description.")
        names = [tool.name for tool in found]
        return ToolResult.of(f"Loaded: {', '.join(names)}", LoadDetails(names))


def _index(tools: Sequence[ServerTool]) -> str:
    """A line for each server, with as many of its tools' names as its share of the room holds."""
    by_server: defaultdict[str, list[str]] = defaultdict(list)
    for tool in tools:
        by_server[tool.server].append(tool.remote_name)
    lines, room = {}, MAX_INDEX_CHARACTERS
    for done, server in enumerate(sorted(by_server, key=lambda server: len(by_server[server]))):
        names, share = ", ".join(by_server[server]), room // (len(by_server) - done)
        lines[server] = names if len(names) <= share else f"{names[:share].rpartition(', ')[0]} and more"
        room -= min(len(names), share)
    return "\n".join(f"{server}: {lines[server]}" for server in by_server)

"""The `search` tool: a side request to the web search that the model's provider hosts."""

from collections.abc import Callable
from pathlib import Path

from pi_core.agent.access import Searches
from pi_core.agent.description import MAX_VALUE, CallDescription, text_argument
from pi_core.agent.result import ToolResult
from pi_core.agent.tool import Arguments, Tool, ToolContext, ToolError
from pi_core.ai.hosted_search.services import Findings, service_for
from pi_core.ai.messages import Json
from pi_core.ai.model import Model
from pi_core.ai.options import Options
from pi_core.ai.unicode import scrub
from pi_core.system.imports import importing
from pi_core.tools.web.secrets import refuse_secrets

MAX_SOURCES = 12


class SearchArgs(Arguments):
    query: str


class WebSearch(Tool[SearchArgs]):
    """`complete_request` adds what the settings and the extensions ask of every request."""

    name = "search"
    description = "Search the web, for a short answer with sources."
    args_type = SearchArgs
    read_only = True
    cancellable = False  # the request is aborted instead, so that its cost is still reported

    def __init__(
        self,
        model: Callable[[], Model | None] = lambda: None,
        complete_request: Callable[[Options], Options] = lambda options: options,
    ) -> None:
        self._model = model
        self._complete_request = complete_request

    @property
    def available(self) -> bool:  # type: ignore[override]
        model = self._model()
        return model is not None and service_for(model) is not None

    def access(self, args: SearchArgs, cwd: Path) -> Searches:
        return Searches(read_only=True)

    def describe(self, arguments: Json, cwd: Path) -> CallDescription:
        return CallDescription("Search the web", text_argument(arguments, "query")[:MAX_VALUE], "fetch")

    async def run(self, args: SearchArgs, context: ToolContext) -> ToolResult:
        with importing("pi_core.ai.hosted_search.request"):
            from pi_core.ai.hosted_search.request import search_web

        model = self._model()
        if not (model and (service := service_for(model))):
            raise ToolError("The model that is now in use has no web search. Go on without it.")
        if not args.query.strip():
            raise ToolError("The query is empty. Say what to look for.")
        refuse_secrets(args.query, context)
        options = self._complete_request(Options())
        findings = await search_web(model, service, args.query, options, context.interrupt.wait)
        if context.interrupt.is_set():
            result = ToolResult.stopped("The user interrupted the search.")
        else:
            result = ToolResult.of(
                scrub(_report(findings)), is_error=not (findings.answer or findings.sources)
            )
        result.usage = findings.usage
        return result


def _report(findings: Findings) -> str:
    sources = [f"- {title}: {url}" if title else f"- {url}" for url, title in findings.sources.items()]
    parts = [findings.answer]
    if sources:
        parts.append("\n".join(["Sources:", *sources[:MAX_SOURCES]]))
    elif findings.answer:
        parts.append("[The provider named no source, so this may come from the model's memory.]")
    if findings.problem:
        parts.append(f"[The search did not finish: {findings.problem}]")
    return "\n\n".join(filter(None, parts)) or "The search found nothing. Try other words."

"""Which providers host a web search, how each is asked, and where its events name the sources."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from pi_core.ai.messages import Json, Usage
from pi_core.ai.model import Model

MAX_SEARCHES = 3  # for one query, where the API takes a limit


class Findings(Struct):
    answer: str = ""
    cited: dict[str, str] = field(default_factory=dict)  # titles by URL
    consulted: dict[str, str] = field(default_factory=dict)
    searches: int = 0  # that the provider bills
    problem: str | None = None
    usage: Usage = field(default_factory=Usage)

    @property
    def sources(self) -> dict[str, str]:
        """Those that the answer cites come first."""
        return self.cited | {url: title for url, title in self.consulted.items() if url not in self.cited}


class SearchService(Struct):
    api: str
    tool: Json
    observe: Callable[[Any, Findings], None]  # takes each of the SDK's events
    fee: float  # US dollars for one search, beside the tokens


def _note(sources: dict[str, str], source: Json | None) -> None:
    if source and isinstance(url := source.get("url"), str):
        sources[url] = sources.get(url) or " ".join(str(source.get("title") or "").split())


def _observe_messages(event: Json, findings: Findings) -> None:
    _note(findings.cited, (event.get("delta") or {}).get("citation"))
    block = event.get("content_block") or {}
    if block.get("type") == "web_search_tool_result":
        if isinstance(results := block.get("content"), list):
            findings.searches += 1
            for result in results:
                _note(findings.consulted, result)
        elif results and results.get("error_code") != "max_uses_exceeded":
            findings.problem = results.get("error_code")
    if counts := (event.get("usage") or {}).get("server_tool_use"):
        findings.searches = int(counts.get("web_search_requests") or 0)


def _observe_responses(event: Json, findings: Findings) -> None:
    if event.get("type") != "response.output_item.done":
        return
    item = event["item"]
    if item.get("type") == "web_search_call":
        action = item.get("action") or {}
        findings.searches += action.get("type", "search") == "search"  # opening a page is free
        for source in (action, *(action.get("sources") or ())):
            _note(findings.consulted, source)
    for part in item.get("content") or ():
        for annotation in part.get("annotations") or ():
            _note(findings.cited, annotation)


def _observe_completions(chunk: Json, findings: Findings) -> None:
    for choice in chunk.get("choices") or ():
        for annotation in (choice.get("delta") or choice.get("message") or {}).get("annotations") or ():
            _note(findings.cited, annotation.get("url_citation"))


def _observe_gemini(chunk: Json, findings: Findings) -> None:
    for candidate in chunk.get("candidates") or ():
        grounding = candidate.get("groundingMetadata") or {}
        findings.searches = max(findings.searches, len(grounding.get("webSearchQueries") or ()))
        for page in filter(None, (source.get("web") for source in grounding.get("groundingChunks") or ())):
            _note(findings.cited, {"url": page.get("uri"), "title": page.get("title")})


# Later versions of Anthropic's tool filter the results with code, which not every model can.
_ANTHROPIC_TOOL = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}
_GEMINI = SearchService("google-generative-ai", {"googleSearch": {}}, _observe_gemini, 0.014)
_SERVICES = {
    "anthropic": SearchService("anthropic-messages", _ANTHROPIC_TOOL, _observe_messages, 0.01),
    "openai": SearchService("openai-responses", {"type": "web_search"}, _observe_responses, 0.01),
    "xai": SearchService("openai-responses", {"type": "web_search"}, _observe_responses, 0.005),
    "google": _GEMINI,
    "google-vertex": _GEMINI,
    # The cost that it reports includes the search.
    "openrouter": SearchService(
        "openai-completions", {"type": "openrouter:web_search"}, _observe_completions, 0
    ),
}


def service_for(model: Model) -> SearchService | None:
    service = _SERVICES.get(model.provider)
    return service if service and service.api == model.api and model.adapter is None else None

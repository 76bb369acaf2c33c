"""Remedies for a field, or a value of one, that a server does not know."""

import re
from collections.abc import Iterator
from typing import Any

from pi_core.ai.messages import Json
from pi_core.turn_hooks.adaptation.memory import Adaptation
from pi_core.turn_hooks.adaptation.refusal import Change, RefusedRequest

# Fields that a flag already governs, some of them deep in the conversation.
_FLAGS = {
    "stream_options": ("supportsUsageInStreaming", False),
    "include_usage": ("supportsUsageInStreaming", False),
    "reasoning_content": ("supportsReasoningReplay", False),
    "reasoning_details": ("supportsReasoningReplay", False),
    "eager_input_streaming": ("supportsEagerToolInputStreaming", False),
    "block_binding": ("supportsThinkingBinding", False),
    "cache_control": ("supportsCacheControl", False),
}
# Without these a request would mean something else. `provider` may keep data from hosts that store it.
_ESSENTIAL = {
    *("model", "messages", "input", "system", "systemInstruction", "generationConfig", "anthropic_version"),
    *("tools", "type", "name", "description", "function", "parameters", "input_schema"),
    *("functionDeclarations", "provider", "budget_tokens"),
}
_EFFORTS = {"minimal": "low", "low": "low", "medium": "medium", "high": "high"}
_BUDGETS = {"minimal": "1024", "low": "2048", "medium": "8192", "high": "16384"}


def omit_named_field(refused: RefusedRequest) -> Iterator[Change]:
    """Of the fields that the error names, the first goes first, since some servers go on to echo others."""
    found: list[tuple[int, int, Adaptation]] = []
    for name, (flag, value) in _FLAGS.items():
        if (place := _mention(name, refused.text)) is not None:
            found.append((place, -2, Adaptation(flag, value, f"leaves out {name}")))
    for path in _optional_paths(refused.sent.fields, refused.model.api):
        if (place := _mention(".".join(path), refused.text)) is not None:
            found.append((place, -len(path), _omission(refused, ".".join(path))))
    yield from (adaptation for _, _, adaptation in sorted(found, key=lambda item: item[:2]))


def _omission(refused: RefusedRequest, path: str) -> Adaptation:
    paths = [*refused.model.compat.omitted_fields, path]
    return Adaptation("omittedFields", paths, f"leaves out {', '.join(paths)}")


def _optional_paths(fields: Json, api: str) -> Iterator[tuple[str, ...]]:
    essential = _ESSENTIAL | ({"max_tokens"} if api == "anthropic-messages" else set())
    for name, value in fields.items():
        if name not in essential and name not in _FLAGS:
            yield (name,)
        inner: Any = value[0] if name == "tools" and value else value
        if isinstance(inner, dict) and name not in (*_FLAGS, "provider"):
            yield from ((name, key) for key in inner if key not in essential and key not in _FLAGS)


def _mention(path: str, text: str) -> int | None:
    """Where the text names a field. A plain word, such as "store", must be marked out as a name."""
    *parents, name = [re.escape(part).replace("_", "_?") for part in _snake(path).split(".")]
    patterns = [rf"\b({parents[0]})[\w.\[\]'\", ]{{0,16}}?\b{name}\b"] if parents else []
    marks = r"['\"`]|body(?:\.| -> )|#/|key \[|(?:param|parameters?|supplied|field|argument|loc): \[?"
    patterns += [rf"\b({name})\b"] if "_" in name else [rf"(?m)^({name})[:.]", rf"(?:{marks})({name})\b"]
    return min((match.start(1) for pattern in patterns if (match := re.search(pattern, text))), default=None)


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def switch_limit_field(refused: RefusedRequest) -> Iterator[Change]:
    if "max_tokens" in refused.sent.fields and "max_completion_tokens" in refused.text:
        yield Adaptation("maxTokensField", "max_completion_tokens", "sends max_completion_tokens")
    elif "max_completion_tokens" in refused.sent.fields and "max_completion_tokens" in refused.text:
        yield Adaptation("maxTokensField", "max_tokens", "sends max_tokens")


def hide_refused_level(refused: RefusedRequest) -> Iterator[Change]:
    levels, sent = refused.model.thinking_levels, refused.sent.thinking
    others = {level: word for level, word in levels.items() if word != sent}
    listed = {
        level: word for level, word in others.items() if word and re.search(rf"\b{word}\b", refused.text)
    }
    is_list = re.search(r"one of|supported (values|types)|should be|expected|valid levels", refused.text)
    kept = listed if is_list else others
    if sent and kept.keys() - {"off"}:
        yield Adaptation("thinkingLevelMap", kept, f"offers only the thinking levels {', '.join(kept)}")


def always_think(refused: RefusedRequest) -> Iterator[Change]:
    if levels := {level: word for level, word in refused.model.thinking_levels.items() if level != "off"}:
        yield Adaptation("thinkingLevelMap", levels, "never turns its thinking off")


def never_ask_to_think(refused: RefusedRequest) -> Iterator[Change]:
    yield Adaptation("thinkingLevelMap", {}, "does not ask it to think")


def switch_thinking_form(refused: RefusedRequest) -> Iterator[Change]:
    """Claude takes either a budget or an effort, by its generation."""
    thinking = refused.sent.fields.get("thinking")
    form = thinking.get("type") if isinstance(thinking, dict) else None
    if refused.model.api == "anthropic-messages" and form in ("enabled", "adaptive"):
        words, kind = (_EFFORTS, "an effort") if form == "enabled" else (_BUDGETS, "a budget")
        yield Adaptation("thinkingLevelMap", {"off": "disabled", **words}, f"asks for thinking with {kind}")

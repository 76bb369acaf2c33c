"""Tool calls that a model printed as text, in the markup of the common chat templates."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from pi_core.ai.arguments import parse_complete
from pi_core.ai.loose_json import loose_value, loose_values
from pi_core.ai.messages import Json, ToolSpec
from pi_core.ai.offered_tools import OfferedTools

_BAR = "[|\uff5c]"  # DeepSeek's is full-width
_PREFIX = rf"(?:\w+:|{_BAR}DSML{_BAR})?"
# Tags that only enclose calls, and a template's tokens between them.
_WRAPPER = (
    rf"</?{_PREFIX}(?:tool_?calls?|function_calls?|tool_use|tools)>|\[/?TOOL_(?:CALLS|REQUEST)\]"
    rf"|\[END_TOOL_REQUEST\]|<{_BAR}(?:tool.calls?(?:.section)?(?:.begin|.end)?|python_tag|eom_id|call){_BAR}>"
    r"|<\|start\|>assistant"
)
_BETWEEN = rf"(?:\s|{_WRAPPER})*+"
_NAME = r"(?P<name>[\w.:-]++)"
_JSON_CALL = r"""\[?\s*+\{\s*+["'](?:name|tool|function|type|id|tool_calls|arguments)["']\s*+:"""
_CALL_START = rf"{_WRAPPER}|<function=|<{_PREFIX}invoke |<\|channel\|>commentary to=|{_JSON_CALL}"
MARKUP_HEAD = rf'<function=|invoke name="|commentary to=|tool.sep{_BAR}>|(?:{_WRAPPER})\s*'  # a name follows
_MOST_STARTS = 8


class _Markup(Struct):
    """`call` has the groups `name` and `body`. The body is JSON, or a run of matches of `argument`."""

    call: str
    argument: str | None = None


_MARKUPS = (
    # Qwen3-Coder, Seed and, with a JSON body, Llama
    _Markup(
        rf"<function={_NAME}>(?P<body>.*?)</function>(?={_BETWEEN}(?:<function=|\Z))",
        r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>(?=\s*+(?:<parameter=|\Z))",
    ),
    # MiniMax, DeepSeek's DSML and Claude
    _Markup(
        rf'<{_PREFIX}invoke name="{_NAME}">(?P<body>.*?)</{_PREFIX}invoke>'
        rf"(?={_BETWEEN}(?:<{_PREFIX}invoke |\Z))",
        rf'<{_PREFIX}parameter name="([^"]+)"[^>]*>(.*?)</{_PREFIX}parameter>'
        rf"(?=\s*+(?:<{_PREFIX}parameter |\Z))",
    ),
    # GLM
    _Markup(
        rf"{_NAME}\s*+(?P<body>(?:<arg_key>.*?</arg_value>\s*+)?)</tool_call>",
        r"<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>(?=\s*+(?:<arg_key>|\Z))",
    ),
    # Kimi and DeepSeek V3
    _Markup(
        rf"(?:function<{_BAR}tool.sep{_BAR}>)?{_NAME}\s*+(?:<{_BAR}tool.(?:call.argument.begin|sep){_BAR}>)?"
        rf"(?P<body>.*?)<{_BAR}tool.call.end{_BAR}>"
    ),
    # Mistral
    _Markup(rf"(?<=\[TOOL_CALLS\]){_NAME}(?:\[ARGS\])?(?P<body>\{{.*?)(?=\[TOOL_CALLS\]|\Z)"),
    # gpt-oss
    _Markup(rf"<\|channel\|>commentary to={_NAME}.{{0,40}}?<\|message\|>(?P<body>\{{.*?)(?:<\|call\|>|\Z)"),
)


class PrintedCall(Struct):
    name: str  # the tool's real one
    arguments: Json


def read_calls(text: str, tools: OfferedTools) -> list[PrintedCall]:
    """The calls that make up all of `text`. Empty if it holds anything else, or names an unknown tool."""
    text = text.strip()
    if not text.startswith(("<", "{", "[")) or not re.match(_CALL_START, text):
        return []
    between, calls, position = re.compile(_BETWEEN), [], 0
    try:
        while (gap := between.match(text, position)) and gap.end() < len(text):
            found, position = _read_next(text, gap.end(), tools)
            calls += found
    except ValueError:
        return []
    return calls


def final_calls(text: str, tools: OfferedTools) -> list[PrintedCall]:
    """The calls that prose leads up to, which may be meant or may be an example."""
    text = text.strip()
    if fenced := re.fullmatch(r"(?s)```\w*\n(.*)```", text):
        return read_calls(fenced[1], tools)
    starts = [match.start() for match in re.finditer(_CALL_START, text)]
    return next(filter(None, (read_calls(text[start:], tools) for start in starts[:_MOST_STARTS])), [])


def shows_call(text: str, tools: OfferedTools) -> bool:
    """Whether the beginning of a call of one of the tools is anywhere in `text`, whole or not."""
    in_json = r'\{\s*"(?:name|tool)"\s*:\s*"(?=[^"]+"\s*,\s*"(?:arguments|parameters|args)")'
    return any(
        tools.find(match["name"]) for match in re.finditer(f"(?:{in_json}|{MARKUP_HEAD}){_NAME}", text)
    )


def _read_next(text: str, start: int, tools: OfferedTools) -> tuple[list[PrintedCall], int]:
    """The calls at `start`, and where they end. Raises `ValueError`."""
    if text.startswith(("{", "[", "```"), start):
        # A wrapper tag may also stand inside a string, so the first that leaves whole JSON ends the calls.
        ends = [match.start() for match in re.compile(_WRAPPER).finditer(text, start)]
        for end in (*ends[:_MOST_STARTS], len(text)):
            with contextlib.suppress(ValueError):
                return _json_calls(loose_values(text[start:end]), tools.find), end
    for markup in _MARKUPS:
        if (match := re.compile(markup.call, re.DOTALL).match(text, start)) and (
            spec := tools.find(match["name"])
        ):
            return [PrintedCall(spec.name, _arguments(match["body"].strip(), markup, spec))], match.end()
    raise ValueError("this is no call")


def _json_calls(value: Any, find: Callable[[str], ToolSpec | None]) -> list[PrintedCall]:
    match value:
        case [_, *_]:
            return [call for item in value for call in _json_calls(item, find)]
        case {"tool_calls": list() as inner} | {"function": dict() as inner}:
            return _json_calls(inner, find)
        case {"name": str(name)} | {"tool": str(name)} | {"function": str(name)} if spec := find(name):
            rest = {key: value[key] for key in value.keys() - {"name", "tool", "function", "type", "id"}}
            # A tool's definition looks much the same, but has a description or a schema.
            if len(rest) == 1 and rest.keys() <= {"arguments", "parameters", "args", "input"}:
                (given,) = rest.values()
                arguments = parse_complete(given) if isinstance(given, str) else given
                if isinstance(arguments, dict) and not {"type", "properties"} <= arguments.keys():
                    return [PrintedCall(spec.name, arguments)]
    raise ValueError("this is no call")


def _arguments(body: str, markup: _Markup, spec: ToolSpec) -> Json:
    if not (markup.argument and body.startswith("<")):
        return parse_complete(body)
    pattern, arguments, position = re.compile(rf"\s*{markup.argument}", re.DOTALL), {}, 0
    properties = spec.parameters.get("properties")
    while position < len(body):
        if not (match := pattern.match(body, position)):
            raise ValueError("an argument is broken")
        schema = properties.get(match[1]) if isinstance(properties, dict) else None
        arguments[match[1]], position = _typed(match[2], schema), match.end()
    return arguments


def _typed(text: str, schema: Any) -> Any:
    """Markup has no types, so only the schema can tell the number 1 from the text "1"."""
    options = [schema, *(schema.get("anyOf") or ())] if isinstance(schema, dict) else []
    kinds = str([option.get("type") for option in options if isinstance(option, dict)])
    if options and "string" not in kinds:
        with contextlib.suppress(ValueError):
            return loose_value(text)
    return text

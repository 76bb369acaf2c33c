"""Tells a call that a model repeats from one that it makes, whatever the layout of either."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pi_core.ai.messages import AssistantMessage, Message, SystemMessage, prompt_of, text_of
from pi_core.ai.offered_tools import OfferedTools
from pi_core.ai.printed_calls import MARKUP_HEAD, PrintedCall
from pi_core.ai.unicode import scrub

# Where a text names the tool of a call: in a template's markup, or as a member in JSON or YAML.
_HEAD = rf"""(?:{MARKUP_HEAD}|\b(?:name|tool|function)["']?\s?:\s?["']?)(?P<name>[\w.:-]++)"""
_BEFORE_VALUE = r"""["'>:\[,|-]\s?"""
_AFTER_VALUE = r""" ?(?:["'<,}\]\n]|\Z)"""
_NO_VALUES = r"""\{\s?\}|[\w>]\s?</"""
_MARKUP_LENGTH = 200  # the most that stands around one value


def is_quoted(calls: Sequence[PrintedCall], messages: Sequence[Message], tools: OfferedTools) -> bool:
    """Whether the conversation shows any of these calls. It reads every message, so ask only about a call."""
    for text in _shown_texts(messages):
        if re.search(_HEAD, text.replace("\\", "")):
            plain = _normalized(text)
            if any(_holds(plain, call, tools) for call in calls):
                return True
    return False


def _shown_texts(messages: Sequence[Message]) -> Iterator[str]:
    """Not the model's own prose, since it is asked to send a call from there again."""
    for message in messages:
        if isinstance(message, SystemMessage):
            yield prompt_of(message)
        elif isinstance(message, AssistantMessage):
            yield from _strings_in([call.arguments for call in message.calls])  # such as a file that it wrote
        else:
            yield text_of(message.content)


def _holds(text: str, call: PrintedCall, tools: OfferedTools) -> bool:
    """Whether the tool is named as in a call, with each of the call's texts as a whole value beside it."""
    values = [value for each in _strings_in(call.arguments) if (value := _normalized(each).strip())]
    if not all(value in text for value in values):
        return False
    patterns = [_BEFORE_VALUE + re.escape(value) + _AFTER_VALUE for value in values] or [_NO_VALUES]
    reach = sum(map(len, values)) + _MARKUP_LENGTH * len(patterns)
    for head in re.finditer(_HEAD, text):
        if (spec := tools.find(head["name"])) and spec.name == call.name:
            nearby = text[max(head.start() - reach, 0) : head.end() + reach]
            if all(re.search(pattern, nearby) for pattern in patterns):
                return True
    return False


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _normalized(text: str) -> str:
    """Without indentation and JSON's escapes, however many times the text was encoded."""

    def unescaped(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if match[1] else {"n": "\n", "r": "\n", "t": " "}.get(match[2], "")

    text = scrub(re.sub(r"\\++(?:u([0-9a-fA-F]{4})|([nrt]))?", unescaped, text))
    return re.sub(r"\s+", lambda blank: "\n" if "\n" in blank[0] else " ", text)

"""Keeps a request's own effort as it first was, since it is part of what the provider caches."""

from msgspec import structs

from pi_core.ai.history import Prompt
from pi_core.ai.messages import AssistantMessage
from pi_core.ai.model import Model, Request
from pi_core.ai.patches import takes_effort_changes


def marked_effort(request: Request) -> str | None:
    """The request's effort, if a change of it can be said within the conversation. Off cannot."""
    level, word = request.thinking
    return word if level != "off" and word.isalpha() and takes_effort_changes(request.model) else None


def last_switch(request: Request) -> int:
    """The index after Claude's last reply from before the marks were switched on or off.

    Its thinking is bound to them, as to any message.
    """
    model, is_marked = request.model, marked_effort(request) is not None
    if model.api != "anthropic-messages" or not takes_effort_changes(model):
        return 0
    switches = (
        index + 1
        for index, message in enumerate(request.context.messages)
        if isinstance(message, AssistantMessage)
        and message.model == model.id
        and (message.provider_thinking_level is not None) != is_marked
    )
    return max(switches, default=0)


class EffortMarks:
    """Takes the turns in order, and marks those whose effort is not that of the first."""

    def __init__(self, model: Model) -> None:
        self._levels = {word: level for level, word in model.thinking_levels.items() if level != "off"}
        self._first: str | None = None
        self._last: str | None = None

    def marked(self, prompt: Prompt, effort: str | None) -> Prompt:
        is_usual = self._first is None or effort == self._first == self._last
        return prompt if is_usual or effort not in self._levels else structs.replace(prompt, effort=effort)

    def add(self, effort: str | None) -> None:
        if effort in self._levels:
            self._first, self._last = self._first or effort, effort

    def at_first_effort(self, request: Request) -> Request:
        if self._first is None:
            return request
        options = structs.replace(request.options, thinking=self._levels[self._first])
        return structs.replace(request, options=options)

"""Models slip into the argument names that they were trained on. A schema shows only ours."""

from collections.abc import Mapping

from pi_core.ai.messages import Json

Aliases = Mapping[str, str]  # the other agent's name, and ours
# They are meant for the user, so they change nothing.
_COMMENTS = ("description", "explanation", "instruction", "justification")


def aliases_of(**names: tuple[str, ...]) -> Aliases:
    return {alias: name for name, aliases in names.items() for alias in aliases}


def renamed(arguments: Json, aliases: Aliases) -> Json:
    """In order, without comments. An alias that contradicts an argument stays, so the call is refused."""
    result: Json = {}
    for given, value in arguments.items():
        if value is not None and given not in _COMMENTS:
            name = aliases.get(given, given)
            settled = result.get(name, arguments.get(name))
            result[name if settled in (None, value) else given] = value
    return result

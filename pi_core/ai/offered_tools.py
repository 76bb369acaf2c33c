"""The tools of one request, and which of them a model means by a slightly wrong name."""

import re
from collections.abc import Iterable
from typing import Any

from pi_core.ai.messages import Json, ToolSpec
from pi_core.ai.tool_names import portable_name

# What chat templates put around a name: `functions.read:0`, `read<|channel|>commentary`, `read()`.
_DECORATION = r"(?s)^\W*(?:(?:functions?|tools?|default_api)[.:/=])?|(?:<\|.*|:\d+)$"


class OfferedTools:
    def __init__(self, specs: Iterable[ToolSpec] = ()) -> None:
        self._specs = {spec.name: spec for spec in specs}
        self._real_names = {portable_name(name): name for name in self._specs}

    def exact_name(self, name: str) -> str:
        """The real name of a tool that was renamed for the API."""
        return self._real_names.get(name, name)

    def find(self, name: str) -> ToolSpec | None:
        """The one tool that `name` can mean. Names that are merely similar are never guessed at."""
        if spec := self._specs.get(self.exact_name(name)):
            return spec
        wanted = _folded(re.sub(_DECORATION, "", name))
        for spelling in filter(None, (wanted, re.sub(r"(file|tool)$", "", wanted))):
            meant = [real for sent, real in self._real_names.items() if _folded(sent) == spelling]
            if spelling == wanted and not meant:  # a server's tool, without the server's prefix
                meant = [real for real in self._specs if _folded(real.rpartition("__")[2]) == spelling]
            if meant:
                return self._specs[meant[0]] if len(meant) == 1 else None
        return None


def fit_arguments(arguments: Json, schema: Json) -> Json:
    """Take off a wrapper such as `{"arguments": …}`, and respell names such as `old_text` for `oldText`."""
    if len(arguments) == 1 and not schema.get("additionalProperties"):
        ((name, inner),) = arguments.items()
        known = schema.get("properties")
        is_wrapper = name in ("arguments", "parameters", "args", "input") and isinstance(inner, dict)
        if is_wrapper and isinstance(known, dict) and known and name not in known:
            arguments = inner
    return dict(_respelled(arguments, schema))


def _respelled(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [_respelled(item, schema.get("items")) for item in value]
    known = schema.get("properties")
    if not (isinstance(value, dict) and isinstance(known, dict)) or schema.get("additionalProperties"):
        return value
    fitted: Json = {}
    for name, item in value.items():
        meant = [] if name in known else [other for other in known if _folded(other) == _folded(name)]
        if len(meant) == 1 and meant[0] not in value and meant[0] not in fitted:
            name = meant[0]
        fitted[name] = _respelled(item, known.get(name))
    return fitted


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()

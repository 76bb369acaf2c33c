"""What servers have taught pi about their models, kept in the data folder until it expires."""

import contextlib
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import field, structs

from pi_core.ai.compat import Compat
from pi_core.ai.messages import Json, Record, read_as
from pi_core.ai.model import Model
from pi_core.ai.tool_names import checksum
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import data_dir
from pi_core.errors import ConfigError

HOUR, DAY, WEEK = 3600, 86_400, 604_800
# The settings that are fields of the model. Any other is a `compat` flag.
_MODEL_FIELDS = {
    "contextWindow": "context_window",
    "maxTokens": "max_tokens",
    "images": "takes_images",
    "thinkingLevelMap": "thinking_levels",
}
_FLAG_FIELDS = dict(zip(Compat.__struct_encode_fields__, Compat.__struct_fields__, strict=True))


class Adaptation(Record):
    """One setting of a model, changed because its server refused a request."""

    setting: str
    value: Any
    effect: str  # completes "so pi …"
    lifetime: int = WEEK  # in seconds
    cause: str = ""  # completes "its server …"
    learnt_at: float = 0
    # It holds only while the model has one of these values, so a change by the user or the server ends it.
    replaces: list[Any] = field(default_factory=list)

    @property
    def is_expired(self) -> bool:
        return not 0 <= time.time() - self.learnt_at < self.lifetime


# By file and model: those that have yet to prove themselves, and those that the disk refused.
_unsaved: dict[tuple[Path, str], dict[str, Adaptation]] = {}


def memory_path() -> Path:
    return data_dir() / "adaptations.json"


def setting_of(model: Model, setting: str) -> Any:
    """Its value as JSON data, or `None` if there is no such setting."""
    if setting in _MODEL_FIELDS:
        return msgspec.to_builtins(getattr(model, _MODEL_FIELDS[setting]))
    value = getattr(model.compat, _FLAG_FIELDS.get(setting, ""), None)
    return list(value) if isinstance(value, tuple) else value


def apply_adaptations(model: Model) -> Model:
    """The model with what pi has learnt about it. The same object, if that changes nothing."""
    for known in _known(model).values():
        current = setting_of(model, known.setting)
        if not known.is_expired and current != known.value and current in known.replaces:
            with contextlib.suppress(msgspec.ValidationError, KeyError):  # the file may be edited by hand
                model = _with_setting(model, known.setting, known.value)
    return model


def adaptations_of(model: Model) -> list[Adaptation]:
    """Those that an adapted model holds, including any that have expired since."""
    return [known for known in _known(model).values() if setting_of(model, known.setting) == known.value]


def try_out(model: Model, adaptation: Adaptation) -> None:
    """Have `apply_adaptations` use it in this process, until it is confirmed or withdrawn."""
    current, earlier = setting_of(model, adaptation.setting), _known(model).get(adaptation.setting)
    adaptation.replaces = [*(earlier.replaces if earlier and earlier.value == current else ()), current]
    adaptation.learnt_at = int(time.time())
    _unsaved_for(model)[adaptation.setting] = adaptation


def withdraw(model: Model, adaptation: Adaptation) -> None:
    if is_unsaved(model, adaptation):
        del _unsaved_for(model)[adaptation.setting]


def is_unsaved(model: Model, adaptation: Adaptation) -> bool:
    return _unsaved_for(model).get(adaptation.setting) is adaptation


def confirm(model: Model, adaptation: Adaptation) -> bool:
    """Save it. If the disk refuses, it lasts as long as this process, and the result is false."""

    def save(data: Json) -> None:
        kept = {key: _parse(entries) for key, entries in data.items()}
        kept.setdefault(_key(model), {})[adaptation.setting] = adaptation
        data.clear()
        for key, adaptations in kept.items():
            if current := [known for known in adaptations.values() if not known.is_expired]:
                data[key] = msgspec.to_builtins(current)

    path = memory_path()
    try:
        if _read() is None:
            path.unlink()
        update_json(path, save)
    except (ConfigError, OSError):
        _unsaved_for(model)[adaptation.setting] = adaptation
        return False
    withdraw(model, adaptation)
    return True


def _key(model: Model) -> str:
    """Another server or plan behind the same name is another model. The URL may hold a password."""
    server = checksum(f"{model.api} {model.endpoint.base_url}")
    return f"{model.name} {server}{' plan' if model.endpoint.auth.uses_plan() else ''}"


def _unsaved_for(model: Model) -> dict[str, Adaptation]:
    return _unsaved.setdefault((memory_path(), _key(model)), {})


def _known(model: Model) -> dict[str, Adaptation]:
    return _parse((_read() or {}).get(_key(model))) | _unsaved_for(model)


def _read() -> Json | None:
    """`None` for a broken file, which costs only the requests that teach pi the same again."""
    path = memory_path()
    try:
        return read_json(path) if path.exists() else {}
    except (ConfigError, OSError):
        return None


def _parse(entries: Any) -> dict[str, Adaptation]:
    parsed = [read_as(entry, Adaptation) for entry in entries] if isinstance(entries, list) else []
    return {known.setting: known for known in parsed if known}


def _with_setting(model: Model, setting: str, value: Any) -> Model:
    if setting not in _MODEL_FIELDS:
        name = _FLAG_FIELDS[setting]
        flag = getattr(msgspec.convert({setting: value}, Compat), name)
        return structs.replace(model, compat=structs.replace(model.compat, **{name: flag}))
    name = _MODEL_FIELDS[setting]
    kind = next(info.type for info in structs.fields(Model) if info.name == name)
    if kind is int and not (isinstance(value, int) and value > 0):
        return model
    return structs.replace(model, **{name: msgspec.convert(value, kind)})

"""The settings one by one, for showing and changing them."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, inspect, structs

from pi_core.ai.messages import Json
from pi_core.config.choices import choices_of, members_of
from pi_core.config.files import update_json, validate
from pi_core.config.paths import config_dir
from pi_core.config.settings import Settings


class Setting(Struct):
    key: str  # such as "retry.maxRetries"
    value: Any
    source: str  # "default", or the name of the last source that has it
    users_value: Any
    choices: list[Any]  # empty if it is not one of a few
    is_text: bool


def list_settings(settings: Settings, sources: Mapping[str, Json]) -> Iterator[Setting]:
    """`sources` are the user's data and then what lies over it, each under its name."""
    for key, value, kind in _leaves(settings):
        given = {name: found for name, data in sources.items() if (found := _at(data, key)) is not None}
        yield Setting(
            key,
            msgspec.to_builtins(value),
            next(reversed(given), "default"),
            _at(next(iter(sources.values())), key),
            choices_of(kind),
            all(isinstance(each, inspect.StrType) for each in members_of(kind)),
        )


def change_setting(key: str, value: object) -> None:
    """In the user's file. `None` takes it out. Raises `ConfigError`, and then leaves the file as it was."""
    path = config_dir() / "settings.json"
    *groups, name = key.split(".")
    alone: Json = {} if value is None else {name: value}
    for group in reversed(groups):
        alone = {group: alone}
    validate(alone, Settings, path)

    def change(data: Json) -> None:
        for group in groups:
            data[group] = data.get(group) or {}
            data = data[group]
        if value is None:
            data.pop(name, None)
        else:
            data[name] = value

    update_json(path, change)


def _leaves(settings: Struct) -> Iterator[tuple[str, object, inspect.Type]]:
    for field in structs.fields(settings):
        if isinstance(value := getattr(settings, field.name), Struct):
            yield from ((f"{field.encode_name}.{key}", leaf, kind) for key, leaf, kind in _leaves(value))
        else:
            yield field.encode_name, value, inspect.type_info(field.type)


def _at(data: Any, key: str) -> Any:
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data

"""Points out the keys of a settings file that pi does not obey."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct, structs

from pi_core.ai.messages import Json
from pi_core.config.files import read_json, update_json
from pi_core.config.paths import data_dir
from pi_core.config.settings import USER_ONLY, PackageEntry, Settings, SettingsFile
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

# What upstream writes for itself.
_BOOKKEEPING = (
    "$schema",
    "lastChangelogVersion",
    "extensionChangelogVersions",
    "radiusIntroShown",
    "trackingId",
    "deviceId",
)
_LIKENESS = 0.82


def remarks_on(file: SettingsFile, is_users: bool) -> list[str]:
    """A mistyped key is named at each start. One that only has no effect here is named once."""
    unknown = [key for key in _unknown_keys(file.data, file.settings) if key not in _BOOKKEEPING]
    remarks, idle = [], []
    for key in unknown:
        if meant := _meant_by(key):
            remarks.append(f'{file.path}: "{key}" is no setting, so it is ignored. Did you mean "{meant}"?')
        else:
            idle.append(key)
    if not is_users:
        misplaced = (key for key in USER_ONLY if key in file.data)
        remarks += [f'{file.path}: "{key}" counts only in your own settings.' for key in misplaced]
    if new := _not_yet_named(str(file.path), idle):
        remarks.append(f"These settings in {file.path} have no effect in this pi: {', '.join(new)}.")
    return remarks


def _values(settings: Struct) -> dict[str, object]:
    return dict(zip(settings.__struct_encode_fields__, structs.astuple(settings), strict=True))


def _unknown_keys(data: Json, settings: Struct) -> Iterator[str]:
    known = _values(settings)
    for key, value in data.items():
        if key not in known:
            yield key
        elif isinstance(group := known[key], Struct) and isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _unknown_keys(value, group))
        elif isinstance(group, list) and isinstance(value, list):
            entries = (pair for pair in zip(value, group, strict=True) if isinstance(pair[1], Struct))
            yield from (f"{key}.{inner}" for pair in entries for inner in _unknown_keys(*pair))


def _all_keys(settings: Struct) -> Iterator[str]:
    for key, value in _values(settings).items():
        yield key
        if isinstance(value, Struct):
            yield from (f"{key}.{inner}" for inner in _all_keys(value))


def _meant_by(key: str) -> str | None:
    """A setting that is spelled much like `key`, or that has its name in another place."""
    with importing("difflib"):
        from difflib import get_close_matches

    keys = [*_all_keys(Settings()), *(f"packages.{key}" for key in _all_keys(PackageEntry("")))]
    group, _, name = key.rpartition(".")
    plain = name.lower().replace("_", "").replace("-", "")
    last_parts = {each: each.rpartition(".")[2].lower() for each in keys}
    siblings = {last_parts[each]: each for each in keys if each.rpartition(".")[0] == group}
    if close := get_close_matches(plain, siblings, 1, _LIKENESS):
        return siblings[close[0]]
    return next((each for each in keys if each == key or last_parts[each] == plain), None)


def _not_yet_named(file: str, keys: list[str]) -> list[str]:
    record = data_dir() / "named-settings.json"
    new = keys
    with suppress(ConfigError):  # they are then named again
        if keys and (new := [key for key in keys if key not in read_json(record).get(file, ())]):
            update_json(record, lambda data: data.update({file: keys}))
    return new

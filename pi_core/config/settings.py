"""`settings.json`: the user's, with a trusted project's laid over it."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from pi_core.ai.backoff import Backoff
from pi_core.ai.messages import Json, Record
from pi_core.ai.options import ThinkingLevel
from pi_core.config.files import read_json, update_json, validate
from pi_core.config.modes import Mode
from pi_core.config.paths import config_dir

Count = Annotated[int, Meta(ge=0)]


class RetrySettings(Record):
    enabled: bool = True
    max_retries: Count = 3
    base_delay_ms: Count = 2000
    max_agent_delay_ms: Count = 60_000

    def backoff(self) -> Backoff:
        retries = self.max_retries if self.enabled else 0
        return Backoff(retries, self.base_delay_ms / 1000, self.max_agent_delay_ms / 1000)


class CompactionSettings(Record):
    enabled: bool = True
    reserve_tokens: Count = 16_384
    keep_recent_tokens: Count = 20_000


class PermissionSettings(Record, forbid_unknown_fields=True):  # a mistyped `deny` must not pass unnoticed
    mode: Mode = "auto"
    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    network: bool | None = None  # by default, host by host
    pass_env: list[str] = field(default_factory=list)


class RuleSettings(Record):
    repeat_mode: Literal["once", "after-gap"] = "once"
    repeat_gap: Annotated[int, Meta(ge=1)] = 10
    context_mode: Literal["discard", "keep"] = "discard"


class Settings(Record):
    default_provider: str | None = None
    default_model: str | None = None
    default_thinking_level: ThinkingLevel = "medium"
    theme: str | None = None
    interrupt_mode: Literal["immediate", "wait"] = "immediate"
    edit_guard: bool = True
    retry: RetrySettings = field(default_factory=RetrySettings)
    compaction: CompactionSettings = field(default_factory=CompactionSettings)
    permissions: PermissionSettings = field(default_factory=PermissionSettings)
    rules: RuleSettings = field(default_factory=RuleSettings)


def _overlay(base: Json, top: Json) -> Json:
    """Objects merge and lists add up, so a project cannot drop the user's deny rules."""
    merged = base | top
    for key in base.keys() & top.keys():
        if isinstance(base[key], dict) and isinstance(top[key], dict):
            merged[key] = _overlay(base[key], top[key])
        elif isinstance(base[key], list) and isinstance(top[key], list):
            merged[key] = base[key] + top[key]
    return merged


def load_settings(folders: list[Path]) -> Settings:
    """The settings in `folders`; later ones win."""
    merged: Json = {}
    for path in (folder / "settings.json" for folder in folders):
        data = read_json(path)
        validate(data, Settings, path)
        merged = _overlay(merged, data)
    return msgspec.convert(merged, Settings, strict=False)


def save_settings(**values: object) -> None:
    """Set top-level keys, by their JSON names, in the user's file."""
    update_json(config_dir() / "settings.json", lambda data: data.update(values))

"""`settings.json`: the user's, with a trusted project's laid over it."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from pi_core.ai.backoff import Backoff
from pi_core.ai.messages import Json, Record
from pi_core.ai.options import Options, ThinkingLevel
from pi_core.config.files import read_json, update_json, validate
from pi_core.config.modes import Mode
from pi_core.config.paths import config_dir

Count = Annotated[int, Meta(ge=0)]


QueueMode = Literal["all", "one-at-a-time"]
USER_ONLY = ("httpProxy", "defaultProjectTrust")
_REPLACED_LISTS = ("defaultTools", "enabledModels")

TreeFilter = Literal["default", "no-tools", "user-only", "labeled-only", "all"]


class ProviderRetrySettings(Record):
    """For a request that fails before its reply has begun."""

    timeout_ms: Count | None = None
    max_retries: Count = 0
    max_retry_delay_ms: Count = 60_000  # 0 is no limit


class RetrySettings(Record):
    enabled: bool = True
    max_retries: Count = 3
    base_delay_ms: Count = 2000
    max_agent_delay_ms: Count = 60_000
    provider: ProviderRetrySettings = field(default_factory=ProviderRetrySettings)

    def backoff(self) -> Backoff:
        retries = self.max_retries if self.enabled else 0
        return Backoff(retries, self.base_delay_ms / 1000, self.max_agent_delay_ms / 1000)


class CompactionSettings(Record):
    enabled: bool = True
    reserve_tokens: Count = 16_384
    keep_recent_tokens: Count = 20_000
    model_overrides: dict[str, dict[str, Count]] = field(default_factory=dict)

    def for_model(self, name: str) -> "CompactionSettings":
        return msgspec.convert(
            msgspec.to_builtins(self) | self.model_overrides.get(name, {}), type(self), strict=False
        )


class ImageSettings(Record):
    block_images: bool = False


class PackageEntry(Record):
    """Each list narrows what the package offers of one kind."""

    source: str
    extensions: list[str] | None = None
    skills: list[str] | None = None
    prompts: list[str] | None = None
    themes: list[str] | None = None
    rules: list[str] | None = None
    autoload: bool = True  # if false, the entry only adjusts the user's entry for the same package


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
    model_thinking_levels: dict[str, ThinkingLevel] = field(default_factory=dict)
    thinking_budgets: dict[str, Count] = field(default_factory=dict)
    enabled_models: list[str] = field(default_factory=list)
    task_model: str | None = None  # "[provider/]id[:thinking]"
    default_tools: list[str] | None = None
    images: ImageSettings = field(default_factory=ImageSettings)

    interrupt_mode: Literal["immediate", "wait"] = "immediate"
    steering_mode: QueueMode = "all"
    follow_up_mode: QueueMode = "one-at-a-time"
    edit_guard: bool = True
    pruning: bool = True
    check: str | None = None
    check_timeout: Annotated[float, Meta(gt=0)] = 600  # seconds
    retry: RetrySettings = field(default_factory=RetrySettings)
    compaction: CompactionSettings = field(default_factory=CompactionSettings)
    permissions: PermissionSettings = field(default_factory=PermissionSettings)
    rules: RuleSettings = field(default_factory=RuleSettings)
    default_project_trust: Literal["ask", "always", "never"] = "ask"

    session_dir: str | None = None
    shell_path: str | None = None
    shell_command_prefix: str | None = None
    http_proxy: str | None = None
    http_idle_timeout_ms: Count | Literal["disabled"] | None = None

    packages: list[str | PackageEntry] = field(default_factory=list)
    extensions: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    themes: list[str] = field(default_factory=list)
    enable_skill_commands: bool = True

    theme: str | None = None
    quiet_startup: bool | Literal["header"] = False
    external_editor: str | None = None
    double_escape_action: Literal["tree", "fork", "none"] = "tree"
    tree_filter_mode: TreeFilter = "default"

    def apply_to(self, options: Options) -> Options:
        """Give a request its time limit and its own retries."""
        provider = self.retry.provider
        limit = self.http_idle_timeout_ms if provider.timeout_ms is None else provider.timeout_ms
        if limit is not None:
            options.idle_timeout = 0 if limit == "disabled" else limit / 1000
        options.max_retries = provider.max_retries
        options.max_retry_delay = provider.max_retry_delay_ms / 1000 or math.inf
        return options

    def export_proxy(self) -> None:
        """Every client of pi's, and every program that it starts, takes its proxy from these variables."""
        for name in ("HTTP_PROXY", "HTTPS_PROXY") if self.http_proxy else ():
            os.environ.setdefault(name, str(self.http_proxy).strip())


class SettingsFile(Struct):
    path: Path
    data: Json
    settings: Settings  # of this file alone

    @classmethod
    def read(cls, folder: Path) -> "SettingsFile":
        path = folder / "settings.json"
        data = _in_current_form(read_json(path))
        return cls(path, data, validate(data, Settings, path))


def _in_current_form(data: Json) -> Json:
    """Upstream reads its own earlier forms, so a file that we share may still hold them."""
    data = {key: value for key, value in data.items() if value is not None}
    if "queueMode" in data:
        data.setdefault("steeringMode", data.pop("queueMode"))
    if isinstance(skills := data.get("skills"), dict):
        data["skills"] = skills.get("customDirectories", [])
        data.setdefault("enableSkillCommands", skills.get("enableSkillCommands", True))
    if isinstance(retry := data.get("retry"), dict) and "maxDelayMs" in retry:
        retry.setdefault("provider", {"maxRetryDelayMs": retry.pop("maxDelayMs")})
    return data


def overlay(base: Json, top: Json) -> Json:
    """Objects merge and lists add up, so a project cannot drop the user's deny rules."""
    merged = base | top
    for key in base.keys() & top.keys():
        below, above = base[key], top[key]
        if isinstance(below, dict) and isinstance(above, dict):
            merged[key] = overlay(below, above)
        elif isinstance(below, list) and isinstance(above, list):
            if key not in _REPLACED_LISTS:
                merged[key] = below + above
            elif only_adjusts(above):
                merged[key] = (below or [""]) + above  # the empty name keeps "none" from reading as "all"
    return merged


def only_adjusts(names: Sequence[str]) -> bool:
    """Whether a list only adds to or takes from another, as `+grep` and `-bash` do."""
    return bool(names) and all(str(name).startswith(("+", "-")) for name in names)


def merge_settings(files: Sequence[SettingsFile], overrides: Json | None = None) -> Settings:
    """The user's file comes first, and later ones win."""
    merged = files[0].data
    for file in files[1:]:
        merged = overlay(merged, {key: value for key, value in file.data.items() if key not in USER_ONLY})
    return validate(overlay(merged, overrides or {}), Settings, Path("The settings"))


def user_settings() -> Settings:
    return SettingsFile.read(config_dir()).settings


def save_settings(**values: object) -> None:
    """Set top-level keys, by their JSON names, in the user's file."""
    update_json(config_dir() / "settings.json", lambda data: data.update(values))

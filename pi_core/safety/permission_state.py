"""The mode and the rules that are in force for one agent."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from pi_core.config.layout import Layout
from pi_core.config.modes import Mode, stricter
from pi_core.config.settings import PermissionSettings
from pi_core.errors import ConfigError
from pi_core.safety.decisions import Permissions
from pi_core.safety.grants import Grants
from pi_core.safety.rules import PermissionRule, parse_rule


class PermissionConfig(Struct):
    """The settings with their rules parsed."""

    settings: PermissionSettings
    allow: list[PermissionRule]
    deny: list[PermissionRule]

    @classmethod
    def parse(cls, settings: PermissionSettings, also_allowed: Sequence[str] = ()) -> "PermissionConfig":
        """Raises `ConfigError` for a malformed rule."""
        allow = list(map(parse_rule, [*settings.allow, *also_allowed]))
        return cls(settings, allow, list(map(parse_rule, settings.deny)))


class PermissionState:
    def __init__(self, config: PermissionConfig, layout: Layout, grants: Grants) -> None:
        self.config = config
        self.working_mode: Mode = "ask"  # the latest other than `plan`, which leaving that mode leads to
        self.mode = config.settings.mode
        self.layout = layout
        self.grants = grants

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._mode = mode
        if mode != "plan":
            self.working_mode = mode

    def current(self, ceiling: Mode) -> Permissions:
        """For an agent that may never have a looser mode than `ceiling`."""
        config, mode = self.config, stricter(self.mode, ceiling)
        allow = config.allow + self.grants.rules()
        return Permissions(mode, allow, config.deny, self.layout, config.settings.network)

    def add_folder(self, folder: Path) -> str:
        """Make it part of the project, and return its real path. Raises `ConfigError`."""
        places = self.layout.places
        real = os.path.realpath(os.path.join(places.cwd, os.path.expanduser(folder)))
        if not os.path.isdir(real):
            raise ConfigError(f"There is no folder {folder} to add. Check the path, or create it first.")
        if places.holds_private(real) or places.is_secret(real):
            raise ConfigError(
                f"{folder} holds credentials or pi's own files. Add a folder inside it instead."
            )
        if real not in (places.root, *places.added):
            places.added.append(real)
        return real

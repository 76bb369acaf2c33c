"""The mode and the rules that are in force for one agent."""

from collections.abc import Sequence

from msgspec import Struct

from pi_core.config.modes import Mode, stricter
from pi_core.config.places import Places
from pi_core.config.settings import PermissionSettings
from pi_core.safety.policy import Permissions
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
    def __init__(self, config: PermissionConfig, places: Places) -> None:
        self.config = config
        self.mode: Mode = config.settings.mode
        self.remembered: list[PermissionRule] = []  # from answers of "for this session"
        self._places = places

    def current(self, ceiling: Mode) -> Permissions:
        """For an agent that may never have a looser mode than `ceiling`."""
        config, mode = self.config, stricter(self.mode, ceiling)
        return Permissions(
            mode, config.allow + self.remembered, config.deny, self._places, config.settings.network
        )

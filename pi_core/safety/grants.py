"""What the user's answers allow: for this session, or saved for one project or for all."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct, field

from pi_core.agent.event_bus import EventBus
from pi_core.ai.messages import Json
from pi_core.config.files import read_json, update_json, validate
from pi_core.config.paths import data_dir
from pi_core.config.places import Places
from pi_core.errors import ConfigError
from pi_core.safety.approval import Grant, Scope
from pi_core.safety.explanations import describe
from pi_core.safety.rules import PermissionRule

SCOPES: tuple[Scope, ...] = ("session", "project", "everywhere")


class SavedGrants(Struct):
    everywhere: list[PermissionRule] = field(default_factory=list)
    projects: dict[str, list[PermissionRule]] = field(default_factory=dict)  # by root


def _file() -> Path:
    """In pi's own folder, since commands can write the project."""
    return data_dir() / "grants.json"


class Grants:
    def __init__(self, places: Places, bus: EventBus) -> None:
        self.places = places
        self._bus = bus
        self._session: list[PermissionRule] = []

    def rules(self) -> list[PermissionRule]:
        return [rule for scope in SCOPES for rule in self._of(scope, self._saved)]

    def all(self) -> list[Grant]:
        self.refresh()
        return [
            Grant(str(rule), scope, describe([rule], self.places) or str(rule))
            for scope in SCOPES
            for rule in self._of(scope, self._saved)
        ]

    def refresh(self) -> None:
        """Another pi may have saved or revoked some."""
        self.__dict__.pop("_saved", None)

    def add(self, rules: list[PermissionRule], scope: Scope) -> None:
        try:
            self._change(scope, lambda known: list(dict.fromkeys([*known, *rules])))
        except ConfigError as error:
            self._bus.notify(f"{error} Until then, your answer holds for this session.")
            self.add(rules, "session")

    def revoke(self, grant: Grant) -> None:
        """Raises `ConfigError`."""
        self._change(grant.scope, lambda known: [rule for rule in known if str(rule) != grant.rule])

    def _of(self, scope: Scope, saved: SavedGrants) -> list[PermissionRule]:
        if scope == "project":
            return saved.projects.get(self.places.root, [])
        return self._session if scope == "session" else saved.everywhere

    def _change(self, scope: Scope, change: Callable[[list[PermissionRule]], list[PermissionRule]]) -> None:
        def save(data: Json) -> None:
            rules = msgspec.to_builtins(change(self._of(scope, validate(data, SavedGrants, _file()))))
            if scope == "project":
                data.setdefault("projects", {})[self.places.root] = rules
            else:
                data["everywhere"] = rules

        if scope == "session":
            self._session = change(self._session)
        else:
            update_json(_file(), save)
            self.refresh()

    @cached_property
    def _saved(self) -> SavedGrants:
        try:
            return validate(read_json(_file()), SavedGrants, _file())
        except ConfigError as error:
            self._bus.warn_once(f"Your saved approvals do not count. {error}")
            return SavedGrants()

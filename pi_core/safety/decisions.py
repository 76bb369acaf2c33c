"""What the policy goes by, and what it can decide."""

from msgspec import Struct

from pi_core.config.layout import Layout
from pi_core.config.modes import Mode
from pi_core.config.places import Places
from pi_core.safety.rules import PermissionRule

PLAN_ONLY = "Plan mode is read-only. Describe the change instead; the user can leave plan mode to make it."
NO_NETWORK = "The user's permissions close the network. Go on without it, and say so in your answer."


class Permissions(Struct):
    mode: Mode
    allow: list[PermissionRule]
    deny: list[PermissionRule]
    layout: Layout
    network: bool | None = None

    @property
    def places(self) -> Places:
        return self.layout.places


class Allow(Struct):
    pass


class Ask(Struct):
    title: str
    note: str
    rules: list[PermissionRule]  # those that would have allowed the call; none if no rule could


class Deny(Struct):
    reason: str  # for the model


Decision = Allow | Ask | Deny

"""Hints name actions, as in `{close} closes`, and are shown with the keys that are in force."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

SEPARATOR = " · "
_SHORT = {
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
}
_ACTION = re.compile(r"\{(\w+)\}")
_ACTIONS = re.compile(r"(?:\{\w+\})+")


def short_name(key: str) -> str:
    return _SHORT.get(key, key)


class KeyNames(Struct, frozen=True):
    by_action: Mapping[str, Sequence[str]] = {}

    def fill(self, hint: str) -> str:
        """A part of the hint is left out if an action in it has no key. Pass no text from outside."""
        parts = hint.split(SEPARATOR)
        usable = (part for part in parts if all(map(self.by_action.get, _ACTION.findall(part))))
        return _ACTIONS.sub(self._side_by_side, SEPARATOR.join(usable))

    def _side_by_side(self, actions: re.Match[str]) -> str:
        """Such as `↑↓` or `pgup/pgdn`."""
        names = [short_name(self.by_action[action][0]) for action in _ACTION.findall(actions[0])]
        return ("" if all(len(name) == 1 for name in names) else "/").join(names)

"""The one list: for commands, files, models, sessions and questions."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct
from rich.cells import cell_len
from rich.segment import Segment

from pi_cli.render.plain import clean
from pi_cli.render.rows import Line, clip, width_of
from pi_cli.render.theme import Theme
from pi_cli.tui.field_keys import FieldKey
from pi_cli.tui.lines import INDENT, MARK

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
VISIBLE_ROWS = 10
_STEPS: dict[FieldKey | None, int] = {"up": -1, "down": 1}
_PAGES: dict[FieldKey | None, int] = {"page_up": -VISIBLE_ROWS, "page_down": VISIBLE_ROWS}
_LONGEST_TEXT = 300


class Item(Struct, Generic[T_co], frozen=True):
    value: T_co
    label: str
    detail: str = ""


def matching(items: Sequence[Item[T]], query: str) -> list[Item[T]]:
    """The items that hold every word of `query`: first those that begin with it, then by label."""
    words = query.lower().split()
    found = [item for item in items if all(word in f"{item.label} {item.detail}".lower() for word in words)]

    def rank(item: Item[T]) -> tuple[bool, bool, bool]:
        label = item.label.lower().removeprefix("" if words[0].startswith("/") else "/")
        return label != words[0], not label.startswith(words[0]), words[0] not in label

    return sorted(found, key=rank) if words else found


def _shown(text: str) -> str:
    return clean(text[:_LONGEST_TEXT]).replace("\n", " ").replace("\t", " ")


class Picker(Generic[T]):
    def __init__(self, items: Sequence[Item[T]], selected: int = 0, numbered: bool = False) -> None:
        self.items = items
        self.selected = selected
        self._numbered = numbered
        self._top = 0

    @property
    def current(self) -> Item[T]:
        return self.items[self.selected]

    @property
    def position(self) -> str:
        return f"{self.selected + 1}/{len(self.items)}" if self.items else "nothing matches"

    def move(self, action: FieldKey | None) -> bool:
        """Whether `action` is one that moves the selection."""
        if action in _STEPS and self.items:
            self.selected = (self.selected + _STEPS[action]) % len(self.items)
        elif action in _PAGES and self.items:
            self.selected = max(0, min(self.selected + _PAGES[action], len(self.items) - 1))
        return action in _STEPS or action in _PAGES

    def window(self, height: int, context: int = 0) -> range:
        """The indexes in view. It scrolls as little as keeps `context` rows around the selection."""
        height = max(1, height)
        context = min(context, (height - 1) // 2)
        top = min(max(self._top, self.selected + context - height + 1), self.selected - context)
        self._top = max(0, min(top, len(self.items) - height))
        return range(self._top, min(self._top + height, len(self.items)))

    def rows(self, theme: Theme, width: int, height: int) -> list[Line]:
        visible = [self.items[index] for index in self.window(min(height, VISIBLE_ROWS))]
        longest = max((cell_len(_shown(item.label)) for item in visible if item.detail), default=0)
        longest_detail = max((cell_len(_shown(item.detail)) for item in visible), default=0)
        column = min(longest, max(width // 2, width - longest_detail - 6))
        rows: list[Line] = []
        for index, item in enumerate(visible, self._top):
            style = theme.accent if index == self.selected else None
            lead = (MARK if index == self.selected else INDENT) + (f"{index + 1} " if self._numbered else "")
            label = [Segment(_shown(item.label), style)]
            if item.detail:
                label = [*clip(label, column)]
                label.append(Segment(" " * (column - width_of(label) + 2) + _shown(item.detail), theme.muted))
            rows.append([Segment(lead, style), *label])
        return rows

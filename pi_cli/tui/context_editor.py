"""The dialog in which messages are dropped from the context, or restored to it."""

from collections.abc import Callable, Container, Sequence

from rich.segment import Segment

from pi_cli.render.rows import Line, clip
from pi_cli.render.theme import Theme
from pi_cli.tui.dialogs import Dialog
from pi_cli.tui.field_keys import TICKING_KEYS, FieldKey
from pi_cli.tui.lines import INDENT
from pi_cli.tui.picker import VISIBLE_ROWS, Item, Picker
from pi_core.log.editing import ContextItem


class ContextEditor(Dialog[set[str]]):
    """Answers with the ids of the items to switch. Nothing changes before that."""

    def __init__(self, items: Sequence[ContextItem], label: Callable[[ContextItem], str]) -> None:
        super().__init__(
            "Edit the context",
            "{list_tick} drops/restores · {list_sort} sorts · {confirm} saves · {close} closes",
        )
        self._items, self._label = items, label
        self._switched: set[str] = set()
        self._is_by_size = False
        self._sort()

    @property
    def own_keys(self) -> Container[FieldKey]:
        return TICKING_KEYS

    def _sort(self) -> None:
        """By size, what the model is sent comes first."""
        self._is_by_size = not self._is_by_size
        by_size = sorted(self._items, key=lambda item: (item.state != "kept", -item.tokens))
        self._rows = [Item(item, "") for item in (by_size if self._is_by_size else self._items)]
        self._picker = Picker(self._rows, 0 if self._is_by_size else len(self._rows) - 1)

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "confirm":
            self.close(self._switched)
        elif action == "list_tick":
            self._switched ^= {self._picker.current.value.id}
        elif action == "list_sort":
            self._sort()
        else:
            self._picker.move(action)

    def paste(self, text: str) -> bool:
        return True

    def _row(self, item: ContextItem) -> Item[ContextItem]:
        state: str = "" if item.state == "kept" else item.state
        if item.id in self._switched:
            state = "restore" if state else "drop"
        return Item(item, f"{item.tokens:>7,} {state:<7} {self._label(item)}")

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        # Only rows that can be in view get their text, since a session may have tens of thousands.
        selected = self._picker.selected
        for index in range(max(selected - VISIBLE_ROWS, 0), min(selected + VISIBLE_ROWS, len(self._rows))):
            self._rows[index] = self._row(self._rows[index].value)
        self.aside = self._picker.position
        order = "largest first" if self._is_by_size else "in order"
        heading = [Segment(f"{INDENT}{'tokens':>7} {'':<7} messages, {order}", theme.muted)]
        return [heading, *(clip(row, width) for row in self._picker.rows(theme, width, height - 1))]

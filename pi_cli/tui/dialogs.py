"""What takes the editor's place for a while: a menu, a question, a line of input or a search."""

import asyncio
import time
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

from rich.segment import Segment

from pi_cli.render.plain import clean, one_line
from pi_cli.render.rows import Line, cells
from pi_cli.render.theme import Theme
from pi_cli.tui.draft import Draft
from pi_cli.tui.field import CURSOR, field_rows
from pi_cli.tui.field_keys import TICKING_KEYS, FieldKey
from pi_cli.tui.lines import INDENT, MARK, RULE_ENDS, rule, wrapped
from pi_cli.tui.picker import Item, Picker, matching

T = TypeVar("T")
Body = Callable[[int], list[Line]]  # its rows at a width
TYPING_PAUSE = 0.5
LONGEST_INPUT = 20_000


class Dialog(Generic[T]):
    """`answer` gets the result, or `None` on Esc. `hint` names actions, as `KeyNames` reads them."""

    def __init__(self, title: str, hint: str) -> None:
        self.title, self.hint = one_line(title), hint
        self.answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.draft = Draft()
        self.aside = ""
        self.quits = False  # whether Ctrl-C leaves pi
        # Whether lines that come at once are keys typed ahead. Where a stray key does harm, they are a paste.
        self.takes_typed_ahead = True

    def close(self, result: T | None = None) -> None:
        if not self.answer.done():
            self.answer.set_result(result)

    def appears(self) -> None:
        """It has just come into view."""

    @property
    def own_keys(self) -> Container[FieldKey]:
        """The actions of single dialogs that count here, as things stand."""
        return ()

    def listens(self) -> bool:
        """Whether a key that arrives now is meant for this dialog."""
        return True

    def press(self, action: FieldKey | None, character: str | None) -> None:
        before = self.draft.text
        self.draft.press(action, character)
        if self.draft.text != before:
            self.changed()

    def paste(self, text: str) -> bool:
        """False if the text was meant for the editor."""
        self.draft.insert(one_line(text[:LONGEST_INPUT]))
        self.changed()
        return True

    def changed(self) -> None:
        """The typed text is different."""

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        return field_rows(self.draft, theme, width, 1)

    def rows(self, theme: Theme, width: int, height: int) -> list[Line]:
        content = self.content(theme, width, height - 2)
        title = rule(theme, width, self.title, theme.heading, self.aside)
        return [title, *content, [Segment(INDENT + theme.keys.fill(self.hint), theme.muted)]]


class Menu(Dialog[T]):
    """A list that typing narrows. `preview` sees each value as it is selected, and `explain` words it."""

    def __init__(
        self,
        title: str,
        items: Sequence[Item[T]],
        current: T | None = None,
        hint: str = "{confirm} chooses · {close} closes",
        preview: Callable[[T], None] = lambda value: None,
        explain: Callable[[T], str] | None = None,
    ) -> None:
        super().__init__(title, hint)
        self._items, self._preview, self._explain = items, preview, explain
        self._picker = Picker(items, next((n for n, item in enumerate(items) if item.value == current), 0))

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "confirm" and self._picker.items:
            return self.close(self._picker.current.value)
        if not self._picker.move(action):
            super().press(action, character)
        if self._picker.items:
            self._preview(self._picker.current.value)
        return None

    def changed(self) -> None:
        self._picker = Picker(matching(self._items, self.draft.text))

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        self.aside = self._picker.position
        listed = self._picker.rows(theme, width, height // 2)
        if self._explain and self._picker.items:
            listed.append([Segment(INDENT + self._explain(self._picker.current.value), theme.thinking)])
        return [*listed, *field_rows(self.draft, theme, width, 1, "type to filter")]


class Question(Dialog[T]):
    """Numbered choices under a body that scrolls. One that comes `unasked` waits for typing to pause."""

    def __init__(
        self,
        title: str,
        choices: Sequence[Item[T]],
        body: Body = lambda width: [],
        escape: str = "{close} closes",
        unasked: bool = False,
        current: T | None = None,
        quits: bool = False,
        above_first: T | None = None,
    ) -> None:
        super().__init__(title, f"{{confirm}} chooses · {escape}")
        self.quits = quits
        self._above_first = next((n for n, item in enumerate(choices) if item.value == above_first), None)
        selected = next((n for n, item in enumerate(choices) if item.value == current), 0)
        self._picker = Picker(choices, selected, numbered=True)
        self._body = lru_cache(maxsize=1)(body)
        self._top, self._page = 0, 1
        self._unasked, self.takes_typed_ahead = unasked, not unasked
        self._deaf_until = 0.0

    def appears(self) -> None:
        self._deaf_until = time.monotonic() + TYPING_PAUSE

    def listens(self) -> bool:
        if not self._unasked or time.monotonic() >= self._deaf_until:
            return True
        self._deaf_until = time.monotonic() + TYPING_PAUSE
        return False

    def press(self, action: FieldKey | None, character: str | None) -> None:
        numbered = {str(number): item for number, item in enumerate(self._picker.items, 1)}
        if action == "confirm" or character in numbered:
            self.close(numbered.get(character or "", self._picker.current).value)
        elif action in ("page_up", "page_down"):
            self._top += self._page if action == "page_down" else -self._page
        elif action == "up" and not self._picker.selected and self._above_first is not None:
            self._picker.selected = self._above_first
        else:
            self._picker.move(action)

    def paste(self, text: str) -> bool:
        return not self._unasked

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        choices, body = self._picker.rows(theme, width, height), self._body(width)
        if len(body) < height - len(choices):
            return [*body, [], *choices] if body else choices
        self._page = max(1, height - len(choices) - 1)
        self._top = max(0, min(self._top, len(body) - self._page))
        end = self._top + self._page
        scroll = theme.keys.fill(" · {page_up}{page_down} scroll")
        position = f"{INDENT}rows {self._top + 1}-{end} of {len(body):,}{scroll}"
        return [*body[self._top : end], [Segment(position, theme.warning)], *choices]


class Checklist(Dialog[set[T]]):
    """A list in which any number of items are ticked."""

    def __init__(self, title: str, items: Sequence[Item[T]], ticked: set[T]) -> None:
        super().__init__(
            title, "{list_tick} ticks · {list_tick_all} ticks all · {confirm} goes ahead · {close} back"
        )
        self._items, self._ticked = items, ticked
        self._picker = Picker(items)
        self._show_ticks()

    @property
    def own_keys(self) -> Container[FieldKey]:
        return TICKING_KEYS

    def _show_ticks(self) -> None:
        marks = {True: "[x] ", False: "[ ] "}
        self._picker.items = [
            Item(each.value, marks[each.value in self._ticked] + each.label, each.detail)
            for each in self._items
        ]
        self.aside = f"{len(self._ticked)} of {len(self._items)}"

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "confirm":
            self.close(self._ticked)
        elif action == "list_tick":
            self._ticked ^= {self._picker.current.value}
            self._show_ticks()
        elif action == "list_tick_all":
            every = {each.value for each in self._items}
            self._ticked = set() if self._ticked == every else every
            self._show_ticks()
        else:
            self._picker.move(action)

    def paste(self, text: str) -> bool:
        return True

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        return self._picker.rows(theme, width, height)


class TextInput(Dialog[str]):
    """One line of input. A `secret` is never painted."""

    def __init__(
        self, title: str, hint: str, text: str = "", secret: bool = False, placeholder: str = ""
    ) -> None:
        super().__init__(title, hint)
        self.draft.set(text)
        self._question, self._secret, self._placeholder = self.title, secret, placeholder

    def rows(self, theme: Theme, width: int, height: int) -> list[Line]:
        """A title that the rule would cut stands under it."""
        fits = cells(self._question) + RULE_ENDS <= width
        self.title = self._question if fits else ""
        question = [] if fits else wrapped(self._question, width, theme.heading)[: height // 3]
        first, *others = super().rows(theme, width, height - len(question))
        return [first, *question, *others]

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "confirm":
            self.close(self.draft.full_text.strip())
        else:
            super().press(action, character)

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        if not self._secret:
            return field_rows(self.draft, theme, width, 3, self._placeholder)
        dots = "•" * min(len(self.draft.text), width - 4)
        return [[Segment(MARK, theme.accent), Segment(dots), Segment(" ", CURSOR)]]


class TextArea(TextInput):
    """Several lines."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, "{confirm} sends · {new_line} new line · {close} closes", clean(text))
        self.takes_typed_ahead = False

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action == "new_line":
            self.draft.insert("\n")
        else:
            super().press(action, character)

    def paste(self, text: str) -> bool:
        self.draft.insert(clean(text))
        return True

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        return field_rows(self.draft, theme, width, max(1, height // 2))


class Wait(Dialog[T]):
    def __init__(self, title: str) -> None:
        super().__init__(title, "{close} cancels")

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        return [[]]


class Search(Dialog[None]):
    """`find(query, backwards)` moves to the next match, and gives its position and the count."""

    def __init__(self, find: Callable[[str, bool], tuple[int, int]], query: str = "") -> None:
        super().__init__("Search", "{confirm} or {up} earlier · {down} later · {close} closes")
        self._find = find
        self.paste(query)

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if action in ("confirm", "up", "find_again", "down"):
            self.changed(backwards=action != "down")
        else:
            super().press(action, character)

    def changed(self, backwards: bool = True) -> None:
        position, count = self._find(self.draft.text, backwards)
        self.aside = f"{position}/{count}" if count else "nothing matches" if self.draft.text else ""

"""The dialog that shows a session's tree, to filter, fold, label and choose from."""

from collections.abc import Callable, Container

from rich.segment import Segment

from pi_cli.render.markdown import without_markup
from pi_cli.render.plain import one_line
from pi_cli.render.rows import Line
from pi_cli.render.theme import Theme
from pi_cli.tui.dialogs import Dialog
from pi_cli.tui.draft import Draft
from pi_cli.tui.field import field_rows
from pi_cli.tui.field_keys import FOLDING_KEYS, TREE_KEYS, FieldKey
from pi_cli.tui.lines import INDENT, MARK, spread
from pi_cli.tui.picker import Item, Picker
from pi_cli.tui.tree_captions import caption, is_in_view, is_markdown, label_times
from pi_cli.tui.tree_layout import TreeLayout, TreeRow
from pi_core.agent.description import Describe
from pi_core.config.settings import TreeFilter
from pi_core.log.entries import Entry
from pi_core.log.tree import EntryTree

VIEW_NAMES: dict[TreeFilter, str] = {
    "default": "messages",
    "no-tools": "without tools",
    "user-only": "your prompts",
    "labeled-only": "labelled",
    "all": "every entry",
}
VIEW_KEYS: dict[FieldKey | None, TreeFilter] = {
    "tree_messages": "default",
    "tree_without_tools": "no-tools",
    "tree_prompts": "user-only",
    "tree_labelled": "labeled-only",
    "tree_everything": "all",
}
HINT = "{confirm} goes there · {tree_fold}{tree_unfold} fold · {tree_next_view} view · {tree_label} label"
LABEL_HINT = "{confirm} saves · empty clears · {close} goes back"
LONGEST_CAPTION = 400
CONTEXT_ROWS = 5


class TreeDialog(Dialog[Entry]):
    """It opens on the latest prompt. `set_label` takes an entry's id and the text, which may be empty."""

    def __init__(
        self, tree: EntryTree, describe: Describe, view: TreeFilter, set_label: Callable[[str, str], None]
    ) -> None:
        super().__init__("Tree", HINT)
        self._tree, self._describe, self._view, self._set_label = tree, describe, view, set_label
        self._labels = tree.labels()
        self._label_times: dict[str, str] | None = None  # while they are shown
        self._folded: set[str] = set()
        self._search_texts: dict[str, str] = {}
        self._query: Draft | None = None  # put aside while `draft` holds a label
        branch = tree.branch()
        self._active = {entry.id for entry in branch}
        prompts = (entry.id for entry in reversed(branch) if is_in_view(entry, "user-only"))
        self._chosen_id = next(prompts, tree.leaf_id)  # kept while a filter hides it
        self._lay_out()

    @property
    def own_keys(self) -> Container[FieldKey]:
        if self._query is not None:
            return ()
        return TREE_KEYS if self.draft.text else TREE_KEYS | FOLDING_KEYS  # filtered rows do not fold

    def _lay_out(self) -> None:
        words = self.draft.text.lower().split()

        def is_shown(entry: Entry) -> bool:
            if not (entry.id in self._labels or is_in_view(entry, self._view)):
                return False
            return not words or all(word in self._search_text(entry) for word in words)

        layout = TreeLayout(self._tree.entries.values(), is_shown)
        rows = layout.rows(() if words else self._folded)
        self._now_id = None if words else layout.nearest.get(self._tree.leaf_id)
        self._index_of = {row.entry.id: index for index, row in enumerate(rows)}
        selected = self._index_of.get(layout.nearest.get(self._chosen_id) or "", 0)
        self._picker = Picker([Item(row, "") for row in rows], selected)

    def _search_text(self, entry: Entry) -> str:
        if entry.id not in self._search_texts:
            words = (self._labels.get(entry.id, ""), *caption(entry, self._tree, self._describe))
            self._search_texts[entry.id] = " ".join(words).lower()
        return self._search_texts[entry.id]

    def changed(self) -> None:
        if self._query is None:
            self._lay_out()

    def close(self, result: Entry | None = None) -> None:
        """While a label is being written, Esc gives up only that."""
        if self._query is None:
            super().close(result)
        else:
            self._end_label()

    def press(self, action: FieldKey | None, character: str | None) -> None:
        if self._query is not None and action == "confirm":
            self._save_label()
        elif action in ("tree_next_view", "tree_previous_view"):
            views, step = list(VIEW_NAMES), 1 if action == "tree_next_view" else -1
            self._view = views[(views.index(self._view) + step) % len(views)]
            self._lay_out()
        elif action in VIEW_KEYS:  # a second press goes back
            self._view = "default" if self._view == VIEW_KEYS[action] else VIEW_KEYS[action]
            self._lay_out()
        elif action == "tree_label_times":
            self._label_times = label_times(self._tree) if self._label_times is None else None
        elif self._query is not None or not (self._picker.items and self._press_on_row(action)):
            super().press(action, character)

    def _press_on_row(self, action: FieldKey | None) -> bool:
        """Whether the key was one for the selected row."""
        row = self._picker.current.value
        if action == "confirm":
            self.close(row.entry)
        elif action == "tree_label":
            self._query, self.draft = self.draft, Draft()
            self.draft.set(one_line(self._labels.get(row.entry.id, "")))
        elif action == "tree_fold":
            self._fold(row)
        elif action == "tree_unfold":
            self._unfold(row)
        elif not self._picker.move(action):
            return False
        self._chosen_id = self._picker.current.value.entry.id
        return True

    def _fold(self, row: TreeRow) -> None:
        """The branch that holds the row, or the one around that if it is folded already."""
        if row.entry.id == row.head_id and row.entry.id in self._folded and row.parent_id:
            row = self._picker.items[self._index_of[row.parent_id]].value
        self._folded.add(row.head_id)
        self._chosen_id = row.head_id
        self._lay_out()

    def _unfold(self, row: TreeRow) -> None:
        """Where nothing is folded, go on to the next branch, or to the last row."""
        self._folded.discard(row.entry.id)
        if row.folded_rows:
            self._chosen_id = row.entry.id
            self._lay_out()
        else:
            items, start = self._picker.items, self._picker.selected
            heads = (n for n in range(start, len(items)) if items[n].value.head_id != row.head_id)
            self._picker.selected = next(heads, len(items) - 1)

    def _save_label(self) -> None:
        entry_id, label = self._picker.current.value.entry.id, one_line(self.draft.full_text)
        self._end_label()
        if label != self._labels.get(entry_id, ""):
            self._set_label(entry_id, label)
            self._labels = self._tree.labels()
            if self._label_times is not None:
                self._label_times = label_times(self._tree)
            self._search_texts.pop(entry_id, None)
            self._lay_out()

    def _end_label(self) -> None:
        assert self._query is not None
        self.draft, self._query = self._query, None

    def content(self, theme: Theme, width: int, height: int) -> list[Line]:
        is_labelling, picker = self._query is not None, self._picker
        self.title = "Tree · label this row" if is_labelling else f"Tree · {VIEW_NAMES[self._view]}"
        self.hint, self.aside = LABEL_HINT if is_labelling else HINT, picker.position
        rows = [
            self._row(picker.items[index].value, index == picker.selected, theme, width)
            for index in picker.window(height - 1, CONTEXT_ROWS)
        ]
        placeholder = "a label" if is_labelling else "type to filter"
        return [*rows, *field_rows(self.draft, theme, width, 1, placeholder)]

    def _row(self, row: TreeRow, is_selected: bool, theme: Theme, width: int) -> Line:
        entry = row.entry
        speaker, words = caption(entry, self._tree, self._describe)
        is_prompt = is_in_view(entry, "user-only")
        style = theme.accent if is_selected else None if entry.id in self._active else theme.muted
        label = one_line(self._labels.get(entry.id, "")[:LONGEST_CAPTION])
        if label and self._label_times:
            label += self._label_times[entry.id]
        words = words[:LONGEST_CAPTION]
        left = [
            Segment(MARK if is_selected else INDENT, theme.accent),
            Segment(row.guides, theme.muted),
            Segment(f"▸ {row.folded_rows:,} more · " if row.folded_rows else "", theme.accent),
            Segment(f"[{label}] " if label else "", theme.warning),
            Segment(one_line(speaker) + " ", theme.heading if is_prompt else theme.tool + style),
            Segment(one_line(without_markup(words, theme) if is_markdown(entry) else words), style),
        ]
        return spread(left, [Segment(" now " if entry.id == self._now_id else " ", theme.success)], width)

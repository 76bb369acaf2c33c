"""The keys and the frame of the view of changes."""

from bisect import bisect_right
from collections.abc import Container
from typing import Literal

from rich.segment import Segment

from pi_cli.render.diff import count_marks
from pi_cli.render.plain import counted, one_line
from pi_cli.render.rows import Line
from pi_cli.render.theme import Theme
from pi_cli.tui.dialogs import Dialog
from pi_cli.tui.diff_view.document import CommentPlace, DiffDocument
from pi_cli.tui.diff_view.painter import DiffPainter
from pi_cli.tui.field import field_rows
from pi_cli.tui.field_keys import DIFF_KEYS, FieldKey
from pi_cli.tui.lines import INDENT, rule, spread, wrapped
from pi_core.undo.change_set import DiffScope

DiffRequest = DiffScope | Literal["files", "revert hunk", "revert file", "send"]
SCOPE_KEYS: dict[str, DiffScope] = {
    "diff_prompt": "prompt",
    "diff_session": "session",
    "diff_tree": "tree",
    "diff_branch": "branch",
}
FILE_KEYS: dict[str, DiffRequest] = {
    "diff_files": "files",
    "diff_revert_hunk": "revert hunk",
    "diff_revert_file": "revert file",
}
MOVING_HINT = (
    "{left}{right} file · {diff_previous_hunk} {diff_next_hunk} hunk · {diff_files} files"
    " · {diff_search} search"
)
ACTING_HINT = (
    "{diff_comment} comment · {diff_revert_hunk} revert hunk · {diff_revert_file} revert file"
    " · {close} closes"
)
TYPING_HINTS = {
    "search": "{confirm} keeps it, then {diff_next_match} and {diff_previous_match} · {close} cancels",
    "comment": "{confirm} saves · {close} cancels",
}
LEAD = 3  # lines in view above a hunk or a match


class DiffView(Dialog[DiffRequest]):
    """It answers with what it cannot do by itself, and is then opened again on the same document."""

    def __init__(
        self, document: DiffDocument, scope: DiffScope, comments: dict[CommentPlace, str], message: str = ""
    ) -> None:
        super().__init__(f"Diff: {document.title}", "")
        self._document, self._scope, self._comments, self._message = document, scope, comments, message
        self.takes_typed_ahead = False
        self._painter = DiffPainter(document, comments)
        self._typing: Literal["search", "comment"] | None = None
        self._before_search = (0, 0)  # the cursor and the top
        self._totals = [sum(counts[side] for counts in document.counts) for side in (0, 1)]

    def close(self, result: DiffRequest | None = None) -> None:
        """Esc first leaves what is being typed."""
        if self._typing == "search":
            self.draft.set("")
            self.changed()
        if not self._typing:
            super().close(result)
        self._typing = None

    @property
    def own_keys(self) -> Container[FieldKey]:
        return () if self._typing else DIFF_KEYS

    def paste(self, text: str) -> bool:
        return super().paste(text) if self._typing else True

    def changed(self) -> None:
        if self._typing == "search":
            document = self._document
            document.cursor, document.top = self._before_search
            document.search(self.draft.text)
            if document.cursor not in document.matches:
                document.jump(document.matches, backwards=False, lead=LEAD)

    def press(self, action: FieldKey | None, character: str | None) -> None:
        self._message = ""
        key = action or ""
        if self._typing and action == "confirm":
            self._finish_typing()
        elif self._typing:
            super().press(action, character)
        elif key in SCOPE_KEYS:
            self.close(SCOPE_KEYS[key])
        elif key == "diff_close":
            self.close()
        elif key == "diff_send" and self._comments:
            self.close("send")
        elif self._document.files:
            self._act(key)

    def _act(self, key: str) -> None:
        document = self._document
        if key in FILE_KEYS:
            self.close(FILE_KEYS[key])
        elif key in ("diff_search", "find_again"):
            self._typing, self._before_search = "search", (document.cursor, document.top)
            self.draft.set("")
        elif key in ("diff_comment", "confirm"):
            self._typing = "comment"
            self.draft.set(self._comments.get(document.place(document.cursor), ""))
        else:
            self._move(key)

    def _move(self, key: str) -> None:
        document, page = self._document, self._painter.lines_in_view
        match key:
            case "up" | "diff_up" | "down" | "diff_down":
                document.move(-1 if key in ("up", "diff_up") else 1)
            case "page_up" | "page_down" | "diff_page_down":
                distance = -page if key == "page_up" else page
                document.move(distance)
                document.top = max(0, min(document.top + distance, len(document.lines) - page))
            case "line_start" | "diff_top" | "line_end" | "diff_bottom":
                document.cursor = 0 if key in ("line_start", "diff_top") else len(document.lines) - 1
            case "left" | "right":
                document.jump(document.file_starts, key == "left")
            case "diff_previous_hunk" | "diff_next_hunk":
                document.jump(document.first_changes, key == "diff_previous_hunk", LEAD)
            case "diff_next_match" | "diff_previous_match":
                document.jump(document.matches, key == "diff_previous_match", LEAD)

    def _finish_typing(self) -> None:
        if self._typing == "comment":
            place = self._document.place(self._document.cursor)
            if text := one_line(self.draft.full_text):
                self._comments[place] = text
            else:
                self._comments.pop(place, None)
        self._typing = None

    def rows(self, theme: Theme, width: int, height: int) -> list[Line]:
        document, foot = self._document, self._foot(theme, width)
        head = [rule(theme, width, self.title, theme.heading, self._position()), self._summary(theme, width)]
        room = max(1, height - len(head) - len(foot))
        if not document.files:
            return [*head, [], [Segment(INDENT + "No changes here.")], [], *foot]
        return [*head, *self._painter.rows(theme, width, room), *foot]

    def _position(self) -> str:
        document = self._document
        if document.query:
            place, count = bisect_right(document.matches, document.cursor), len(document.matches)
            return f"match {place:,}/{count:,}" if count else "nothing matches"
        if not document.files:
            return ""
        return f"file {document.file_number(document.cursor) + 1:,}/{len(document.files):,}"

    def _summary(self, theme: Theme, width: int) -> Line:
        totals = [
            Segment(f"{INDENT}{counted(len(self._document.files), 'file')} "),
            *count_marks(self._totals[0], self._totals[1], theme),
        ]
        tabs = [
            Segment(
                theme.keys.fill(f" {{{key}}} {scope}"), theme.accent if scope == self._scope else theme.muted
            )
            for key, scope in SCOPE_KEYS.items()
        ]
        return spread(totals, [*tabs, Segment(" ")], width)

    def _foot(self, theme: Theme, width: int) -> list[Line]:
        fill = theme.keys.fill
        if self._typing:
            hint = [Segment(INDENT + fill(TYPING_HINTS[self._typing]), theme.muted)]
            return [*field_rows(self.draft, theme, width, 3, self._typing), hint]
        rows = wrapped(one_line(self._message), width, theme.warning) if self._message else []
        if self._comments:
            sending = fill("{diff_send} sends " + counted(len(self._comments), "comment"))
            rows += wrapped(sending, width, theme.accent)
        both = fill(f"{MOVING_HINT} · {ACTING_HINT}")
        hints = both if len(INDENT + both) <= width else f"{fill(MOVING_HINT)}\n{fill(ACTING_HINT)}"
        return rows + wrapped(hints if self._document.files else fill("{close} closes"), width, theme.muted)

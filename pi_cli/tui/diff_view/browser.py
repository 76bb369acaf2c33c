"""Keeps the view of changes open, and does what it asks for."""

from collections.abc import Sequence

from pi_cli.render.diff import diff_lines
from pi_cli.render.plain import abridged, fenced, one_line, reveal
from pi_cli.render.rows import Line
from pi_cli.tui.dialogs import Menu, Question
from pi_cli.tui.diff_view.dialog import DiffView
from pi_cli.tui.diff_view.document import OTHER_EDITS, CommentPlace, DiffDocument
from pi_cli.tui.dock import Dock
from pi_cli.tui.lines import wrapped
from pi_cli.tui.picker import Item
from pi_cli.tui.tasks import Tasks
from pi_core.errors import PiError
from pi_core.session.session import Session
from pi_core.undo.change_set import ChangeSet, DiffHunk, DiffScope

QUOTED_CHARACTERS = 300
OUTSIDE_HUNKS = "Move into a hunk first · {diff_revert_file} reverts the whole file"


class DiffBrowser:
    def __init__(self, session: Session, dock: Dock, tasks: Tasks, paths: Sequence[str], base: str) -> None:
        self._session, self._dock, self._tasks = session, dock, tasks
        self._paths, self._base = paths, base
        self._message = ""
        self.comments: dict[CommentPlace, str] = {}
        self.reverted: list[str] = []

    async def browse(self, scope: DiffScope, changes: ChangeSet) -> bool:
        """Returns whether the user wants the comments sent."""
        self._scope, self._document = scope, DiffDocument(changes)
        while True:
            view = DiffView(self._document, self._scope, self.comments, self._message)
            request, self._message = await self._dock.ask(view), ""
            try:
                match request:
                    case None | "send":
                        return request is not None
                    case "files":
                        await self._choose_file()
                    case "revert file":
                        await self._revert(None)
                    case "revert hunk" if self._document.hunk:
                        await self._revert(self._document.hunk)
                    case "revert hunk":
                        self._message = self._dock.keys.fill(OUTSIDE_HUNKS)
                    case _:
                        with self._tasks.hold_keys():
                            await self._compare(request)
            except PiError as error:
                self._message = str(error)

    def comments_prompt(self) -> str:
        sections = ["Address these comments on the changes."]
        for place, comment in sorted(self.comments.items()):
            if not place.sign:
                sections.append(f"{reveal(place.path)}\n{comment}")
                continue
            side = " (a removed line, by its old number)" if place.sign == "-" else ""
            quoted = fenced(place.sign + reveal(place.text.removesuffix("\r")[:QUOTED_CHARACTERS]), "diff")
            sections.append(f"{reveal(place.path)}:{place.number}{side}\n{quoted}\n{comment}")
        return "\n\n".join(sections)

    async def _compare(self, scope: DiffScope) -> None:
        document = DiffDocument(await self._session.review.changes(scope, self._paths, self._base))
        if scope == self._scope:
            document.take_position(self._document)
            for place in list(self.comments):
                if (moved := document.nearest(place)) not in self.comments:
                    self.comments[moved] = self.comments.pop(place)
        self._scope, self._document = scope, document

    async def _choose_file(self) -> None:
        document = self._document
        items = [
            Item(start, reveal(file.path), f"+{added} -{removed}")
            for start, file, (added, removed) in zip(
                document.file_starts, document.files, document.counts, strict=True
            )
        ]
        current = document.file_starts[document.file_number(document.cursor)]
        if (start := await self._dock.ask(Menu("Files", items, current))) is not None:
            document.cursor = document.top = start

    async def _revert(self, hunk: DiffHunk | None) -> None:
        file, theme = self._document.file, self._dock.theme
        if self._session.busy:
            self._message = "A revert has to wait until the agent is idle."
            return
        what = f"this hunk of {file.path}" if hunk else file.path

        def body(width: int) -> list[Line]:
            warning = wrapped(f"{OTHER_EDITS}. /undo brings them back.", width, theme.warning)
            patch = hunk.patch if hunk else "".join(each.patch for each in file.hunks) or file.note
            header = f"--- {one_line(file.path)}"  # for the syntax colours
            shown = diff_lines("\n".join([header, *abridged(patch.split("\n"))]), width, theme)
            return warning + shown if file.has_other_edits else shown

        title = f"Revert {what}?" if file.old else f"Delete {file.path}?"
        choices = [Item("all", "Yes"), Item("nothing", "No")]
        if part := hunk and self._document.part_of_hunk:
            line = self._document.lines[self._document.cursor]
            choices.append(Item("part", f"Only the change at line {line.sign}{line.number}"))
        default = "nothing" if file.has_other_edits else "all"
        extent = await self._dock.ask(Question(title, choices, body, current=default))
        if extent in ("all", "part"):
            with self._tasks.hold_keys():
                try:
                    await self._session.review.revert(file, part if extent == "part" else hunk)
                    self.reverted.append(f"{'a hunk of ' if hunk else ''}{one_line(file.path)}")
                finally:
                    await self._compare(self._scope)
            self._message = f"Reverted {self.reverted[-1]}. /undo brings it back."

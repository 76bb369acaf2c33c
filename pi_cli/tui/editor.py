"""The message editor: a draft, with history and completion."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path

from pi_cli.tui.draft import Draft
from pi_cli.tui.field import text_width
from pi_cli.tui.field_keys import FieldKey
from pi_cli.tui.files import FileIndex
from pi_cli.tui.history import InputHistory
from pi_cli.tui.picker import Item, Picker, matching
from pi_core.ai.messages import Image, UserMessage, blocks_of, text_of
from pi_core.config.skills import as_typed

_COMMAND = re.compile(r"/[^\s/]*")
_LONGEST_WORD = 300
SEARCH_PATIENCE = 0.3


def is_shell_command(text: str) -> bool:
    return text.startswith("!") and not text.startswith("![")  # that is a Markdown image


class Editor:
    """`commands` lists what `/` offers. `on_change` is called when a list arrives in the background."""

    def __init__(
        self,
        history: InputHistory,
        cwd: Path,
        commands: Callable[[], Sequence[Item[str]]],
        spawn: Callable[[Coroutine[None, None, None]], asyncio.Task[None]],
        on_change: Callable[[], None],
    ) -> None:
        self.draft = Draft()
        self.history = history
        self.picker: Picker[str] | None = None
        self._cwd, self._commands, self._spawn, self._on_change = cwd, commands, spawn, on_change
        self._recalled = 0  # how far back in the history; 0 is the draft
        self._unsent: tuple[str, list[Image]] = ("", [])
        self._files: FileIndex | None = None  # while a path is being completed
        self._search: asyncio.Task[None] | None = None

    def take(self) -> str:
        """Empty the editor. Its text stays in the history, as does a draft that browsing put aside."""
        text = self.draft.full_text
        self._stop_browsing()
        self.history.add(text)
        self.close_list()
        self.draft.set("")
        return text

    def restore(self, *texts: str, images: Sequence[Image] = ()) -> None:
        """Put messages back, before whatever has been typed since."""
        if texts:
            text = "\n\n".join(filter(None, (*texts, self.draft.full_text)))
            self.draft.set(text, [*images, *self.draft.images])

    def take_back(self, messages: list[UserMessage]) -> None:
        """Restore messages as they were typed."""
        blocks = [block for message in messages for block in blocks_of(message.content)]
        images = [block for block in blocks if isinstance(block, Image)]
        self.restore(*(as_typed(text_of(message.content)) for message in messages), images=images)

    def paste(self, text: str) -> None:
        self.close_list()
        self.draft.paste(text)

    def press(self, action: FieldKey | None, character: str | None, width: int) -> None:
        if self.picker and self.picker.move(action):
            return
        before = self.draft.text
        if action in ("up", "down"):
            step = -1 if action == "up" else 1
            if not self.draft.move_row(step, text_width(width)):
                self._recall(-step)
            self.close_list()
            return
        if action == "new_line":
            self.draft.insert("\n")
        else:
            self.draft.press(action, character)
        if self.draft.text == before:
            self.close_list()
        else:
            self.offer()

    def _recall(self, step: int) -> None:
        if self._recalled and self.draft.full_text != self.history.entries[-self._recalled]:
            self._stop_browsing()  # an entry that was changed is the new draft
        entries = self.history.entries
        if not 0 <= self._recalled + step <= len(entries):
            return
        if not self._recalled:
            self._unsent = self.draft.full_text, self.draft.images
        self._recalled += step
        self.draft.set(*((entries[-self._recalled], []) if self._recalled else self._unsent))

    def _stop_browsing(self) -> None:
        if self._recalled:
            self.history.add(self._unsent[0])
        self._recalled = 0

    @property
    def word(self) -> str:
        """What stands between the last space and the cursor."""
        before = self.draft.text[max(0, self.draft.cursor - _LONGEST_WORD) : self.draft.cursor]
        return before.rsplit(maxsplit=1)[-1] if before[-1:].strip() else ""

    def offer(self, any_word: bool = False) -> None:
        """Open, narrow or close the list for the word at the cursor."""
        word = self.word
        if _COMMAND.fullmatch(word) and self.draft.cursor == len(word):
            found = [item for item in matching(self._commands(), word[1:]) if word[1:].lower() in item.label]
            self.picker = Picker(found) if found else None
        elif word.startswith("@") or (word and (any_word or self._files)):
            self._files = self._files or FileIndex(self._cwd)
            if not self._search or self._search.done():
                self._search = self._spawn(self._find_files(self._files))
        else:
            self.close_list()

    async def _find_files(self, files: FileIndex) -> None:
        async for paths in files.search(lambda: self.word.removeprefix("@").removeprefix("./")):
            mark = "@" if self.word.startswith("@") else ""
            items = [Item(mark + _completed(path), path) for path in paths]
            if not self.picker or self.picker.items != items:
                self.picker = Picker(items) if items else None
                self._on_change()

    async def catch_up(self) -> None:
        """Give a search in progress a moment, so that a quick Tab or Enter meets the right list."""
        if self._search and not self._search.done():
            await asyncio.wait([self._search], timeout=SEARCH_PATIENCE)

    def accept(self) -> bool:
        """Put the chosen item in place of the word. False if there is none, or it is typed out already."""
        word, chosen = self.word, self.picker.current.value if self.picker else ""
        if not chosen or chosen.strip() == word:
            self.close_list()
            return False
        self.draft.replace(self.draft.cursor - len(word), self.draft.cursor)
        self.draft.paste(chosen)
        if chosen.endswith("/"):
            self.offer()
        else:
            self.close_list()
        return True

    def close_list(self) -> None:
        if self._search:
            self._search.cancel()
        self.picker = self._files = self._search = None


def _completed(path: str) -> str:
    return f'"{path}" ' if " " in path else path if path.endswith("/") else f"{path} "

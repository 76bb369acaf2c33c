"""What an action may use of the chat, and of the terminal that the chat runs in."""

from collections.abc import Coroutine, Sequence
from typing import Any, Literal, Protocol

from rich.color_triplet import ColorTriplet

from pi_cli.render.theme import Theme
from pi_cli.tui.dock import Dock
from pi_cli.tui.editor import Editor
from pi_cli.tui.tasks import Tasks
from pi_cli.tui.transcript import Transcript
from pi_core.session.session import Session

Sequel = Literal["demo", "restart"]  # what follows when the chat has closed


class Terminal(Protocol):
    def set_window_title(self, title: str) -> None: ...

    def alert(self, text: str) -> None: ...

    def take_selection(self) -> str:
        """Clear the selection, and return its text."""

    async def copy(self, text: str) -> None: ...

    async def paste_clipboard(self) -> None: ...

    async def edit_draft(self) -> None: ...

    async def edit_text(self, text: str) -> str | None:
        """In the user's own editor. `None` if that fails, which is reported."""

    def suspend_process(self) -> None: ...

    def leave(self, sequel: Sequel | None = None) -> None: ...


class Ui(Protocol):
    session: Session
    transcript: Transcript
    dock: Dock  # dialogs, and the status rule
    editor: Editor
    tasks: Tasks
    terminal: Terminal
    actions: Sequence[Any]  # the table's rows, with the user's keys; their types import this module
    background: ColorTriplet | None  # the terminal's, once it has said

    @property
    def busy(self) -> bool:
        """Whether the agent, or a command of the user's, is at work."""

    async def submit(self, later: bool = False) -> None:
        """Act on the draft. If that cannot be done now, the draft stays."""

    async def send_argument(self, text: str) -> None:
        """Send the rest of the command's line as a message, with the images that the line had."""

    def run(self, work: Coroutine[Any, Any, object], phase: str) -> None:
        """Start work that Esc can stop, with the clock running."""

    def stop(self) -> None: ...

    def set_theme(self, theme: Theme) -> None: ...

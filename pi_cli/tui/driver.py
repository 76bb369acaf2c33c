"""Textual's link to the terminal, on the event loop: no threads, and no polling while idle."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterable

from textual import events
from textual.driver import Driver
from textual.geometry import Size
from textual.message import Message

from pi_cli.tui.keyboard import Keyboard
from pi_core.system.terminal import enter_raw_mode, hang_up, stop_watching_terminal, watch_terminal

STDIN, STDOUT = 0, 1
MODES = (
    ("\x1b[22;2t", "\x1b[23;2t"),  # save the window's title
    ("\x1b[?1049h", "\x1b[?1049l"),  # alternate screen
    ("\x1b[?25l", "\x1b[?25h"),  # no cursor
    ("\x1b[?7l", "\x1b[?7h"),  # no wrapping
    ("\x1b[?1002h", "\x1b[?1002l"),  # mouse buttons, wheel and drags
    ("\x1b[?1006h", "\x1b[?1006l"),  # in the form that has no size limit
    ("\x1b[?2004h", "\x1b[?2004l"),  # bracketed paste
    ("\x1b[>5u", "\x1b[<u"),  # kitty keys, with their place on a US layout; text still arrives as text
)
ASK_FOR_SYNCHRONIZED_OUTPUT = "\x1b[?2026$p"


def _modes() -> list[tuple[str, str]]:
    """tmux and xterm have no kitty keys, but their own. Other terminals may misread that request."""
    has_own_keys = os.environ.get("TMUX") or os.environ.get("XTERM_VERSION")
    return [*MODES, *([("\x1b[>4;2m", "\x1b[>4m")] if has_own_keys else [])]


class SuspendRequested(Message):
    """Another program sent SIGTSTP. The terminal must be restored before pi stops."""


class TerminalDriver(Driver):
    _leave_raw_mode: Callable[[], None] | None = None  # None while the terminal is not ours
    _escape_timer: asyncio.TimerHandle | None = None

    @property
    def can_suspend(self) -> bool:
        return True

    def write(self, data: str) -> None:
        if self._leave_raw_mode is None:
            return
        unwritten = data.encode(errors="replace")
        with contextlib.suppress(OSError):  # a closed terminal is noticed by reading
            while unwritten:
                unwritten = unwritten[os.write(STDOUT, unwritten) :]

    def send_message(self, message: Message) -> None:
        self._app.post_message(message)

    def start_application_mode(self) -> None:
        self._leave_raw_mode = enter_raw_mode(STDIN)
        self.write("".join(enter for enter, _ in _modes()))
        if os.environ.get("TERM_PROGRAM") != "Apple_Terminal":  # it would print a part of the question
            self.write(ASK_FOR_SYNCHRONIZED_OUTPUT)
        self._keyboard = Keyboard()
        self._loop.add_reader(STDIN, self._read)
        watch_terminal(self._loop, self._report_size, lambda: self.send_message(SuspendRequested()))
        self._report_size()

    def disable_input(self) -> None:
        self._loop.remove_reader(STDIN)
        stop_watching_terminal(self._loop)

    def stop_application_mode(self) -> None:
        if self._leave_raw_mode is None:
            return
        self.disable_input()
        self.write("".join(leave for _, leave in reversed(_modes())))
        self._leave_raw_mode()
        self._leave_raw_mode = None

    def _report_size(self) -> None:
        with contextlib.suppress(OSError):
            columns, rows = os.get_terminal_size(STDOUT)
            size = Size(columns or 80, rows or 24)
            self.send_message(events.Resize(size, size))

    def _read(self) -> None:
        try:
            data = os.read(STDIN, 1 << 16)
        except OSError:
            data = b""
        if not data:
            self.disable_input()
            hang_up()
            return
        if self._escape_timer:
            self._escape_timer.cancel()
        self._deliver(self._keyboard.feed(data))
        if patience := self._keyboard.patience:
            self._escape_timer = self._loop.call_later(patience, self._deliver, self._keyboard.settle())

    def _deliver(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.process_message(message)

"""The terminal's modes and signals. Only a program that owns the terminal calls these."""

import asyncio
import contextlib
import os
import signal
import subprocess
import termios
import time
import tty
from collections.abc import Callable, Iterator

WAKE_SECONDS = 0.2
_LOCAL_MODES, _CONTROL_CHARACTERS = 3, 6  # places in the list that `tcgetattr` returns


def _restorer(terminal: int) -> Callable[[], None]:
    """The function that brings back the present modes, and drops unread input."""
    saved = termios.tcgetattr(terminal)

    def restore() -> None:
        with contextlib.suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)

    return restore


def enter_raw_mode(terminal: int) -> Callable[[], None]:
    """Returns the function that leaves it."""
    restore = _restorer(terminal)
    tty.setraw(terminal, termios.TCSANOW)
    return restore


@contextlib.contextmanager
def reading_single_keys(terminal: int) -> Iterator[None]:
    """Keys can be read one by one and are not shown; Ctrl-C still interrupts. Raises `OSError`."""
    try:
        restore, modes = _restorer(terminal), termios.tcgetattr(terminal)
        modes[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
        modes[_CONTROL_CHARACTERS][termios.VMIN] = 1
        modes[_CONTROL_CHARACTERS][termios.VTIME] = 0
        termios.tcsetattr(terminal, termios.TCSANOW, modes)
    except termios.error as error:
        raise OSError(*error.args) from None
    try:
        yield
    finally:
        restore()


def watch_terminal(
    loop: asyncio.AbstractEventLoop, on_resize: Callable[[], None], on_suspend: Callable[[], None]
) -> None:
    loop.add_signal_handler(signal.SIGWINCH, on_resize)
    loop.add_signal_handler(signal.SIGTSTP, on_suspend)


def stop_watching_terminal(loop: asyncio.AbstractEventLoop) -> None:
    loop.remove_signal_handler(signal.SIGWINCH)
    loop.remove_signal_handler(signal.SIGTSTP)


def hang_up() -> None:
    """Act as on a closed terminal, which does not always send the signal itself."""
    signal.raise_signal(signal.SIGHUP)


def suspend(keeps_threads_running: bool = False) -> None:
    """Return to the shell, as on Ctrl-Z. This call returns after `fg`.

    A sandboxed command waits for pi's threads at each file that it opens. For its sake pi can wake itself
    once the shell has the terminal, as `bg` would, and hold only this thread.
    """
    if not keeps_threads_running:
        return os.killpg(0, signal.SIGTSTP)
    wake = ["/bin/sh", "-c", f"sleep {WAKE_SECONDS}; kill -s CONT -- -{os.getpgrp()}"]
    with subprocess.Popen(wake, env={"PATH": os.defpath}, start_new_session=True):
        os.killpg(0, signal.SIGTSTP)
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:  # it may be closed meanwhile
        while os.tcgetpgrp(terminal.fileno()) != os.getpgrp():
            time.sleep(WAKE_SECONDS / 4)
    return None


async def run_in_foreground(line: str, env: dict[str, str]) -> int:
    """While it runs, Ctrl-C is for the command alone."""
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pid = os.posix_spawn("/bin/sh", ["sh", "-c", line], env, setsigdef=(signal.SIGINT, signal.SIGPIPE))
        try:
            return os.waitstatus_to_exitcode((await asyncio.to_thread(os.waitpid, pid, 0))[1])
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            raise
    finally:
        signal.signal(signal.SIGINT, on_interrupt)

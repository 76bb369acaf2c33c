"""Signals: their names, and an orderly stop on those that end a program."""

import asyncio
import atexit
import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress

STALL_SECONDS = 1
EXIT_STATUS_BASE = 128  # a shell reports a death by signal n as 128 + n


def signal_name(number: int) -> str | None:
    return next((known.name for known in signal.Signals if known == number), None)


def exit_status_after(name: str) -> int:
    return EXIT_STATUS_BASE + signal.Signals[name]


def _watch_for_stalled_output(*_: object) -> None:
    signal.signal(signal.SIGALRM, _drop_stalled_output)
    signal.setitimer(signal.ITIMER_REAL, STALL_SECONDS, STALL_SECONDS)
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)


def _drop_stalled_output(*_: object) -> None:
    """A reader that has paused, as `less` does, must not keep pi from ending."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if not select.select([], [descriptor], [], 0)[1]:
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class StopSignals:
    """From now on, SIGINT, SIGTERM and SIGHUP call `stop`. For a program's own event loop."""

    def __init__(self, stop: Callable[[], object]) -> None:
        self.status = 0  # 128 + n once signal n has come
        self._stop = stop
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # honour nohup
                asyncio.get_running_loop().add_signal_handler(number, self._receive, number)
                # The loop hears of it all the same. This runs even while the loop is stuck in a write.
                signal.signal(number, _watch_for_stalled_output)

    def output_closed(self) -> None:
        """Python ignores SIGPIPE, so whoever meets a broken pipe reports it here."""
        self._receive(signal.SIGPIPE)

    def _receive(self, number: int) -> None:
        self.status = self.status or EXIT_STATUS_BASE + number
        self._stop()

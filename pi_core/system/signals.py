"""Turns the signals that end a program into an orderly stop."""

import asyncio
import signal
from collections.abc import Callable


class Signals:
    """From now on, SIGINT, SIGTERM and SIGHUP call `stop`. Make it inside the event loop."""

    def __init__(self, stop: Callable[[], object]) -> None:
        self.status = 0  # 128 + n once signal n has come
        self._stop = stop
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # honour nohup
                asyncio.get_running_loop().add_signal_handler(number, self.receive, number)

    def receive(self, number: int) -> None:
        self.status = self.status or 128 + number
        self._stop()

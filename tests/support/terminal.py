"""A program on a real pseudo-terminal: type into it, and read its screen as a user would."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import threading
import time
from typing import ClassVar

import pyte

PI = [sys.executable, "-m", "pi_cli"]
ENTER, TAB, ESC, BACKSPACE = "\r", "\t", "\x1b", "\x7f"
UP, DOWN, RIGHT, LEFT, PAGE_UP, PAGE_DOWN = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\x1b[5~", "\x1b[6~"
ALTERNATE_SCREEN = 1049
PATIENCE = 30

_PRIVATE_MODE = re.compile(rb"\x1b\[\?(\d+)([hl])")
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=]\d*u|\x1b\[2[23];\d+t|\x1b\]\d\d+;[^\a]*\a|\x1b\]9;[^\a]*\a")
_LOGIN = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
# setsid adds less to a timed launch, but macOS lacks it.
_TAKE_TERMINAL = ["setsid", "--ctty"] if sys.platform == "linux" else [sys.executable, "-S", "-c", _LOGIN]


def ctrl(letter):
    return chr(ord(letter.upper()) - 64)


def wait_for(condition, describe=lambda: ""):
    """The first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{describe()}"
        time.sleep(0.01)
    return value


class _Screen(pyte.Screen):
    """Adds the alternate screen, which gives back what was there before it."""

    def set_mode(self, *modes, **kwargs):
        if ALTERNATE_SCREEN in modes:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes, **kwargs):
        if ALTERNATE_SCREEN in modes:
            rows, self.cursor.x, self.cursor.y = self._main
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **kwargs)


class Terminal:
    """`with Terminal([*PI, "chat"]) as terminal:` runs the command; leaving the block kills it.

    `env` is laid over the test's environment. To redirect a stream, run it through `sh -c`.
    """

    ANSWERS: ClassVar = {}  # what the terminal replies to each query

    def __init__(self, command, *, columns=100, rows=30, cwd=None, env=None):
        self._fd, child = os.openpty()
        self._screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self._parsed = 0
        self._closing = False
        self.output = bytearray()
        self._grown = threading.Condition()
        self.resize(columns, rows)
        self._settings_before = termios.tcgetattr(self._fd)
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.launched = time.perf_counter()
        self.process = subprocess.Popen(
            [*_TAKE_TERMINAL, *map(str, command)],
            stdin=child,
            stdout=child,
            stderr=child,
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (env or {}),
        )
        self._device = os.ttyname(child)
        os.close(child)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def _read(self):
        with contextlib.suppress(OSError):
            while not self._closing:
                if select.select([self._fd], [], [], 0.02)[0]:
                    if not (data := os.read(self._fd, 1 << 16)):
                        return
                    with self._grown:
                        self.output += data
                        self._grown.notify_all()
                    for query, answer in self.ANSWERS.items():
                        if query in data:
                            self.send(answer)

    def wait_for_output(self, data, since, timeout):
        """Whether `data` is written, after the first `since` bytes, in time. It does not poll."""
        with self._grown:
            return self._grown.wait_for(lambda: self.output.find(data, since) >= 0, timeout)

    def send(self, keys):
        data = keys.encode() if isinstance(keys, str) else keys
        while data:
            data = data[os.write(self._fd, data) :]

    def wait_until_read(self):
        """Lines that a program reads in one piece look pasted to it."""
        with contextlib.suppress(OSError):  # the program may have left
            device = os.open(self._device, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            deadline = time.monotonic() + 5
            while select.select([device], [], [], 0)[0] and time.monotonic() < deadline:
                time.sleep(0.002)
            os.close(device)

    def paste(self, text):
        self.send(f"\x1b[200~{text}\x1b[201~")

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        fcntl.ioctl(self._fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def hang_up(self):
        """Close the window."""
        if not self._closing:
            self._closing = True
            self._reader.join()
            os.close(self._fd)

    @property
    def screen(self):
        """The `pyte.Screen`, for colours, the cursor and the title."""
        fresh = bytes(self.output[self._parsed :])
        self._parsed += len(fresh)
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", fresh))
        return self._screen

    @property
    def text(self):
        screen = self.screen
        rows = (screen.buffer[y] for y in range(screen.lines))
        return "\n".join("".join(row[x].data for x in range(screen.columns)).rstrip() for row in rows)

    def expect(self, *phrases):
        """Wait until the screen shows every phrase, and return its text."""
        wait_for(lambda: all(phrase in self.text for phrase in phrases), lambda: f"{phrases}\n{self.text}")
        return self.text

    def expect_gone(self, phrase):
        wait_for(lambda: phrase not in self.text, lambda: f"still {phrase!r}\n{self.text}")

    def wait(self):
        """The exit status, once all output has been read."""
        wait_for(lambda: self.process.poll() is not None, lambda: self.text)
        self._reader.join(PATIENCE)
        return self.process.returncode

    @property
    def is_restored(self):
        """Whether line settings, mouse, keyboard, cursor and screen are as a shell expects them."""
        output = bytes(self.output)
        modes = {int(number): state == b"h" for number, state in _PRIVATE_MODE.findall(output)}
        return (
            all(on == (number in (7, 25)) for number, on in modes.items())  # wrapping and the cursor are on
            and output.count(b"\x1b[>") == output.count(b"\x1b[<u")
            and termios.tcgetattr(self._fd) == self._settings_before
        )

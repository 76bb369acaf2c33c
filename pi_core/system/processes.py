"""Finding and ending all that a command started. Each command leads a session of its own."""

import asyncio
import glob
import os
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 0.5
MARK = "PI_COMMAND_ID"  # a variable by which to know the processes that call `setsid`
_WATCHDOG = """
while read -r line; do sessions=$line; done
for id in $sessions; do kill -s KILL -- "-$id"; pkill -KILL -s "$id"; done
"""


def live_groups(session: int) -> set[int]:
    """The session's process groups: `timeout` and job control make more than the first."""
    groups = set()
    if not os.path.exists("/proc/self/stat"):
        with suppress(OSError):
            os.killpg(session, 0)
            groups.add(session)
        return groups
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError):  # it ended meanwhile
            if os.getsid(int(name)) == session:
                state, _, group, *_ = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
                if state != b"Z":
                    groups.add(int(group))
    return groups


def _sessions(first: int, mark: str) -> list[int]:
    """The command's session, then those that its processes have left it for. Only Linux shows these."""
    marked, found = f"{MARK}={mark}".encode(), set()
    for process in map(Path, glob.glob("/proc/[0-9]*")):
        with suppress(OSError):
            if marked in (process / "environ").read_bytes():
                found.add(os.getsid(int(process.name)))
    return [first, *found - {first}]


def _signal(sessions: list[int], number: signal.Signals) -> None:
    for session in sessions:
        # The shell goes first, or it would run its next command when the present one dies.
        for group in (session, *live_groups(session) - {session}):
            with suppress(OSError):
                os.killpg(group, number)


def terminate_sessions(sessions: list[int]) -> None:
    _signal(sessions, signal.SIGTERM)


def kill_session(session: int) -> None:
    _signal([session], signal.SIGKILL)


async def end_command(session: int, mark: str) -> None:
    """SIGTERM, then SIGKILL for what outlasts the grace period."""
    sessions = _sessions(session, mark)
    _signal(sessions, signal.SIGTERM)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                while any(map(live_groups, sessions)):
                    await asyncio.sleep(0.01)
    finally:
        _signal(_sessions(session, mark), signal.SIGKILL)


class Watchdog:
    """A small shell that kills the sessions it was last told of when its input closes, as when pi dies."""

    def __init__(self) -> None:
        # Outside the sandbox, which may forbid signals. It is given nothing but process ids.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def watch(self, sessions: Iterable[int]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{' '.join(map(str, sessions))}\n".encode())

    def close(self) -> None:
        self._process.communicate()

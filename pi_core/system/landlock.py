"""The Linux sandbox. Landlock binds one thread, so a new thread confines itself and starts the command."""

import ctypes
import errno
import os
import stat
import struct
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

from pi_core.system import seccomp
from pi_core.system.confinement import Confinement
from pi_core.system.paths import within, within_any

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
WRITE_FILE, READ_FILE, TRUNCATE = 1 << 1, 1 << 2, 1 << 14
CHANGE_FOLDER = 0x3FF0  # remove, make, link and rename
MAKE_DEVICE = 1 << 6 | 1 << 11
MOVE, CONNECT_SOCKET = 1 << 13, 1 << 16
SCOPE_ABSTRACT_SOCKET, SCOPE_SIGNAL = 1 << 0, 1 << 1
PATH_BENEATH = 1
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 4, 22, 38
CAPABILITY_VERSION = 0x20080522
EVERYDAY_CAPABILITIES = 0x4FB  # chown, file access, kill, setuid, setgid and low ports


def spawn(confinement: Confinement, *args: Any, **options: Any) -> "subprocess.Popen[bytes]":
    def start() -> "subprocess.Popen[bytes]":
        _confine_thread(confinement)
        return subprocess.Popen(*args, **options)

    with ThreadPoolExecutor(1, "sandbox") as thread:
        # A new thread inherits the domain of the one that starts it.
        return _shared_domain(confinement.sockets, os.getpid()).submit(thread.submit, start).result().result()


@cache
def _shared_domain(sockets: tuple[str, ...], _pid: int) -> ThreadPoolExecutor:
    """A thread whose descendants can signal and connect to each other, and to no other program.

    With a domain for each command alone, none could stop or use a server that an earlier one started.
    """

    def enter() -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        version = _call(libc.syscall, CREATE_RULESET, None, 0, 1)
        if version >= 6:
            connect = CONNECT_SOCKET if version >= 9 else 0
            # Any domain forbids moves between folders, unless it grants them.
            grants = [("/", MOVE), *((path, connect) for path in sockets if connect)]
            _restrict(libc, MOVE | connect, SCOPE_SIGNAL | SCOPE_ABSTRACT_SOCKET, grants)

    thread = ThreadPoolExecutor(1, "sandboxes")
    thread.submit(enter).result()
    return thread


def _restrict(libc: ctypes.CDLL, handled: int, scopes: int, grants: Iterable[tuple[str, int]]) -> None:
    ruleset = _call(libc.syscall, CREATE_RULESET, struct.pack("QQQ", handled, 0, scopes), 24, 0)
    try:
        for path, rights in grants:
            with suppress(OSError):  # what cannot be granted stays forbidden
                _grant(libc, ruleset, path, rights)
        _call(libc.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call(libc.syscall, RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _call(function: Any, *args: Any) -> int:
    result: int = function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock is not available: {os.strerror(ctypes.get_errno())}")
    return result


def _confine_thread(confinement: Confinement) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    version = _call(libc.syscall, CREATE_RULESET, None, 0, 1)
    if version < 2:  # it would refuse every rename between folders
        raise OSError(errno.ENOSYS, "Landlock needs Linux 5.19 or newer")
    handled = READ_FILE | WRITE_FILE | CHANGE_FOLDER | (TRUNCATE if version >= 3 else 0)
    scopes = SCOPE_SIGNAL if confinement.read_only and version >= 6 else 0
    _restrict(libc, handled, scopes, _grants(confinement, handled & ~MAKE_DEVICE))
    # This thread shares the command's domain and pi's memory, so close /proc and ptrace to it, for root too.
    _call(libc.prctl, PR_SET_DUMPABLE, 0, 0, 0, 0)
    _drop_capabilities(libc)
    if program := seccomp.program(confinement, stops_truncate=version < 3):
        code = ctypes.create_string_buffer(program)
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
        _call(libc.prctl, PR_SET_SECCOMP, 2, header, 0, 0)


def _drop_capabilities(libc: ctypes.CDLL) -> None:
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _call(libc.capget, header, sets)
    _call(libc.capset, header, (ctypes.c_uint32 * 6)(*(low & EVERYDAY_CAPABILITIES for low in sets[:3])))


def _grants(confinement: Confinement, write: int) -> Iterator[tuple[str, int]]:
    existing = [path for path in confinement.hidden if os.path.lexists(path)]
    yield from ((path, READ_FILE) for path in (*_around("/", existing), *confinement.shown))
    for root in confinement.writable:
        yield from ((path, write) for path in _around(root, confinement.hidden))


def _around(path: str, hidden: list[str]) -> Iterator[str]:
    """The largest trees in `path` that hold nothing hidden. Landlock can only grant, never take away."""
    if not hidden:
        yield path
    elif not within_any(path, hidden):
        below = [each for each in hidden if within(each, path)]
        if not below:
            yield path
            return
        prefix = path.rstrip("/") + "/"
        on_the_way = {each.removeprefix(prefix).partition("/")[0] for each in below}
        with suppress(OSError):
            for name in os.listdir(path):
                yield from _around(prefix + name, below if name in on_the_way else [])


def _grant(libc: ctypes.CDLL, ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # a link is judged where it leads
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= ~CHANGE_FOLDER
        _call(libc.syscall, ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)

"""The Linux sandbox. Landlock binds one thread, so a new thread confines itself and starts the command."""

import ctypes
import errno
import os
import stat
import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

from pi_core.system import orphans, procfs, seccomp
from pi_core.system.confinement import Confinement
from pi_core.system.notifications import Listener
from pi_core.system.path_table import PathTable, Right
from pi_core.system.paths import within, within_any
from pi_core.system.syscalls import syscalls

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
WRITE_FILE, READ_FILE, TRUNCATE = 1 << 1, 1 << 2, 1 << 14
CHANGE_FOLDER = 0x3FF0  # remove, make, link and rename
MAKE_DEVICE = 1 << 6 | 1 << 11
MOVE, CONNECT_SOCKET = 1 << 13, 1 << 16
CONNECT_TCP = 1 << 1
SCOPE_ABSTRACT_SOCKET, SCOPE_SIGNAL = 1 << 0, 1 << 1
PATH_BENEATH, NET_PORT = 1, 2
WITH_MOVES, WITH_TRUNCATE, WITH_SCOPES, WITH_SOCKETS = 2, 3, 6, 9  # versions of Landlock
PR_SET_NO_NEW_PRIVS = 38
SET_FILTER = 1
NEW_LISTENER, UNINTERRUPTED_ONCE_RECEIVED = 1 << 3, 1 << 5
FULL_SPEED = 1 << 2  # else some kernels turn off speculation, which they do for no command outside
CAPABILITY_VERSION = 0x20080522
EVERYDAY_CAPABILITIES = 0x4FB  # chown, file access, kill, setuid, setgid and low ports
_libc = ctypes.CDLL(None, use_errno=True)


def spawn(confinement: Confinement, *args: Any, **options: Any) -> "subprocess.Popen[bytes]":
    watcher = confinement.watcher
    if version() < WITH_MOVES:  # it would refuse every rename between folders
        raise OSError(errno.ENOSYS, "Landlock needs Linux 5.19 or newer")
    if not (watcher or confinement.read_only or version() >= WITH_SCOPES):
        raise OSError(errno.ENOSYS, "pi cannot watch system calls here, and Landlock alone needs Linux 6.12")
    if watcher:
        orphans.prepare()
        if sys.version_info < (3, 11, 5):
            # Makes them fork: they keep the interpreter locked during `vfork`, so no watcher could answer.
            options.setdefault("group", os.getegid())
    listener = Listener(watcher, version() >= WITH_SCOPES) if watcher else None

    def start() -> "subprocess.Popen[bytes]":
        try:
            _confine_thread(confinement, listener)
        finally:
            if listener:
                listener.attach(None)
        with orphans.starting:
            process = subprocess.Popen(*args, **options)
            orphans.started.add(process)
        return process

    # A watcher rules on sockets itself. Landlock needs a new domain for each, which parts the commands.
    paths = filter(os.path.exists, confinement.sockets)
    is_for_landlock = version() >= WITH_SOCKETS and not watcher
    sockets = tuple((path, os.stat(path).st_ino) for path in paths) if is_for_landlock else None
    with ThreadPoolExecutor(1, "sandbox") as thread:
        # A new thread inherits the domain of the one that starts it.
        return _shared_domain(sockets, os.getpid()).submit(thread.submit, start).result().result()


@cache
def version() -> int:
    return _call(_libc.syscall, CREATE_RULESET, None, 0, 1)


@cache
def _shared_domain(sockets: tuple[tuple[str, int], ...] | None, _pid: int) -> ThreadPoolExecutor:
    """A thread whose descendants can signal and connect to each other, and to no other program.

    With a domain for each command alone, none could stop or use a server that an earlier one started.
    """
    thread = ThreadPoolExecutor(1, "sandboxes")
    if version() >= WITH_SCOPES:
        connect = 0 if sockets is None else CONNECT_SOCKET
        # Any domain forbids moves between folders, unless it grants them.
        grants = [("/", MOVE), *((path, connect) for path, _ in sockets or ())]
        thread.submit(_restrict, MOVE | connect, SCOPE_SIGNAL | SCOPE_ABSTRACT_SOCKET, grants).result()
    return thread


def _restrict(
    handled: int, scopes: int, grants: Iterable[tuple[str, int]], ports: Iterable[int] | None = None
) -> None:
    attributes = struct.pack("QQQ", handled, 0 if ports is None else CONNECT_TCP, scopes)
    ruleset = _call(_libc.syscall, CREATE_RULESET, attributes, len(attributes), 0)
    try:
        for path, rights in grants:
            with suppress(OSError):  # what cannot be granted stays forbidden
                _grant(ruleset, path, rights)
        for port in ports or ():
            _call(_libc.syscall, ADD_RULE, ruleset, NET_PORT, struct.pack("QQ", CONNECT_TCP, port), 0)
        _call(_libc.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call(_libc.syscall, RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _call(function: Any, *args: Any) -> int:
    result: int = function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(
            ctypes.get_errno(), f"the kernel refused the sandbox: {os.strerror(ctypes.get_errno())}"
        )
    return result


def _confine_thread(confinement: Confinement, listener: Listener | None) -> None:
    watcher = confinement.watcher
    handled = READ_FILE | WRITE_FILE | CHANGE_FOLDER | (TRUNCATE if version() >= WITH_TRUNCATE else 0)
    scopes = SCOPE_SIGNAL if confinement.read_only and version() >= WITH_SCOPES else 0
    # Landlock knows ports but not hosts, so it is the second best.
    ports = procfs.local_server_ports() if confinement.network == "loopback" and not watcher else None
    program = seccomp.program(
        confinement.network,
        read_only=confinement.read_only,
        watched=bool(watcher),
        watches_reads=bool(watcher and watcher.watches_reads),
        stops_truncate=version() < WITH_TRUNCATE,
        local_sockets=version() >= WITH_SOCKETS or confinement.asks_for_sockets,
    )
    _restrict(handled, scopes, _grants(confinement.paths, handled & ~MAKE_DEVICE & ~READ_FILE), ports)
    # This thread shares the command's domain and pi's memory, so close /proc and ptrace to it, for root too.
    _call(_libc.prctl, seccomp.PR_SET_DUMPABLE, 0, 0, 0, 0)
    _drop_capabilities()
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    flags = FULL_SPEED | (NEW_LISTENER | UNINTERRUPTED_ONCE_RECEIVED if listener else 0)
    descriptor = _call(_libc.syscall, syscalls()["seccomp"].number, SET_FILTER, flags, header)
    if listener:
        listener.attach(descriptor)


def _drop_capabilities() -> None:
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _call(_libc.capget, header, sets)
    _call(_libc.capset, header, (ctypes.c_uint32 * 6)(*(low & EVERYDAY_CAPABILITIES for low in sets[:3])))


def _grants(paths: PathTable, write: int) -> Iterator[tuple[str, int]]:
    for top, closed in paths.trees(Right.READ).items():
        yield from ((path, READ_FILE) for path in _around(top, list(filter(os.path.lexists, closed))))
    for top, closed in paths.trees(Right.WRITE).items():
        yield from ((path, write) for path in _around(top, closed))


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


def _grant(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # a link is judged where it leads
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= ~CHANGE_FOLDER
        _call(_libc.syscall, ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)

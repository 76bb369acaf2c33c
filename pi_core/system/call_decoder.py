"""Turns the arguments of another process's system call into paths and addresses."""

import ctypes
import errno
import os
import re
import socket
import struct
from collections.abc import Iterator, Sequence
from typing import cast

from pi_core.system.seccomp import O_PATH, WRITING
from pi_core.system.syscalls import Syscall
from pi_core.system.watcher import FileAction, FileCall, LocalSocketCall, NetworkCall

PATH_MAX, USUAL_PATH = 4096, 256
AT_FDCWD = -100 & 0xFFFFFFFF
AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW, RENAME_EXCHANGE = 0x100, 0x400, 2
MESSAGE_BYTES, MAX_MESSAGES = 64, 1024
OPENAT2, RESOLVE_NO_SYMLINKS = ctypes.c_long(437), 4
_WITHOUT_LINKS = struct.pack("QQQ", O_PATH | os.O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS), ctypes.c_size_t(24)
_OWN_FILES = re.compile(r"/(?:proc/(?:thread-)?self|dev(?=/fd/)|dev/std(in|out|err)$)")
_DETOUR = re.compile(r"/\.{0,2}(/|$)")
_STREAMS = {None: "", "in": "/fd/0", "out": "/fd/1", "err": "/fd/2"}
# These keep the interpreter's lock, which a busy thread would not give back for milliseconds.
_libc = ctypes.PyDLL(None, use_errno=True)


def _failure() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class CallDecoder:
    """For one thread. Methods raise `OSError`: EPERM if the process is closed, else as its call will fail."""

    def __init__(self) -> None:
        self._buffer = ctypes.create_string_buffer(PATH_MAX)
        self._here = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), PATH_MAX)
        self._there = (ctypes.c_size_t * 2)()

    def _read(self, pid: int, address: int, size: int) -> bytes:
        self._there[0], self._there[1] = address, size
        count = _libc.process_vm_readv(pid, self._here, 1, self._there, 1, 0)
        if count < 0:
            raise _failure()
        return cast(bytes, self._buffer[:count])

    def _text(self, pid: int, address: int) -> str:
        text, end, _ = self._read(pid, address, USUAL_PATH).partition(b"\0")
        if not end:
            text = self._read(pid, address, PATH_MAX).partition(b"\0")[0]
        return text.decode(errors="surrogateescape")

    def file_calls(self, pid: int, call: Syscall, args: Sequence[int]) -> list[FileCall]:
        action, follows, swaps = cast(FileAction, call.kind), False, False
        names, folder = [], AT_FDCWD
        for role, value in zip(call.arguments, args, strict=False):
            if role == "d":
                folder = value & 0xFFFFFFFF
            elif role in "pP":
                names.append(_absolute(pid, folder, self._text(pid, value) if value else ""))
                follows = role == "P"
            elif role in "oO":
                flags = value if role == "o" else struct.unpack("Q", self._read(pid, value, 8))[0]
                if flags & O_PATH or (flags & os.O_DIRECTORY and flags & WRITING):  # or a file with no name
                    return []
                action = "write" if flags & WRITING else "list" if flags & os.O_DIRECTORY else "read"
                follows = not flags & (os.O_NOFOLLOW | os.O_EXCL)
            elif role == "f":
                follows = bool(value & AT_SYMLINK_FOLLOW) or (follows and not value & AT_SYMLINK_NOFOLLOW)
            elif role == "r":
                swaps = bool(value & RENAME_EXCHANGE)
        if len(names) == 2:
            source, path = _resolve(names[0], follows), _resolve(names[1], False)
            there, back = FileCall(pid, action, path, source), FileCall(pid, action, source, path)
            return [there, back] if swaps else [there]
        name = names[0] if names else _absolute(pid, folder, "")
        if action == "mkdir" and not _libc.access(name.encode(errors="surrogateescape"), os.F_OK):
            return []  # programs make sure of a folder over and over
        path = _resolve(name, follows, must_exist=action in ("read", "list"))
        return [FileCall(pid, action, path)] if path else []

    def socket_calls(
        self, pid: int, call: Syscall, args: Sequence[int]
    ) -> Iterator[LocalSocketCall | NetworkCall]:
        for pointer, size in self._addresses(pid, call, args):
            address = self._read(pid, pointer, min(size & 0xFFFFFFFF, 128)).ljust(2, b"\0")
            family, name = struct.unpack_from("H", address)[0], address[2:]
            if family == socket.AF_UNIX and name:
                yield LocalSocketCall(pid, _socket_name(pid, name), binds=call.name == "bind")
            elif call.name == "bind" or family == socket.AF_NETLINK:
                continue
            elif family == socket.AF_INET6 and len(name) >= 22:
                ip = socket.inet_ntop(family, name[6:22]).removeprefix("::ffff:")
                yield NetworkCall(pid, ip, int.from_bytes(name[:2]), args[0])
            # To `connect`, no family means to disconnect. A datagram takes it for IPv4.
            elif len(name) >= 6 and (family == socket.AF_INET or (not family and call.name != "connect")):
                yield NetworkCall(pid, socket.inet_ntoa(name[2:6]), int.from_bytes(name[:2]), args[0])
            elif family:
                raise OSError(errno.EAFNOSUPPORT, "an address of another kind")

    def _addresses(self, pid: int, call: Syscall, args: Sequence[int]) -> list[tuple[int, int]]:
        if not call.name.endswith("msg"):
            return [(args[4], args[5]) if call.name == "sendto" else (args[1], args[2])]
        count = min(args[2] & 0xFFFFFFFF, MAX_MESSAGES) if call.name == "sendmmsg" else 1
        headers = (self._read(pid, args[1] + index * MESSAGE_BYTES, 12) for index in range(count))
        return [found for header in headers if (found := struct.unpack("QI", header))[0]]


def _socket_name(pid: int, name: bytes) -> str:
    if name.startswith(b"\0"):
        return "@" + os.fsdecode(name[1:].rstrip(b"\0"))
    return _resolve(_absolute(pid, AT_FDCWD, os.fsdecode(name.partition(b"\0")[0])), follows=True)


def _absolute(pid: int, folder: int, name: str) -> str:
    """A path by which pi reaches what the process means."""
    if not name.startswith("/"):
        return f"/proc/{pid}/{'cwd' if folder == AT_FDCWD else f'fd/{folder}'}/{name or '.'}"
    if own := _OWN_FILES.match(name):
        return f"/proc/{pid}{_STREAMS[own[1]]}{name[own.end() :]}"
    return name


def _real(path: str) -> str:
    """The kernel resolves it, several times faster than `realpath`. Empty for a pipe or a deleted file."""
    descriptor = os.open(path, O_PATH)
    try:
        real = os.readlink(f"/proc/self/fd/{descriptor}")
        is_deleted = real.endswith(" (deleted)") and not os.fstat(descriptor).st_nlink
        return real if real.startswith("/") and not is_deleted else ""
    finally:
        os.close(descriptor)


def _resolve(path: str, follows: bool, must_exist: bool = False) -> str:
    """Like `_real`, for a path that need not exist yet."""
    if not (path.startswith("/proc/") or _DETOUR.search(path)):
        # Most paths hold no link, and one call shows that.
        descriptor = _libc.syscall(OPENAT2, 0, path.encode(errors="surrogateescape"), *_WITHOUT_LINKS)
        if descriptor >= 0:
            _libc.close(descriptor)
            return path
        if ctypes.get_errno() == errno.ENOENT:
            return "" if must_exist else path
    folder, _, name = path.rstrip("/").rpartition("/")
    if name in ("", ".", ".."):
        return _real(path.removesuffix("/."))
    if follows and os.path.islink(path):
        if _OWN_FILES.match(os.readlink(path)):  # such as a log that leads to `/dev/stdout`
            return ""
        return _real(path) if os.path.exists(path) else os.path.realpath(path)
    above = _real(folder or "/")
    return above and f"{above.rstrip('/')}/{name}"

"""What Linux tells of processes and sockets. Elsewhere, and of a process that has ended, nothing is known."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

LISTENING = "0A"
LOOPBACK = r"(0{16}FFFF0000)?..(....)7F|0{24}01000000"  # the kernel prints each word backwards
FIRST_USER_PORT = 1024


def _read(path: str) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes())
    except OSError:
        return ""


def status_number(pid: int | str, field: str) -> int:
    found = re.search(rf"(?m)^{field}:\s*(\d+)", _read(f"/proc/{pid}/status"))
    return int(found[1]) if found else 0


def is_filtered(pid: int) -> bool:
    """Whether it runs under a system call filter that pi itself does not."""
    return status_number(pid, "Seccomp_filters") > status_number("self", "Seccomp_filters")


def command_line(pid: int) -> list[str]:
    return list(filter(None, _read(f"/proc/{pid}/cmdline").split("\0")))


def lineage(pid: int) -> Iterator[list[str]]:
    """The command lines of a process and its ancestors, short of pi."""
    while pid > 1 and pid != os.getpid():
        yield command_line(pid)
        pid = status_number(pid, "PPid")


def children() -> list[int]:
    """Those of the main thread, which is given the orphans."""
    return list(map(int, _read(f"/proc/self/task/{os.getpid()}/children").split()))


def sees_only_descendants() -> bool:
    """Whether Yama keeps pi from looking into other processes, as it does on Ubuntu."""
    return _read("/proc/sys/kernel/yama/ptrace_scope").strip() == "1"


def shares_process_ids(pid: int) -> bool:
    return os.readlink(f"/proc/{pid}/ns/pid") == os.readlink("/proc/self/ns/pid")


def target_of_pidfd(pid: int, descriptor: int) -> int:
    found = re.search(r"(?m)^Pid:\s*(\d+)", _read(f"/proc/{pid}/fdinfo/{descriptor}"))
    return int(found[1]) if found else 0


def socket_inode(pid: int, descriptor: int) -> int:
    with suppress(OSError):
        return os.stat(f"/proc/{pid}/fd/{descriptor}").st_ino
    return 0


def is_tcp(pid: int, descriptor: int) -> bool:
    with suppress(OSError):
        return b"TCP" in os.getxattr(f"/proc/{pid}/fd/{descriptor}", "system.sockprotoname")
    return False


def _tcp_sockets() -> Iterator[tuple[str, int, int, str, int]]:
    """Each one's address, its port, its peer's port, its state and its inode."""
    for table in ("tcp", "tcp6"):
        for row in map(str.split, _read(f"/proc/net/{table}").splitlines()[1:]):
            address, port = row[1].split(":")
            yield address, int(port, 16), int(row[2][-4:], 16), row[3], int(row[9])


def inode_of_connection(port: int, peer_port: int) -> int:
    return next((row[4] for row in _tcp_sockets() if row[1:3] == (port, peer_port) and row[4]), 0)


def local_server_ports() -> set[int]:
    """Less those such as 22 and 443 on every address, which most other hosts answer too."""
    return {
        port
        for address, port, _, state, _ in _tcp_sockets()
        if state == LISTENING
        and (re.fullmatch(LOOPBACK, address) or (not address.strip("0") and port >= FIRST_USER_PORT))
    }


def is_bound(abstract_name: str) -> bool:
    return re.search(rf"(?m) {re.escape(abstract_name)}@*$", _read("/proc/net/unix")) is not None


def files_being_written(sessions: Collection[int]) -> dict[bytes, bool]:
    """Those that these sessions' processes have open or mapped for that, and whether each is a log."""
    files: dict[bytes, bool] = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if sessions else ()):
        with suppress(OSError):
            if os.getsid(int(pid)) in sessions and int(pid) != os.getpid():
                for number in os.listdir(f"/proc/{pid}/fd"):
                    link = f"/proc/{pid}/fd/{number}".encode()
                    with suppress(OSError):
                        if os.lstat(link).st_mode & stat.S_IWUSR:
                            files[os.readlink(link)] = number in ("1", "2") or _appends(pid, number)
                mapped = re.findall(rb" rw.s [^/\n]*(.*)", Path(f"/proc/{pid}/maps").read_bytes())
                files |= dict.fromkeys(mapped, False)
    return files


def _appends(pid: str, descriptor: str) -> bool:
    flags = re.search(r"flags:\s*(\d+)", _read(f"/proc/{pid}/fdinfo/{descriptor}"))
    return bool(flags and int(flags[1], 8) & os.O_APPEND)

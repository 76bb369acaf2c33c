"""The system call filter: what is refused outright, and what waits for a watcher's ruling."""

import errno
import os
import socket
import struct
from functools import cache

from pi_core.system.confinement import Network
from pi_core.system.syscalls import ARCHITECTURES, Syscall, syscalls

Step = tuple[int, int, int, int]  # classic BPF; a test gives the steps to skip if true, and if false
LOAD, MASK, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
ALLOW, NOTIFY, PRETEND = ((RETURN, 0, 0, action) for action in (0x7FFF0000, 0x7FC00000, 0x50000))
REFUSE = (RETURN, 0, 0, 0x50000 | errno.EACCES)
X32_CALLS = 0x40000000
PR_SET_DUMPABLE = 4
O_PATH = 0o10000000
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
METADATA = ("mode", "owner", "attributes")


@cache
def program(
    network: Network,
    *,
    read_only: bool,
    watched: bool,
    watches_reads: bool,
    stops_truncate: bool,
    local_sockets: bool,
) -> bytes:
    branches: dict[Syscall, list[Step]] = {}
    calls = syscalls()
    if watched:
        branches = {call: _notification(call, watches_reads) for call in calls.values()}
        # A process that is not dumpable could not be looked into.
        branches[calls["prctl"]] = [_argument(0), (IF_EQUAL, 0, 1, PR_SET_DUMPABLE), PRETEND, ALLOW]
    if read_only:
        branches |= {call: [REFUSE] for call in calls.values() if call.kind in METADATA}
    if stops_truncate and not watched:
        branches[calls["truncate"]] = [REFUSE]
    if network == "none":
        branches[calls["socket"]] = [REFUSE]
    elif not watched:
        branches[calls["socket"]] = _unwatched_socket(network, local_sockets)
    branches[calls["io_uring_setup"]] = [REFUSE]  # a ring makes calls that no filter sees

    architecture = ARCHITECTURES[os.uname().machine]
    steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, architecture), REFUSE]
    steps += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, X32_CALLS), REFUSE]
    for call, branch in branches.items():
        steps += [(IF_EQUAL, 0, len(branch), call.number), *branch] if branch else []
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, ALLOW])


def _argument(index: int, high: bool = False) -> Step:
    return (LOAD, 0, 0, 16 + 8 * index + 4 * high)


def _unless_null(index: int) -> list[Step]:
    return [_argument(index), (IF_EQUAL, 0, 3, 0), _argument(index, True), (IF_EQUAL, 0, 1, 0), ALLOW, NOTIFY]


def _notification(call: Syscall, watches_reads: bool) -> list[Step]:
    if "o" in call.arguments:
        test = (IF_ANY_BIT, 0, 1, O_PATH) if watches_reads else (IF_ANY_BIT, 1, 0, WRITING | os.O_DIRECTORY)
        return [_argument(call.arguments.index("o")), test, ALLOW, NOTIFY]
    if call.name == "sendto":
        return _unless_null(4)
    # Unpacking an archive sets the times and owner of each file that it has open. That does no harm.
    if call.name == "utimensat":
        return _unless_null(1)
    return [] if call.kind in ("other", "owner") or (call.kind == "read" and not watches_reads) else [NOTIFY]


def _unwatched_socket(network: Network, local_sockets: bool) -> list[Step]:
    """Landlock can hold TCP to some ports. It knows no other protocol."""
    steps = [_argument(0), (IF_EQUAL, 0, 1, socket.AF_UNIX), ALLOW if local_sockets else REFUSE]
    if network == "open":
        return [*steps, ALLOW]
    steps += [(IF_EQUAL, 0, 1, socket.AF_NETLINK), ALLOW]
    steps += [(IF_EQUAL, 2, 0, socket.AF_INET), (IF_EQUAL, 1, 0, socket.AF_INET6), REFUSE]
    steps += [_argument(1), (MASK, 0, 0, 0xF), (IF_EQUAL, 1, 0, socket.SOCK_STREAM), REFUSE]
    return [*steps, _argument(2), (IF_EQUAL, 2, 0, 0), (IF_EQUAL, 1, 0, socket.IPPROTO_TCP), REFUSE, ALLOW]

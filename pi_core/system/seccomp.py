"""A system call filter for what Landlock leaves open: sockets, and files' modes, owners and times."""

import errno
import os
import struct

from msgspec import Struct

from pi_core.system.confinement import Confinement


class Numbers(Struct):
    architecture: int
    socket: int
    truncate: int
    metadata: tuple[int, ...]  # the chmod, chown, utime, setxattr and removexattr families


MACHINES = {
    "x86_64": Numbers(
        0xC000003E, 41, 76, (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280)
    ),
    "aarch64": Numbers(0xC00000B7, 198, 45, (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88)),
}
NEWER_METADATA = (452, 463, 466, 469)  # fchmodat2, setxattrat, removexattrat, file_setattr
IO_URING_SETUP = 425  # a ring could open sockets unseen
X32_CALLS = 0x40000000
AF_UNIX = 1
LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
ALLOW, REFUSE = (RETURN, 0, 0, 0x7FFF0000), (RETURN, 0, 0, 0x50000 | errno.EACCES)


def program(confinement: Confinement, stops_truncate: bool) -> bytes:
    """The filter as classic BPF, if one is needed. A test gives the steps to skip if true, and if false."""
    if confinement.network and not confinement.read_only and not stops_truncate:
        return b""
    numbers = MACHINES.get(os.uname().machine)
    if numbers is None:
        raise OSError(errno.ENOSYS, f"pi has no system call filter for {os.uname().machine}")
    refused = [IO_URING_SETUP, *([numbers.truncate] if stops_truncate else [])]
    if confinement.read_only:
        refused += [numbers.socket, *numbers.metadata, *NEWER_METADATA]
    steps = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, numbers.architecture), REFUSE]
    steps += [(LOAD, 0, 0, NUMBER), (IF_AT_LEAST, 0, 1, X32_CALLS), REFUSE]
    for number in refused:
        steps += [(IF_EQUAL, 0, 1, number), REFUSE]
    if not confinement.network:
        steps += [
            (IF_EQUAL, 0, 3, numbers.socket),
            (LOAD, 0, 0, FIRST_ARGUMENT),
            (IF_EQUAL, 1, 0, AF_UNIX),
            REFUSE,
        ]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, ALLOW])

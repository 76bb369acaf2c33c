"""Asks Linux about one TCP socket. Reading the table of them all takes milliseconds, however few."""

import socket
import struct
from contextlib import suppress

AF_NETLINK, NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 16, 4, 20, 1
EVERY_STATE, NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8
HEADER = struct.Struct("=IHH8x")  # length, type and flags
ENDS = struct.Struct("!HH16s16s4x8s")  # the two ports, the two addresses, and a cookie
QUERY = struct.Struct("=BB2xI")  # family, protocol and states; the ends follow
ANSWER = struct.Struct(f"={HEADER.size + 4}x{ENDS.size}s16xI")  # the ends and the inode
Address = tuple[str, int]


def inode_of_connection(local: Address, peer: Address) -> int:
    """Both are IPv4. 0 if no process holds that socket, or if this kernel does not tell."""
    ends = ENDS.pack(local[1], peer[1], socket.inet_aton(local[0]), socket.inet_aton(peer[0]), NO_COOKIE)
    query = QUERY.pack(socket.AF_INET, socket.IPPROTO_TCP, EVERY_STATE) + ends
    with (
        suppress(OSError, struct.error),
        socket.socket(AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(HEADER.pack(HEADER.size + len(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST) + query)
        answer = kernel.recv(4096, socket.MSG_DONTWAIT)
        found, inode = ANSWER.unpack_from(answer)
        # Where there is no such connection, the kernel answers with a listener on its port.
        if HEADER.unpack_from(answer)[1] == SOCK_DIAG_BY_FAMILY and ENDS.unpack(found)[1] == peer[1]:
            return int(inode)
    return 0

"""Tells a session's own processes and sockets from those of other programs."""

import os
import re
from contextlib import suppress

from pi_core.system import procfs
from pi_core.system.processes import terminate_sessions

# Development databases, the lookup of users, the system log and Nix's store.
SOCKETS = """
    /run/postgresql /tmp/.s.PGSQL.5432 /run/mysqld /var/lib/mysql /tmp/mysql.sock /run/redis /run/valkey
    /run/nscd /run/systemd/userdb /var/lib/sss/pipes /dev/log /nix/var/nix/daemon-socket
"""
RESOLVER_SOCKETS = ("/run/systemd/resolve", "/run/avahi-daemon")
SOCKET_VARIABLES = ("PGHOST", "MYSQL_UNIX_PORT")
_KERNEL_CHOSEN_NAME = r"@[0-9a-f]{5}"


def shared_sockets() -> list[str]:
    """The places of other programs' sockets that commands may use."""
    named = [path for name in SOCKET_VARIABLES if os.path.isabs(path := os.environ.get(name, ""))]
    # Not all of a temp folder, where tmux and the SSH agent listen too.
    postgres = f".s.PGSQL.{os.environ.get('PGPORT', 5432)}"
    named = [f"{path}/{postgres}" if os.path.isdir(path) else path for path in named]
    return [os.path.realpath(path) for path in (*named, *SOCKETS.split())]


class Neighbours:
    def __init__(self) -> None:
        self.sockets: set[str] = set()  # those that commands have bound
        self.sessions: set[int] = set()

    def owns_socket(self, address: str) -> bool:
        return address in self.sockets or re.fullmatch(_KERNEL_CHOSEN_NAME, address) is not None

    def may_signal(self, target: int) -> bool:
        try:
            session = os.getsid(abs(target))
        except ProcessLookupError:
            return True  # it has ended; or it led a group, and Landlock judges the rest
        return session in self.sessions and procfs.is_filtered(abs(target))

    def end(self, sessions: list[int]) -> None:
        """Stop daemons that are left, as they could do nothing without pi to answer their calls."""
        with suppress(OSError):
            terminate_sessions([session for session in sessions if session != os.getsid(0)])

"""What a sandboxed command may touch, in terms that each operating system can enforce."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from pi_core.system.path_table import PathTable
from pi_core.system.watcher import Watcher

Network = Literal["open", "loopback", "none"]


class Confinement(Struct):
    paths: PathTable
    network: Network
    read_only: bool = False  # also no changes to modes and times, and no signals to other commands
    sockets: tuple[str, ...] = ()  # the only places where other programs' sockets can be used
    asks_for_sockets: bool = False  # the user has granted one of those
    # On Linux, it sees each call and enforces what Landlock cannot.
    watcher: Watcher | None = None
    # On macOS, Seatbelt does that from these: regular expressions for paths.
    unreadable: Sequence[str] = ()
    unwritable: Sequence[str] = ()

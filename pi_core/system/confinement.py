"""What a sandboxed command may touch, in terms that each operating system can enforce."""

from msgspec import Struct


class Confinement(Struct):
    """Everything may be read and nothing written, but for these paths, which hold no links."""

    writable: list[str]
    hidden: list[str]  # neither read nor written, even inside `writable`
    shown: list[str]  # may be read, even inside `hidden`
    network: bool
    read_only: bool  # also no changes to modes and times, no local sockets, no signals to other processes
    sockets: tuple[str, ...] = ()  # on Linux, the only places where other programs' sockets can be used

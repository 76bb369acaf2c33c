"""What a sandboxed process is about to do, and the one who judges it while the process waits."""

from concurrent.futures import Future
from typing import Literal, Protocol

from msgspec import Struct

FileAction = Literal[
    "read", "list", "write", "mkdir", "symlink", "link", "move", "remove", "mode", "attributes"
]
Ruling = int  # an error number, or one of these:
PROCEED, DONE = 0, -1  # with `DONE`, the watcher has made the call for the process


class FileCall(Struct, gc=False):
    pid: int
    action: FileAction
    path: str  # with links resolved as the call would
    source: str = ""  # of a link or a move


class LocalSocketCall(Struct):
    pid: int
    address: str  # a path, or `@` and an abstract name
    binds: bool


class NetworkCall(Struct):
    pid: int
    ip: str
    port: int
    descriptor: int


class Watcher(Protocol):
    """Its methods run on a thread of their own, one for each command."""

    @property
    def watches_reads(self) -> bool: ...

    def judge_file(self, call: FileCall) -> Ruling: ...

    def judge_local_socket(self, call: LocalSocketCall) -> Ruling: ...

    def judge_network(self, call: NetworkCall) -> Ruling | Future[Ruling]: ...

    def judge_signal(self, pid: int, target: int) -> Ruling:
        """A negative `target` is a process group."""

    def note_session(self, session: int) -> None:
        """Processes of the command run in this session from now on."""

    def note_unseen_change(self) -> None:
        """A process that pi may not look into is changing a file."""

    def note_end(self) -> None:
        """The last process is gone."""

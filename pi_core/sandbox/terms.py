"""What the permission policy allows the processes of one call."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct, field

from pi_core.sandbox.refusals import Refusals
from pi_core.system.confinement import Network
from pi_core.system.path_table import Right
from pi_core.system.watcher import FileCall


class SandboxLimits(Struct, frozen=True):
    writes: bool  # to the project, temp folders and caches; else only to a private temp folder
    network: Network  # with "loopback", other hosts are reached through the gate

    @property
    def is_read_only(self) -> bool:
        return not self.writes and self.network == "none"


class Gate(Protocol):
    """Decides on other hosts, and records what it refuses. `pid` is 0 where the process is not known."""

    async def admits_host(self, host: str, pid: int, may_ask: bool) -> bool: ...

    async def admits_address(self, ip: str, pid: int, may_ask: bool) -> bool:
        """For a program that goes round the proxy."""

    async def admits_git(self, host: str, path: str, pushes: bool) -> bool:
        """For git over SSH, with the user's keys."""

    def admits_lookup(self, pid: int) -> bool: ...


class DeniedPaths(Struct):
    """What the user's deny rules forbid."""

    rule_against: Callable[[str, bool], str | None]  # takes a path, and whether it is to be changed
    unreadable: Sequence[str]  # the same as regular expressions
    unwritable: Sequence[str]


class Terms(Struct, kw_only=True):
    limits: SandboxLimits
    refusals: Refusals = field(default_factory=Refusals)
    opened: dict[str, Right] = field(default_factory=dict)  # beside what the layout opens
    sockets: Sequence[str] = ()
    gate: Gate | None = None
    denied: DeniedPaths | None = None
    reports_reads: bool = False  # seeing each read takes time; closed files are closed either way
    only_checks_out: bool = False  # so any hook that changes in the work tree was committed
    before_change: Callable[[FileCall], bool] = lambda call: True  # false if it must not happen
    on_unseen_change: Callable[[], None] = lambda: None
    may_steer_git: Callable[[str], bool] = lambda path: False  # by changing that hook or setting

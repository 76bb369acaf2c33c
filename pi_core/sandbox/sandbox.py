"""A session's sandbox: what this machine can enforce, and what all its commands share."""

import os
import shutil
import tempfile
import threading
from functools import cached_property

from pi_core.config.layout import Layout
from pi_core.config.writable import create_caches, temp_folder
from pi_core.sandbox.command_watch import CommandWatch
from pi_core.sandbox.git_settings import Copy
from pi_core.sandbox.neighbours import RESOLVER_SOCKETS, Neighbours, shared_sockets
from pi_core.sandbox.new_caches import NewCaches
from pi_core.sandbox.proxy import Proxy
from pi_core.sandbox.terms import SandboxLimits
from pi_core.sandbox.trial import run_trial
from pi_core.system import procfs
from pi_core.system.path_table import PathTable, Right
from pi_core.system.spawn import CAN_WATCH, MATCHES_PATTERNS

DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts")
GPU_PREFIXES = ("nvidia", "dri", "kfd", "dxg", "accel")


class Sandbox:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.neighbours = Neighbours()
        self.running: set[CommandWatch] = set()
        self.users_git_settings: set[Copy] = set()
        self._places = layout.places
        self._problems: dict[bool, str | None] = {}  # by whether commands may write
        self._tables: dict[bool, tuple[PathTable, PathTable]] = {}
        self._lock = threading.Lock()  # tools start processes from any thread
        self._proxy: Proxy | None = None

    def known_problem(self, limits: SandboxLimits) -> str | None:
        return self._problems.get(limits.writes)

    def problem(self, limits: SandboxLimits) -> str | None:
        """Why processes cannot be confined, if so. The first call runs one to find out."""
        if limits.writes not in self._problems:
            self._problems[limits.writes] = self._prove(limits.writes)
        return self._problems[limits.writes]

    def _prove(self, writes: bool) -> str | None:
        if writes and self._places.holds_private(self._places.root):
            return "the project holds the home folder or pi's own files"
        if writes:
            create_caches(self._places)
            self.layout.refresh()
        return None if self.is_watched else run_trial(self.sockets, watched=False, read_only=not writes)

    @cached_property
    def is_watched(self) -> bool:
        """Whether pi can rule on each system call. It cannot where another program already does."""
        return CAN_WATCH and run_trial(self.sockets, watched=True) is None

    def paths(self, writes: bool) -> PathTable:
        table = self.layout.table(writes)
        if self._tables.get(writes, (None,))[0] is not table:
            extra = [*self._devices, *([self.own_temp] if self.needs_own_temp(writes) else [])]
            self._tables[writes] = table, table.opening(dict.fromkeys(extra, Right.WRITE))
        return self._tables[writes][1]

    def needs_own_temp(self, writes: bool) -> bool:
        """Landlock cannot grant a folder without all that is in it, so new files then need another place."""
        return not writes or MATCHES_PATTERNS or self._places.holds_private(self._temp)

    @cached_property
    def own_temp(self) -> str:
        return tempfile.mkdtemp(prefix="pi-", dir=self._temp if os.path.isdir(self._temp) else None)

    @cached_property
    def sockets(self) -> tuple[str, ...]:
        project = [] if self._places.holds_home else [self._places.root]
        return (*project, *shared_sockets(), *RESOLVER_SOCKETS)

    @cached_property
    def new_caches(self) -> NewCaches:
        return NewCaches(self._places)

    @property
    def proxy(self) -> Proxy:
        with self._lock:
            self._proxy = self._proxy or Proxy(self._places.cwd)
            return self._proxy

    @cached_property
    def _temp(self) -> str:
        return temp_folder()

    @cached_property
    def _devices(self) -> list[str]:
        gpus = (name for name in os.listdir("/dev") if name.startswith(GPU_PREFIXES))
        return [f"/dev/{name}" for name in (*DEVICES, *gpus)]

    def open_files(self) -> dict[bytes, bool]:
        return procfs.files_being_written(
            {session for watch in list(self.running) for session in watch.sessions}
        )

    def rest(self) -> None:
        """An editor keeps many sessions open, and one with no process should hold no thread."""
        if self._proxy and self.is_watched and not self.running:
            self._close_proxy()
            self.neighbours = Neighbours()

    def _close_proxy(self) -> None:
        if self._proxy:
            self._proxy.close()
            self._proxy = None

    def close(self) -> None:
        self.neighbours.end([session for watch in list(self.running) for session in watch.sessions])
        if caches := self.__dict__.pop("new_caches", None):
            caches.close()
        self._close_proxy()
        if scratch := self.__dict__.pop("own_temp", None):
            self._tables = {}
            shutil.rmtree(scratch, ignore_errors=True)

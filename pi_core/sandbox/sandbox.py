"""Starting commands inside the operating system's sandbox."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from pi_core.agent.tool import Spawn
from pi_core.config.places import Places
from pi_core.config.writable import cache_folders, create_caches, shared_temp_folders, temp_folder
from pi_core.sandbox.environment import with_environment
from pi_core.system.confinement import Confinement
from pi_core.system.spawn import spawn_confined

DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"]
# Development databases, the lookup of hosts and users, the system log and Nix's store.
SOCKETS = """
    /run/postgresql /tmp/.s.PGSQL.5432 /run/mysqld /var/lib/mysql /tmp/mysql.sock /run/redis /run/valkey
    /run/nscd /run/systemd/resolve /run/systemd/userdb /var/lib/sss/pipes /run/avahi-daemon /dev/log
    /nix/var/nix/daemon-socket
"""
SOCKET_VARIABLES = ("PGHOST", "MYSQL_UNIX_PORT")
PROOF = "echo a > open/file && ! echo b > file && ! read line < hidden && echo confined"


class SandboxLimits(Struct, frozen=True):
    writes: bool  # to the project, temp folders and caches; else only to a private temp folder
    network: bool

    @property
    def is_read_only(self) -> bool:
        return not (self.writes or self.network)


class Sandbox:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._problems: dict[SandboxLimits, str | None] = {}

    def known_problem(self, limits: SandboxLimits) -> str | None:
        return self._problems.get(limits)

    def problem(self, limits: SandboxLimits) -> str | None:
        """Why processes cannot be confined, if so. The first call runs one to find out."""
        if limits not in self._problems:
            self._problems[limits] = self._prove(limits)
        return self._problems[limits]

    def _prove(self, limits: SandboxLimits) -> str | None:
        if limits.writes and self._places.holds_private(self._places.root):
            return "the project holds the home folder or pi's own files"
        try:
            with tempfile.TemporaryDirectory(prefix="pi-") as name:
                folder = Path(name).resolve()
                (folder / "open").mkdir()
                (folder / "hidden").write_text("secret\n")
                trial = Confinement(
                    [f"{folder}/open"],
                    [f"{folder}/hidden"],
                    [],
                    limits.network,
                    limits.is_read_only,
                    self._sockets,
                )
                pipe = subprocess.PIPE
                shell = spawn_confined(
                    trial, ["/bin/sh", "-c", PROOF], cwd=folder, env={}, stdout=pipe, stderr=pipe
                )
                confined = shell.communicate()[0] == b"confined\n" and not (folder / "file").exists()
        except OSError as error:
            return error.strerror or str(error)
        return None if confined else "a trial command was not confined"

    def spawner(
        self, limits: SandboxLimits, readable: Sequence[str] = (), writable: Sequence[str] = ()
    ) -> Spawn:
        """A stand-in for `Popen` that confines what it starts. The two lists add to what `limits` allow."""
        places = self._places
        # Landlock cannot grant a folder without all that is in it, so new files then need another place.
        own_temp = not limits.writes or places.holds_private(self._temp)
        writable = [*writable, *DEVICES]
        if own_temp:
            writable.append(self._scratch)
        if limits.writes:
            shared = shared_temp_folders(places)
            writable += [places.root, *places.git_folders, self._temp, *shared, *self._caches]
        shown = [*places.shareable, *readable]
        confinement = Confinement(
            writable, places.private, shown, limits.network, limits.is_read_only, self._sockets
        )
        spawn = partial(spawn_confined, confinement)
        return with_environment(spawn, lambda env: env | {"TMPDIR": self._scratch}) if own_temp else spawn

    @cached_property
    def _sockets(self) -> tuple[str, ...]:
        named = [path for name in SOCKET_VARIABLES if os.path.isabs(path := os.environ.get(name, ""))]
        # Not all of a temp folder, where tmux and the SSH agent listen too.
        named = [
            f"{path}/.s.PGSQL.{os.environ.get('PGPORT', 5432)}" if os.path.isdir(path) else path
            for path in named
        ]
        project = [] if self._places.holds_home else [self._places.root]
        return tuple(
            os.path.realpath(path) for path in (*project, *named, *SOCKETS.split()) if os.path.exists(path)
        )

    @cached_property
    def _temp(self) -> str:
        return temp_folder()

    @cached_property
    def _scratch(self) -> str:
        return tempfile.mkdtemp(prefix="pi-", dir=self._temp if os.path.isdir(self._temp) else None)

    @cached_property
    def _caches(self) -> list[str]:
        create_caches(self._places)
        return cache_folders(self._places)

    def close(self) -> None:
        if scratch := self.__dict__.pop("_scratch", None):
            shutil.rmtree(scratch, ignore_errors=True)

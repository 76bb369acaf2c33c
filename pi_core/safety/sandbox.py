"""Starting commands inside the operating system's sandbox."""

import os
import subprocess
import sys
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pi_core.agent.tool import Spawn
from pi_core.safety.confinement import Confinement
from pi_core.safety.places import Places, within

DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"]
# Package managers' caches under the home folder, each with the program that needs it to exist.
CACHES = {
    ".cache": "sh",
    ".npm": "npm",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".local/share/pnpm/store": "pnpm",
    ".bun/install/cache": "bun",
    ".yarn/berry": "yarn",
}
OTHER_CACHES = (
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/.global-cache",
    "Library/Caches",
)
PROOF = "echo a > open/file && ! echo b > file && ! read line < hidden && echo confined"


def _start(confinement: Confinement, *args: Any, **options: Any) -> "subprocess.Popen[bytes]":
    if sys.platform == "darwin":
        from pi_core.safety.seatbelt import spawn
    else:
        from pi_core.safety.landlock import spawn
    return spawn(confinement, *args, **options)


def with_environment(spawn: Spawn, without: set[str], extra: dict[str, str]) -> Spawn:
    def start(*args: Any, env: dict[str, str] | None = None, **options: Any) -> "subprocess.Popen[bytes]":
        kept = {
            name: value for name, value in (os.environ if env is None else env).items() if name not in without
        }
        return spawn(*args, env=kept | extra, **options)

    return start


class Sandbox:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._problems: dict[tuple[bool, bool], str | None] = {}

    def known_problem(self, read_only: bool, network: bool) -> str | None:
        return self._problems.get((read_only, network))

    def problem(self, read_only: bool, network: bool) -> str | None:
        """Why commands cannot be confined, if so. The first call runs one to find out."""
        if (read_only, network) not in self._problems:
            self._problems[read_only, network] = self._prove(read_only, network)
        return self._problems[read_only, network]

    def _prove(self, read_only: bool, network: bool) -> str | None:
        import tempfile

        places = self._places
        if not read_only and any(within(path, places.root) for path in places.private):
            return "the project holds the home folder or pi's own files"
        try:
            with tempfile.TemporaryDirectory(prefix="pi-") as name:
                folder = Path(name).resolve()
                (folder / "open").mkdir()
                (folder / "hidden").write_text("secret\n")
                trial = Confinement([f"{folder}/open"], [f"{folder}/hidden"], [], network, read_only)
                pipe = subprocess.PIPE
                shell = _start(trial, ["/bin/sh", "-c", PROOF], cwd=folder, env={}, stdout=pipe, stderr=pipe)
                confined = shell.communicate()[0] == b"confined\n" and not (folder / "file").exists()
        except OSError as error:
            return error.strerror or str(error)
        return None if confined else "a trial command was not confined"

    def spawner(self, read_only: bool, network: bool) -> Spawn:
        """A stand-in for `Popen` that confines what it starts."""
        places = self._places
        # Landlock cannot grant a folder without all that is in it, so new files then need another place.
        own_temp = read_only or any(within(path, self._temp) for path in places.private)
        writable = [*DEVICES, *([self._scratch] if own_temp else [])]
        if not read_only:
            writable += [places.root, *places.git_folders, self._temp, "/dev/shm", *self._caches]
            writable += (
                ["/private/tmp"] if sys.platform == "darwin" else []
            )  # where TMPDIR is always elsewhere
        confinement = Confinement(writable, places.private, places.shareable, network, read_only)
        return with_environment(
            partial(_start, confinement), set(), {"TMPDIR": self._scratch} if own_temp else {}
        )

    @cached_property
    def _temp(self) -> str:
        return os.path.realpath(os.environ.get("TMPDIR") or "/tmp")

    @cached_property
    def _scratch(self) -> str:
        import tempfile

        return tempfile.mkdtemp(prefix="pi-", dir=self._temp if os.path.isdir(self._temp) else None)

    @cached_property
    def _caches(self) -> list[str]:
        import shutil
        from contextlib import suppress

        home = Path(self._places.home)
        for name, program in CACHES.items():
            if not (home / name).exists() and shutil.which(program):
                with suppress(OSError):  # a command could not create it from inside
                    (home / name).mkdir(parents=True)
        folders = [home / name for name in (*CACHES, *OTHER_CACHES)]
        folders += [Path(moved)] if (moved := os.environ.get("XDG_CACHE_HOME")) else []
        return [os.path.realpath(folder) for folder in folders]

    def close(self) -> None:
        if scratch := self.__dict__.pop("_scratch", None):
            import shutil

            shutil.rmtree(scratch, ignore_errors=True)

"""Runs git for undo: never from a place that commands can write, and with no hook."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pi_core.config.programs import find_program, trusted_environment

SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false", "gc.auto=0")


class Git:
    """Methods raise `OSError`."""

    def __init__(self, folder: bytes, project: Path, *settings: str, umask: int = -1) -> None:
        self.folder = folder
        self._project = project
        self._options = [word for setting in (*SETTINGS, *settings) for word in ("-c", setting)]
        self._umask = umask

    @contextmanager
    def start(self, *args: str | bytes) -> Iterator["subprocess.Popen[bytes]"]:
        inherited = trusted_environment(self._project)
        env = {name: value for name, value in inherited.items() if not name.startswith("GIT_")}
        if not (program := find_program("git", self._project)):
            raise OSError("git is not installed")
        # The work tree is named only so that paths count from the top. Nothing is read there.
        command = [program, "--git-dir", self.folder, "--work-tree=/", *self._options, *args]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command,
            cwd="/",
            env=env | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            umask=self._umask,
            start_new_session=True,
        ) as git:
            yield git

    def run(self, *args: str | bytes, input: bytes = b"") -> bytes:
        with self.start(*args) as git:
            return finish(git, input)


def finish(git: "subprocess.Popen[bytes]", data: bytes = b"") -> bytes:
    output, errors = git.communicate(data)
    if git.returncode:
        raise OSError(f"git failed: {errors.decode(errors='replace').strip()}")
    return output

"""File contents, kept by git in an object store that only pi uses."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

from pi_core.config.programs import find_program, trusted_environment
from pi_core.system.files import make_private_dir
from pi_core.system.imports import importing

OPTIONS = ("-c", "core.compression=1", "-c", "core.fsmonitor=false", "-c", "core.sharedRepository=false")


def blob_id(data: bytes) -> bytes:
    with importing("hashlib"):
        import hashlib

    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest().encode()


class Objects:
    """Bytes go in and out through pipes, so no attribute, filter or line-ending setting can alter them.

    Git never opens the project's own repository, whose settings a command may have written.
    """

    def __init__(self, folder: Path, project: Path) -> None:
        self._folder = folder
        self._project = project

    @contextmanager
    def _git(self, *args: str | bytes, cwd: bytes | None = None) -> Iterator["subprocess.Popen[bytes]"]:
        if not (self._folder / "HEAD").exists():
            for name in ("objects/pack", "refs"):
                make_private_dir(self._folder / name)
            (self._folder / "HEAD").touch(0o600)
            (self._folder / "HEAD").write_text("ref: refs/heads/main\n")
        inherited = trusted_environment(self._project)
        env = {name: value for name, value in inherited.items() if not name.startswith("GIT_")}
        if not (program := find_program("git", self._project)):
            raise OSError("git is not installed")
        command = [program, "--git-dir", os.fspath(self._folder), *OPTIONS, *args]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            umask=0o077,
            start_new_session=True,
        ) as git:
            yield git

    def _run(self, *args: str | bytes, lines: Iterable[bytes] = (), cwd: bytes | None = None) -> bytes:
        with self._git(*args, cwd=cwd) as git:
            return _finish(git, b"".join(line + b"\n" for line in lines))

    def save(self, contents: Iterator[bytes]) -> None:
        """Store each under its `blob_id`. With nothing to store, no process starts."""
        data = next(contents, None)
        if data is None:
            return
        with self._git("fast-import", "--quiet", "--depth=0") as git:
            assert git.stdin
            with suppress(BrokenPipeError):  # git's own message says more
                while data is not None:
                    git.stdin.write(b"blob\ndata %d\n%b\n" % (len(data), data))
                    data = next(contents, None)
            _finish(git, b"")

    def load(self, ids: Iterable[bytes]) -> dict[bytes, bytes]:
        """The contents that the store holds, of those asked for."""
        output = BytesIO(self._run("cat-file", "--batch", lines=set(ids)))
        contents = {}
        while header := output.readline().split():
            if header[1] == b"blob":
                contents[header[0]] = output.read(int(header[2]))
                output.read(1)
        return contents

    def ignored(self, root: bytes) -> set[bytes]:
        """What git would ignore in `root`; a wholly ignored folder stands for its files."""
        local = os.path.join(root, b".git/info/exclude")
        options: list[str | bytes] = [b"--exclude-from=" + local] if os.path.isfile(local) else []
        options += ["-z", "--others", "--ignored", "--exclude-standard", "--directory"]
        listing = self._run("--work-tree=.", "ls-files", *options, cwd=root)
        return {path.rstrip(b"/") for path in listing.split(b"\0")}

    def size(self) -> int:
        return sum(file.stat().st_size for file in self._folder.glob("objects/*/*"))

    def keep_only(self, ids: set[bytes]) -> None:
        found = self._run("cat-file", "--batch-check", lines=ids).splitlines()
        held = [line.split()[0] for line in found if not line.endswith(b"missing")]
        pack = self._run("pack-objects", "-q", "--window=0", f"{self._folder}/objects/pack/pack", lines=held)
        for file in self._folder.glob("objects/*/*"):
            if pack.decode().strip() not in file.name:
                file.unlink()


def _finish(git: "subprocess.Popen[bytes]", data: bytes) -> bytes:
    output, errors = git.communicate(data)
    if git.returncode:
        raise OSError(f"git failed: {errors.decode(errors='replace').strip()}")
    return output

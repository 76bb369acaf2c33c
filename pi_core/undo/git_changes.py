"""The files on disk against a commit.

Git only lists names and hands out stored contents. It is never asked to compare a file, since it would run
the filters and diff drivers that the repository names.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pi_core.config.git import git_folder
from pi_core.errors import UsageError
from pi_core.undo.change_set import ChangedFile, ChangeSet, compare_file
from pi_core.undo.git import Git
from pi_core.undo.objects import LARGE_BYTES, batch_contents, blob_id
from pi_core.undo.outcome import is_repository
from pi_core.undo.present import Present
from pi_core.undo.states import FileState, is_file, show

USUAL_BASES = ("main", "master", "trunk", "develop", "origin/HEAD", "origin/main", "origin/master")
SUBMODULE = 0o160000
CONVERSIONS = ("filter", "working-tree-encoding", "ident")
_INDEX_ENTRY = re.compile(
    rb"(\S) (\d+) (\w+) (\d)\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+).*\n"
)
Entry = tuple[int, bytes]  # a mode and an object's id


class GitChanges:
    """Methods raise `OSError`, or `UsageError` if there is nothing to compare with."""

    def __init__(self, present: Present, is_chosen: Callable[[bytes], bool]) -> None:
        self._present, self._is_chosen = present, is_chosen
        root = Path(os.fsdecode(present.root))
        self._folder = os.fsencode(git_folder(root))
        if not is_repository(self._folder):
            raise UsageError("This folder is in no git repository. The session's changes need none.")
        self._git = Git(self._folder, root)

    def working_tree(self) -> ChangeSet:
        return ChangeSet("working tree", list(self._against(self._commit("HEAD"))))

    def branch(self, base: str) -> ChangeSet:
        """From where it left `base`, with what is not yet committed."""
        base = base or self._nearest_base()
        if not (commit := self._commit(base)):
            raise UsageError(f"There is no branch or commit {base!r}. Name another as the base.")
        if not (fork := self._ask("merge-base", "HEAD", commit)):
            raise UsageError(f"This branch shares no commit with {base}. Name another as the base.")
        return ChangeSet(f"branch against {base}", list(self._against(fork)))

    def _run(self, *args: str, input: bytes = b"") -> bytes:
        root = self._present.root
        return self._git.run("-C", root, b"--work-tree=" + root, *args, input=input)

    def _ask(self, *args: str) -> str:
        """Empty if git has no answer."""
        with suppress(OSError):
            return show(self._run(*args)).strip()
        return ""

    def _commit(self, name: str) -> str:
        return self._ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def _nearest_base(self) -> str:
        current = self._ask("symbolic-ref", "-q", "--short", "HEAD")
        distances = {
            name: int(count)
            for name in USUAL_BASES
            if name != current and (count := self._ask("rev-list", "--count", f"{name}..HEAD", "--"))
        }
        if not distances:
            raise UsageError("No base was found for this branch. Name one, as in: /diff branch release")
        return min(distances, key=distances.__getitem__)

    def _against(self, commit: str) -> Iterator[ChangedFile]:
        listing = self._run("ls-tree", "-rz", commit) if commit else b""
        old = {
            path: (int(mode, 8), blob)
            for mode, blob, path in re.findall(rb"(\d+) \w+ (\w+)\t([^\0]+)\0", listing)
        }
        tracked = self._index()
        untracked = self._run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]
        paths = [
            path
            for path in sorted({*old, *tracked, *untracked})
            if (path not in old or tracked.get(path) != old[path])
            and not (path in old and old[path][0] == SUBMODULE)
            and not {b"", b"..", b".git"} & set(path.lower().split(b"/"))  # a tree can hold any name
            and self._is_chosen(path)
        ]
        contents = self._contents({old[path][1] for path in paths if path in old})
        attributes = self._attributes(paths)
        autocrlf = self._ask("config", "--type=bool-or-str", "core.autocrlf")
        trusts_modes = self._ask("config", "--type=bool", "core.fileMode") != "false"
        for path in paths:
            now = state if is_file(state := self._present.state(path)) else None
            after = self._present.small_content(path)
            if path not in old:
                file = now and compare_file(path, None, now, b"", after)
            else:
                mode, blob = old[path]
                before = contents.get(blob)
                if before is not None and stat.S_ISREG(mode):
                    before = _as_checked_out(before, after if now else None, attributes[path], autocrlf)
                if now and (_git_mode(now.mode) == mode or (not trusts_modes and stat.S_ISREG(now.mode))):
                    mode = now.mode  # git keeps only one of the permission bits
                state = FileState(mode, blob if before is None else blob_id(before))
                file = compare_file(path, state, now, before, after)
                if file and before is None and blob in contents:
                    file.note = "Git converts this file when it stores it: not shown"
            if file:
                yield file

    def _index(self) -> dict[bytes, Entry | None]:
        """For each tracked path, its entry if the file is known to be as git last saw it."""
        listing = self._run("ls-files", "-z", "-t", "--stage", "--debug")
        written = os.stat(self._folder + b"/index").st_mtime_ns if listing else 0
        entries: dict[bytes, Entry | None] = {}
        for tag, mode, blob, stage, path, *numbers in _INDEX_ENTRY.findall(listing):
            changed, changed_ns, modified, modified_ns, size = map(int, numbers)
            seen = (changed * 10**9 + changed_ns, modified * 10**9 + modified_ns, size)
            status = self._present.status(path)
            if status is None:
                is_known = tag == b"S"  # left out of a sparse checkout
            else:
                is_known = (status.st_ctime_ns, status.st_mtime_ns, status.st_size) == seen
                is_known &= status.st_mtime_ns < written  # else it may have changed within the same tick
            entries[path] = (int(mode, 8), blob) if is_known and stage == b"0" else None
        return entries

    def _contents(self, blobs: set[bytes]) -> dict[bytes, bytes]:
        """But for large ones."""
        sizes = self._run("cat-file", "--batch-check", input=b"".join(blob + b"\n" for blob in blobs))
        small = [blob for blob, size in re.findall(rb"(\w+) blob (\d+)", sizes) if int(size) <= LARGE_BYTES]
        return batch_contents(
            self._run("cat-file", "--batch", input=b"".join(blob + b"\n" for blob in small))
        )

    def _attributes(self, paths: list[bytes]) -> dict[bytes, dict[str, str]]:
        names = b"".join(path + b"\0" for path in paths)
        output = self._run("check-attr", "-z", "--stdin", "text", "eol", *CONVERSIONS, input=names)
        found: dict[bytes, dict[str, str]] = {path: {} for path in paths}
        for path, name, value in re.findall(rb"([^\0]+)\0([^\0]+)\0([^\0]*)\0", output):
            if value != b"unspecified":
                found[path][show(name)] = show(value)
        return found


def _git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return stat.S_IFLNK
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)


def _as_checked_out(
    stored: bytes, on_disk: bytes | None, attributes: dict[str, str], autocrlf: str
) -> bytes | None:
    """With the line ends that the file has on disk. `None` if only a filter could tell."""
    if any(attributes.get(name, "unset") != "unset" for name in CONVERSIONS):
        return None
    is_converted = "text" in attributes or "eol" in attributes or autocrlf in ("true", "input")
    if not is_converted or attributes.get("text") == "unset" or b"\r" in stored or b"\0" in stored:
        return stored
    if on_disk:
        has_crlf = b"\r\n" in on_disk
    else:
        has_crlf = attributes.get("eol", "crlf" if autocrlf == "true" else "lf") == "crlf"
    return stored.replace(b"\n", b"\r\n") if has_crlf else stored

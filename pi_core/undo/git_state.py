"""A repository's HEAD, refs, stash and index, as entries that a step holds beside its files.

Git rewrites the files behind these without changing their meaning, as when it packs refs or refreshes the
index. So git is asked for them, and git puts them back. A merge or rebase under way is plain files.
"""

import os
import re
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pi_core.config.git import read_small
from pi_core.undo.git import Git
from pi_core.undo.states import Changes, FileState, PathChange, read

Part = Literal["refs", "index"]
Listing = dict[bytes, bytes]  # values by name: `HEAD`, a ref's, or `index/` and a path
HEAD, STASH, INDEX, BRANCHES, TRACKING = b"HEAD", b"refs/stash", b"index/", b"refs/heads/", b"refs/remotes/"
SYMBOLIC = b"ref: "
OPERATIONS = {
    b"MERGE_HEAD": "merge",
    b"rebase-merge": "rebase",
    b"rebase-apply": "rebase",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"REVERT_HEAD": "revert",
    b"BISECT_LOG": "bisection",
}
PLAINEST_INDEX, INTENT_TO_ADD = b"DIRC\0\0\0\2", 1 << 29
ENTRY_MODE = 0  # no file has it
_REF_FILES = rb"(HEAD|packed-refs|(refs|logs|reftable)(/.*)?)(\.lock|\.new)?"
_INDEX_FILES = rb"(shared)?index([._].*)?"
_SCRATCH_FILES = rb"(FETCH_HEAD|ORIG_HEAD|AUTO_MERGE|\w+_EDITMSG|gc\..*|info/refs.*|.*\.lock)"
_STORES = rb"(objects|lfs|rr-cache)(/.*)?"
_LISTED_FROM = re.compile(rb"index|sharedindex\.\w+|config")
REASON = "pi: undo or redo"
_latest_index: dict[tuple[int, ...], Listing] = {}  # at most one, by its version


def key(folder: bytes, name: bytes) -> bytes:
    """No path holds a NUL, so the two cannot be confused."""
    return b"%b\0%b" % (folder, name)


def is_key(path: bytes) -> bool:
    return b"\0" in path


def split_key(path: bytes) -> tuple[bytes, bytes]:
    folder, _, name = path.partition(b"\0")
    return folder, name


def part_stored_in(name: bytes) -> Part | None:
    """For a path inside a git folder."""
    return "refs" if re.fullmatch(_REF_FILES, name) else "index" if re.fullmatch(_INDEX_FILES, name) else None


def is_scratch(name: bytes) -> bool:
    return re.fullmatch(_SCRATCH_FILES, name) is not None


def is_stored_content(name: bytes) -> bool:
    """What is added there harms nothing, and a later commit may count on it."""
    return re.fullmatch(_STORES, name) is not None


def as_state(value: bytes | None) -> FileState | None:
    return None if value is None else FileState(ENTRY_MODE, value)


def differing_names(one: Listing, other: Listing) -> set[bytes]:
    return set() if one is other else {name for name, _ in one.items() ^ other.items()}


def differences(folder: bytes, before: Listing, after: Listing) -> Changes:
    return {
        key(folder, name): PathChange(as_state(before.get(name)), as_state(after.get(name)))
        for name in differing_names(before, after)
    }


class Repository:
    """Methods raise `OSError`."""

    def __init__(self, folder: bytes, project: Path) -> None:
        self.folder = folder
        self.git = Git(folder, project)

    @property
    def common(self) -> bytes:
        """The folder that holds the refs: another one for a linked work tree."""
        named = read_small(os.fsdecode(self.folder + b"/commondir")).strip()
        return os.path.realpath(os.path.join(self.folder, os.fsencode(named)))

    def read(self, part: Part) -> Listing:
        """The result may be shared, so it must not be changed."""
        return self._refs() if part == "refs" else self._index()

    def _refs(self) -> Listing:
        refs = {HEAD: self._head()}
        if self.common == self.folder:
            for line in self.git.run(
                "for-each-ref", "--format=%(refname) %(objectname) %(symref)"
            ).splitlines():
                name, value, target = line.split(b" ")
                refs[name] = SYMBOLIC + target if target else value
            if STASH in refs:
                refs[STASH] = self.git.run("log", "-g", "--format=%H %gs", STASH, "--") or refs[STASH] + b" "
        return refs

    def _head(self) -> bytes:
        head = os.fsencode(read_small(os.fsdecode(self.folder + b"/HEAD")).strip())
        if re.fullmatch(rb"ref: refs/[^.]\S*(?<!/\.invalid)|[0-9a-f]{40,}", head):
            return head
        with suppress(OSError):  # with the reftable format, only git can tell
            return SYMBOLIC + self.git.run("symbolic-ref", "HEAD").strip()
        return self.git.run("rev-parse", "--verify", "HEAD").strip()

    def _index(self) -> Listing:
        """Even `git status` may rewrite the index, and listing a large one takes longer than that."""
        version = self._index_version()
        if (entries := _latest_index.get(version)) is None:
            output = self.git.run("ls-files", "-z", "--stage", "-v")
            entries = _index_entries(output, tuple(self._announced()))
            _latest_index.clear()
            if version and version == self._index_version():
                _latest_index[version] = entries
        return entries

    def _index_version(self) -> tuple[int, ...]:
        """From the contents of all that the listing depends on. Empty if they cannot be read."""
        try:
            names = sorted(filter(_LISTED_FROM.fullmatch, os.listdir(self.folder)))
            paths = (b"%b/%b" % (self.folder, name) for name in names)
            return tuple(hash((path, read(path, stat.S_IFREG))) for path in paths)
        except OSError:
            return ()

    def _announced(self) -> list[bytes]:
        """The paths of `git add -N`, which the plainest kind of index cannot hold."""
        with suppress(FileNotFoundError), open(self.folder + b"/index", "rb") as index:
            if index.read(len(PLAINEST_INDEX)) != PLAINEST_INDEX:
                details = self.git.run("ls-files", "-z", "--debug")
                entries = re.findall(rb"([^\0]+)\0(?:  .*\n)*?  .*flags: (\w+)\n", details)
                return [path for path, flags in entries if int(flags, 16) & INTENT_TO_ADD]
        return []

    def lacks_objects(self, goals: dict[bytes, bytes | None]) -> bool:
        """As it may once git has collected its garbage. A submodule's commit is not expected here."""
        lines = (
            line
            for value in goals.values()
            for line in (value or b"").splitlines()
            if b" 160000 " not in line
        )
        ids = {found[1] for line in lines if (found := re.match(rb"(?:\w \d+ )?([0-9a-f]{40,})", line))}
        return bool(ids) and b" missing" in self.git.run(
            "cat-file", "--batch-check", input=b"\n".join(ids) + b"\n"
        )

    def write(self, goals: dict[bytes, bytes | None]) -> None:
        if STASH in goals:  # first, since the files may hold the only other copy
            self._write_stash((goals[STASH] or b"").splitlines()[::-1])
        self._write_index(
            {name[len(INDEX) :]: goal for name, goal in goals.items() if name.startswith(INDEX)}
        )
        refs = {name: goal for name, goal in goals.items() if not name.startswith(INDEX) and name != STASH}
        symbolic = {name: goal for name, goal in refs.items() if goal and goal.startswith(SYMBOLIC)}
        # `a/b` can only be made once `a` is gone, and git refuses HEAD and its branch in one go.
        deleted = [b"delete " + name for name, goal in refs.items() if goal is None and name != HEAD]
        plain = {name: goal for name, goal in refs.items() if goal and name not in symbolic}
        head = [b"update HEAD " + plain.pop(HEAD)] if HEAD in plain else []
        for orders in (deleted, [b"update %b %b" % pair for pair in plain.items()], head):
            if orders:
                self.git.run(
                    "update-ref", "--no-deref", "-m", REASON, "--stdin", input=b"\n".join(orders) + b"\n"
                )
        for name, goal in symbolic.items():
            self.git.run("symbolic-ref", "-m", REASON, name, goal.removeprefix(SYMBOLIC))

    def _write_stash(self, goal: list[bytes]) -> None:
        """Oldest first. Entries are added before any is dropped, so that a failure loses none."""
        now = self._refs().get(STASH, b"").splitlines()[::-1]
        missing, extra = list(goal), []
        for position, line in enumerate(now):
            if missing[:1] == [line]:
                del missing[0]
            else:
                extra.append(position)
        for commit, _, message in (line.partition(b" ") for line in missing):
            self.git.run("update-ref", "--create-reflog", "-m", message or REASON, STASH, commit)
        if not goal:
            self.git.run("update-ref", "-d", STASH)
        for position in extra if goal else ():  # the oldest first, so that the others keep their numbers
            number = len(now) + len(missing) - 1 - position
            self.git.run("reflog", "delete", "--updateref", "--rewrite", b"%b@{%d}" % (STASH, number))

    def _write_index(self, goals: dict[bytes, bytes | None]) -> None:
        if not goals:
            return
        width = 64 if b"sha256" in self.git.run("rev-parse", "--show-object-format") else 40
        orders = [b"0 %b\t%b\0" % (b"0" * width, path) for path in goals]
        lines = [(path, line) for path, goal in goals.items() for line in (goal or b"").splitlines()]
        orders += [b"%b\t%b\0" % (line[2:], path) for path, line in lines if line[:1] != b"N"]
        self.git.run("update-index", "-z", "--replace", "--index-info", input=b"".join(orders))
        for flags, option in ((b"Ss", "--skip-worktree"), (b"hs", "--assume-unchanged")):
            if paths := [path + b"\0" for path, line in lines if line[0] in flags]:
                self.git.run("update-index", option, "-z", "--stdin", input=b"".join(paths))
        if announced := [(path, line) for path, line in lines if line[:1] == b"N"]:
            self._announce(announced)

    def _announce(self, entries: list[tuple[bytes, bytes]]) -> None:
        """Only `git add` can, and it wants to see the files."""
        with tempfile.TemporaryDirectory(prefix="pi-") as folder:
            for path, line in entries:
                (file := Path(folder, os.fsdecode(path))).parent.mkdir(parents=True, exist_ok=True)
                file.touch(0o755 if b" 100755 " in line else 0o644)
            self.git.run("-C", folder, f"--work-tree={folder}", "add", "-Nf", "--ignore-removal", ".")


@lru_cache(maxsize=1)  # an index that git has only refreshed gives the same output
def _index_entries(output: bytes, announced: tuple[bytes, ...]) -> Listing:
    """Each path has a line for each stage: a flag, a mode, an object and the stage."""
    entries: Listing = {}
    for line in output.split(b"\0")[:-1]:
        entry, _, path = line.partition(b"\t")
        name = INDEX + path
        entries[name] = entries[name] + entry + b"\n" if name in entries else entry + b"\n"
    for path in announced:
        entries[INDEX + path] = b"N" + entries[INDEX + path][1:]
    return entries


def by_repository(paths: Iterable[bytes]) -> dict[bytes, list[bytes]]:
    """The names among these keys, by git folder."""
    names = defaultdict(list)
    for folder, name in map(split_key, filter(is_key, paths)):
        names[folder].append(name)
    return names

"""Saves each file just before one of pi's own processes or tools changes it. Nothing else is looked at."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pi_core.system.watcher import FileAction
from pi_core.undo.git_tracker import GitTracker
from pi_core.undo.objects import LARGE_BYTES, Keeping, Objects
from pi_core.undo.outcome import Before, Comparison, is_repository
from pi_core.undo.rebuildable import BYTECODE_FOLDER, Rebuildable, is_bytecode
from pi_core.undo.states import UNKNOWN, Changes, PathChange, relative, status_of
from pi_core.undo.steps import GitSaved, Record, Saved, Settled

LIKELY_BUILT = (b"/node_modules", b"/.venv")
KEEPING: dict[FileAction, Keeping] = {"remove": "link", "mode": "nothing"}


class Unsavable(Exception):
    def __init__(self, path: bytes, cause: OSError) -> None:
        self.path, self.cause = os.fsdecode(path), cause.strerror or str(cause)


class Author:
    """One call. It is live until it returns, and for good if it leaves a job."""

    is_live = True


class Zone(NamedTuple):
    """What is known of a folder whose files are covered."""

    repository: bytes = b""  # the git folder that it is, or lies in
    is_new: bool = False


def _mark(path: bytes) -> object:
    """Changes when the file is saved, but not when it gains or loses another name."""
    with suppress(OSError):
        if status := status_of(path):
            return (
                status.st_mode
                if stat.S_ISDIR(status.st_mode)
                else (status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode)
            )
    return None


class Tracker:
    """Paths are absolute. It is for one thread at a time."""

    def __init__(self, root: bytes, objects: Objects, log: Callable[[Record], None]) -> None:
        self._root, self._objects, self._log = root, objects, log
        self._project = Path(os.fsdecode(root))
        self.tops: set[bytes] = set()  # all that is covered lies in these
        self.pushed = False
        self.author = Author()  # of the call that is being reported
        self.dissolved: set[bytes] = set()  # git folders that were deleted or moved during this step
        self._before = Before(dissolved=self.dissolved)
        self._git = GitTracker(
            self._project, lambda place, listing: log(GitSaved(relative(place[0], root), place[1], listing))
        )
        self._authors: dict[bytes, Author] = {}
        self._recent: set[bytes] = set()
        self._aging: set[bytes] = set()
        self._finished: dict[bytes, object] = {}  # the marks of those that pi's processes have closed
        self._owed: set[int] = set()  # inodes of large files that were only moved or relabelled so far
        self._names_by_inode: defaultdict[int, set[bytes]] | None = None  # some may be out of date
        self._forget_folders()

    def _forget_folders(self) -> None:
        self._zones: dict[bytes, Zone | None] = {}
        self._rebuildable = Rebuildable(self._project)

    @property
    def is_idle(self) -> bool:
        return not (self._before.files or self._before.git)

    def before_tool(self, path: bytes) -> None:
        """A file tool's one file is saved wherever it is, with the folders that it lacks."""
        missing = [path]
        while not os.path.lexists(folder := os.path.dirname(missing[-1])):
            missing.append(folder)
        for each in reversed(missing):
            self._touch(each, Zone(), "copy", in_place=True)

    def before_call(self, action: FileAction, path: bytes, source: bytes) -> None:
        """Raises `Unsavable`."""
        if action == "attributes":
            self._reopen(path)
        elif action == "move":
            self._move(source, path)
        elif zone := self._zone_of(path):
            is_removal, in_place = action == "remove", action in ("write", "mode")
            self._touch(path, zone, KEEPING.get(action, "copy"), in_place, is_leaving=is_removal)
        if action == "link":
            self._note_names(source, *filter(self._zone_of, (source, path)))

    def _zone_of(self, path: bytes) -> Zone | None:
        folder, _, name = path.rpartition(b"/")
        if name == BYTECODE_FOLDER:
            return self._zone(path)
        zone = self._zone(folder)
        if zone is None and folder.endswith(b"/" + BYTECODE_FOLDER) and not is_bytecode(path):
            return self._zone(folder.rpartition(b"/")[0])
        return zone or (Zone() if path in self.tops else None)

    def _zone(self, folder: bytes) -> Zone | None:
        if folder not in self._zones:
            self._zones[folder] = self._classify(folder)
        return self._zones[folder]

    def _classify(self, folder: bytes) -> Zone | None:
        is_new = self._before.files.get(folder, UNKNOWN) is None
        above = Zone() if folder in self.tops else folder and self._zone(folder.rpartition(b"/")[0])
        if not above:
            return None
        if is_new and folder.endswith(LIKELY_BUILT):
            return None  # following each file would slow an install; `settle` looks for its marker
        if is_new and not folder.endswith(BYTECODE_FOLDER):
            return Zone(above.repository, is_new=True)
        if is_repository(folder):
            self._before.repositories.add(folder)
            return Zone(folder)
        may_be_built = not above.repository and folder not in self.tops
        return None if may_be_built and self._rebuildable.is_folder(folder) else Zone(above.repository)

    def _move(self, source: bytes, target: bytes) -> None:
        leaving, arriving = self._zone_of(source), self._zone_of(target)
        if not (leaving or arriving):
            return
        is_tree = os.path.isdir(source) and not os.path.islink(source)
        if arriving:
            self._touch(target, arriving, "link")
        is_new = self._before.files.get(target, UNKNOWN) is None
        for path in (source, *self._covered_in(source)) if is_tree else (source,):
            if zone := leaving and self._zone_of(path):
                self._touch(path, zone, "nothing" if arriving else "copy", is_leaving=True)
            if arriving and path != source:
                self._touch(target + path[len(source) :], Zone(is_new=is_new), "link")
            if arriving:
                self._note_names(path, target + path[len(source) :])
        if is_tree:
            self._forget_folders()

    def _covered_in(self, top: bytes) -> Iterator[bytes]:
        for folder, folders, files in os.walk(top):
            if folder not in self.tops and self._rebuildable.is_folder(folder, folders + files):
                folders.clear()
            else:
                yield from (b"%b/%b" % (folder, name) for name in folders + files)

    def _touch(
        self, path: bytes, zone: Zone, keeping: Keeping, in_place: bool = False, is_leaving: bool = False
    ) -> None:
        try:
            if zone.repository and self._is_left_to_git(path, zone.repository, in_place, is_leaving):
                return
            self._reopen(path)
            is_known = path in self._before.files
            if is_known and not (self._owed or in_place):
                return
            status = status_of(path)
            if not is_known:
                self._save(path, status, keeping, zone)
            if status and status.st_ino in self._owed and keeping != "nothing":
                self._objects.state_of(path, status, keeping)
                self._owed.discard(status.st_ino)
            if status and status.st_nlink > 1 and stat.S_ISREG(status.st_mode) and in_place:
                self._touch_other_names(status)
        except FileNotFoundError:
            return  # it has gone meanwhile
        except OSError as error:
            if os.path.isfile(path):
                raise Unsavable(path, error) from None

    def _save(self, path: bytes, status: os.stat_result | None, keeping: Keeping, zone: Zone) -> None:
        if status and keeping == "nothing":
            if status.st_size > LARGE_BYTES:
                self._owed.add(status.st_ino)
            else:
                keeping = "copy"
        state = status and self._objects.state_of(path, status, keeping)
        if state:
            self._log(Saved(relative(path, self._root), state))
        elif not zone.is_new:  # else the folder stands for it, should pi be killed
            with suppress(OSError):
                self._log(Saved(relative(path, self._root), None))
        self._before.files[path] = state
        self._reopen(path)
        if self._zones.get(path) and not state:
            del self._zones[path]

    def _touch_other_names(self, status: os.stat_result) -> None:
        """A hard link changes with the file. Only this looks at the whole project, once for a command."""
        if self._names_by_inode is None:
            self._names_by_inode = defaultdict(set)
            for path in (path for top in self.tops for path in self._covered_in(top)):
                if (other := status_of(path)) and other.st_nlink > 1:
                    self._names_by_inode[other.st_ino].add(path)
        for path in self._names_by_inode[status.st_ino]:
            if (other := status_of(path)) and other.st_ino == status.st_ino:
                self._reopen(path)
                if path not in self._before.files:
                    self._save(path, other, "copy", Zone())

    def _note_names(self, file: bytes, *names: bytes) -> None:
        """The file is about to have these names."""
        if (known := self._names_by_inode) is not None:
            try:
                known[os.lstat(file).st_ino].update(names)
            except OSError:  # such as one that has no name yet
                self._names_by_inode = None

    def _is_left_to_git(self, path: bytes, repository: bytes, in_place: bool, is_leaving: bool) -> bool:
        name = path[len(repository) + 1 :]
        is_listed = self._git.touch(self._before, repository, name, may_begin=not is_leaving)
        if is_leaving and name == b"HEAD":  # another may take its place
            self.dissolved.add(repository)
        # Copying a large index for each `git add` would serve only if the repository were then deleted.
        return (
            is_listed
            and repository == self._root + b"/.git"
            and name == b"index"
            and not (in_place or is_leaving)
        )

    def _reopen(self, path: bytes) -> None:
        """If someone else has saved the file since pi closed it, their version is where undo stops."""
        if path in self._finished and self._finished.pop(path) != _mark(path):
            change = PathChange(self._before.files.pop(path), UNKNOWN)
            self._log(Settled({relative(path, self._root): change}, [], is_partial=True))
        if path in self._before.files:
            self._aging.discard(path)
            self._recent.add(path)
            self._authors[path] = self.author

    def tick(self, open_files: Callable[[], Collection[bytes]]) -> bool:
        """Notes the files that pi's processes are done with. Returns whether any was asked for lately.

        Such a one may not be open yet, so it waits for the next tick.
        """
        self._git.tick(self._before)
        still = self._aging.intersection(open_files()) if self._aging else set()
        self._finished |= {path: _mark(path) for path in self._aging - still}
        is_active = bool(self._recent)
        self._aging, self._recent = self._recent | still, set()
        return is_active

    @property
    def has_finished(self) -> bool:
        return bool(self._finished or self._before.git)

    def settle(self, open_files: Collection[bytes] = ()) -> None:
        """Logs what has come of the calls so far. Files that a live process may yet write stay followed."""
        before, finished = self._before, self._finished
        for folder in [path for path, old in before.files.items() if not old and path.endswith(LIKELY_BUILT)]:
            if not os.path.islink(folder):
                before.files = dict.fromkeys(self._covered_in(folder)) | before.files
        comparison = Comparison(
            self._root, self._objects, before, lambda path: path in finished and finished[path] != _mark(path)
        )
        changes = comparison.changes(self.pushed)
        self._pay_debts(changes)
        live = {
            path for path in self._recent | self._aging if self._authors[path].is_live or path in open_files
        }
        live = {path for path in live if b"/.git/" not in path and not comparison.leaves_out(path)}
        states = {path: changes.get(relative(path, self._root)) for path in live}
        followed = {path: change.after if change else before.files[path] for path, change in states.items()}
        self._before, self._finished = Before(followed, dissolved=self.dissolved), {}
        self._recent, self._aging, self._owed, self.pushed = (
            self._recent & live,
            self._aging & live,
            set(),
            False,
        )
        self._authors = {path: self._authors[path] for path in live}
        self._names_by_inode = None
        self._forget_folders()
        self._log(Settled(changes, []))

    def _pay_debts(self, changes: Changes) -> None:
        """A large file that was moved is its own copy, unless it went where undo does not look."""
        owed = self._owed - {change.after.inode for change in changes.values() if change.after}
        for path in self._before.files if owed else ():
            with suppress(OSError):
                if (status := status_of(path)) and status.st_ino in owed:
                    self._objects.state_of(path, status, "copy")

    def begin_step(self, logs: Container[bytes] | None) -> None:
        """After `settle`. For a new prompt, what is still followed is saved anew, but for `logs`."""
        self.dissolved.clear()
        if logs is None:
            return
        for path in list(self._before.files):
            del self._before.files[path]
            self._recent.discard(path)
            self._aging.discard(path)
            if path not in logs:
                self.author = self._authors[path]
                with suppress(Unsavable):
                    self._touch(path, Zone(), "copy")

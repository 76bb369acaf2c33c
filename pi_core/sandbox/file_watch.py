"""Rules on what a command does to files, and says exactly what was refused."""

import errno
import os
import re
from collections.abc import Iterator

from pi_core.config.layout import Layout
from pi_core.config.places import has_secret_name
from pi_core.sandbox.git_guard import GitGuard
from pi_core.sandbox.new_caches import NewCaches
from pi_core.sandbox.new_paths import NewPaths
from pi_core.sandbox.refusals import Refusal
from pi_core.sandbox.terms import DeniedPaths, Terms
from pi_core.system.path_table import PathTable, Right
from pi_core.system.watcher import DONE, PROCEED, FileCall, Ruling

READING = ("read", "list")
CREATING = ("mkdir", "symlink", "link")
IN_PLACE = ("write", "mode", "attributes")  # the others change the folder that holds the path
ROUTINE = r"""(?x)
    /(proc|sys|dev|run)/.* | .*/(_tmp_\w+|\.global-cache-journal|\.\w*(profile|shrc))
    | .*/(__pycache__|\.pki|dconf|\.config/(chromium|google-chrome)|\.local/share/mamba)(/.*)?
"""


class FileWatch:
    def __init__(
        self,
        layout: Layout,
        paths: PathTable,
        terms: Terms,
        git: GitGuard,
        new_paths: NewPaths,
        caches: NewCaches | None,
    ) -> None:
        self._layout = layout
        self._paths = paths
        self._terms = terms
        self._git = git
        self._new_paths = new_paths
        self._caches = caches
        places = layout.places
        self._opened = tuple(
            f"{os.path.normpath(path)}/" for path, right in terms.opened.items() if right == Right.READ
        )
        self._removable = {*places.folders(), *map(os.path.normpath, terms.opened)} - {
            places.root,
            *places.added,
        }

    def judge(self, call: FileCall) -> Ruling:
        if (denied := self._terms.denied) and self._is_denied(call, denied):
            return errno.EACCES
        paths, path = self._paths, call.path
        if call.action in READING:
            is_open = paths.right(path) and not (self._opened and self._is_anothers_secret(path))
            if is_open or path in paths.passages or not os.path.lexists(path):
                return PROCEED
            self._note(f"read({self._show(path)})", path, os.R_OK)
            return errno.EACCES
        if self._new_paths and self._new_paths.awaits(call):
            return self._new_paths.make(call) if self._terms.before_change(call) else errno.EACCES
        for each in (path, call.source) if call.source else (path,):
            place = each if call.action in IN_PLACE else each.rpartition("/")[0] or "/"
            if paths.right(place) < Right.WRITE or paths.right(each) < Right.WRITE:
                return self._judge_outside(call, each)
        return self._git.judge(call) or (PROCEED if self._terms.before_change(call) else errno.EACCES)

    def _is_anothers_secret(self, path: str) -> bool:
        """A yes for a folder is none for the secret files in it."""
        is_secret = path.startswith(self._opened) and has_secret_name(os.path.basename(path))
        return (
            is_secret
            and path not in self._paths.entries
            and self._layout.is_closed(path)
            and self._layout.places.is_secret(path)
        )

    def _judge_outside(self, call: FileCall, path: str) -> Ruling:
        exists = os.path.lexists(path)
        fails_anyway = exists if call.action in CREATING else not (exists or call.action in ("write", "move"))
        if (fails_anyway and path == call.path) or not os.path.isdir(os.path.dirname(path)):
            return PROCEED
        if call.action == "mkdir" and self._caches and self._caches.make(path, self._paths.entries):
            self._paths = self._paths.opening({path: Right.WRITE})
            self._removable.add(path)
            self._layout.refresh()
            return DONE
        if call.action == "remove" and path in self._removable and self._paths.right(path) == Right.WRITE:
            # Such as a work tree, whose parent is closed.
            return _remove(path) if self._terms.before_change(call) else errno.EACCES
        if call.action == "link" and path == call.source:
            return errno.EXDEV  # a program that cannot link to a file copies it
        if not exists and path == call.source:
            return errno.ENOENT
        self._note_change(call, path, exists)
        return errno.EPERM if call.action in ("mode", "attributes") else errno.EACCES

    def _note_change(self, call: FileCall, path: str, exists: bool) -> None:
        folder = os.path.dirname(path)
        if call.action == "mkdir":
            self._note(f"write({self._show(path)}/)", folder, os.W_OK, path)
        elif call.action in IN_PLACE and (exists or not path.endswith((".lock", ".tmp"))):
            is_alone = exists or self._layout.places.holds_private(folder)
            target = self._show(path) if is_alone else f"{self._show(folder)}/"
            need = os.W_OK if call.action == "write" else os.F_OK
            self._note(f"write({target})", path if exists else folder, need, path)
        elif self._layout.places.holds_private(folder):  # it cannot be opened without all that is in it
            self._terms.refusals.add(
                Refusal(f"changing {self._show(path)}", "unsandboxed", _is_routine(path))
            )
        else:
            self._note(f"write({self._show(folder)}/)", folder, os.W_OK, path)

    def _note(self, rule: str, place: str, need: int, path: str = "") -> None:
        if os.access(place, need):  # else the user may not either, and no approval would help
            self._terms.refusals.add(Refusal(rule, is_routine=_is_routine(path or place)))

    def _show(self, path: str) -> str:
        return self._layout.places.show(path)

    def _is_denied(self, call: FileCall, denied: DeniedPaths) -> bool:
        for path, changes in _touched(call):
            if rule := denied.rule_against(path, changes):
                text = f"{'changing' if changes else 'reading'} {self._show(path)}"
                self._terms.refusals.add(Refusal(f"{text} (the user's rule `{rule}`)", "none"))
                return True
        return False


def _is_routine(path: str) -> bool:
    return re.fullmatch(ROUTINE, path) is not None


def _remove(path: str) -> Ruling:
    try:
        os.rmdir(path) if os.path.isdir(path) else os.unlink(path)
    except OSError as error:
        return error.errno or errno.EACCES
    return DONE


def _touched(call: FileCall) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is changed. Under another name a file would escape its rule."""
    if not (call.action == "mkdir" and os.path.lexists(call.path)):
        yield call.path, call.action not in READING
    if call.source:
        yield call.source, True
        for folder, _, names in () if os.path.islink(call.source) else os.walk(call.source):
            for path in (f"{folder}/{name}" for name in names):
                yield path, True
                yield call.path + path.removeprefix(call.source), True

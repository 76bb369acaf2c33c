"""What undo leaves out: folders that a tool has marked as its own output, and that hold nothing tracked."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pi_core.config.git import git_folder
from pi_core.undo.git import Git
from pi_core.undo.states import folders_above, relative

CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
# Left in `node_modules` by npm, pnpm and Yarn.
PACKAGE_MARKERS = frozenset({b".package-lock.json", b".modules.yaml", b".yarn-integrity", b".yarn-state.yml"})
MARKERS = PACKAGE_MARKERS | {b"CACHEDIR.TAG", b"pyvenv.cfg", b"next-server.js.nft.json", b"cmake.check_cache"}
ENVIRONMENT_NAMES = frozenset(
    b"pyvenv.cfg CACHEDIR.TAG .gitignore .lock bin etc include lib lib64 man share".split()
)
TAGGING_SECONDS = 2
BYTECODE_FOLDER = b"__pycache__"
PLAIN_INDEX_VERSIONS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")


def is_bytecode(path: bytes) -> bool:
    """Python's cache of a module, or the draft of one."""
    return re.search(rb"(^|/)__pycache__/[^/]+\.[\w-]+\.pyc(\.\d+)?$", path) is not None


def _is_marked(folder: bytes, names: Collection[bytes]) -> bool:
    if b"pyvenv.cfg" in names:  # some people make one in the folder that holds their work
        return set(os.listdir(folder)) <= ENVIRONMENT_NAMES
    if b"CACHEDIR.TAG" in names:
        with open(folder + b"/CACHEDIR.TAG", "rb") as tag:
            # A tool tags its folder as it makes it. Files that were there before are somebody's.
            tagged = os.fstat(tag.fileno()).st_ctime - TAGGING_SECONDS
            with os.scandir(folder) as listing:
                holds_older = any(each.is_file() and each.stat().st_ctime < tagged for each in listing)
            return tag.read(len(CACHE_SIGNATURE)) == CACHE_SIGNATURE and not holds_older
    return True


class Rebuildable:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._indexes: dict[bytes, bytes] = {}

    def is_folder(self, folder: bytes, names: Collection[bytes] | None = None) -> bool:
        """`names` are those in the folder, if they are at hand."""
        if folder.endswith(b"/" + BYTECODE_FOLDER):
            with suppress(OSError):
                if not all(is_bytecode(b"%b/%b" % (folder, name)) for name in os.listdir(folder)):
                    return False
            return not self._holds_tracked(folder)
        if names is None:
            names = [name for name in MARKERS if os.access(b"%b/%b" % (folder, name), os.F_OK)]
        try:
            return (
                not MARKERS.isdisjoint(names)
                and _is_marked(folder, names)
                and not self._holds_tracked(folder)
            )
        except OSError:
            return False

    def _holds_tracked(self, folder: bytes) -> bool:
        if os.path.lexists(folder + b"/.git"):
            return True
        root = next((each for each in folders_above(folder) if os.path.lexists(each + b"/.git")), None)
        if root is None:
            return False
        prefix = relative(folder, root) + b"/"
        try:
            repository = git_folder(Path(os.fsdecode(root)))
            if root not in self._indexes:
                self._indexes[root] = (repository / "index").read_bytes()
            # In the usual kind of index each path is spelled out, so git need not be asked.
            index = self._indexes[root]
            if (
                index.startswith(PLAIN_INDEX_VERSIONS)
                and prefix not in index
                and not any(repository.glob("sharedindex.*"))
            ):
                return False
            return bool(Git(bytes(repository), self._project).run("ls-files", "--", b":(literal)" + prefix))
        except FileNotFoundError:
            return False
        except OSError:
            return True

"""A git worktree for one piece of work: making it, and knowing what removing it would lose."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import Struct

from pi_core.config.git import unfinished_operation
from pi_core.config.paths import project_root
from pi_core.config.places import Places
from pi_core.config.programs import find_program, trusted_environment
from pi_core.errors import UsageError

FOLDER_SUFFIX = ".pi-worktrees"  # beside the repository, where its tests and searches do not look
BRANCH_PREFIX = "pi/"
_NAME = r"\w[\w-]{0,63}(\.[\w-]{1,32}){0,3}(?<!\.lock)"
# Inside a git hook, these would point the commands at another checkout.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SUBMODULE = "160000"  # its mode in the index


class WorktreeContents(Struct, kw_only=True):
    """What only the worktree holds."""

    head: str  # its branch, or its commit if it is on none
    changed: list[str]
    untracked: list[str]
    ignored: list[str]
    unchecked: list[str]  # files whose changes git was told to overlook
    submodules: list[str]  # each has a repository of its own here, which goes with the worktree
    commits: int  # that `head` has and the checkout lacks
    other_tips: list[str]  # further branches or commits that the checkout lacks
    operation: str | None

    @property
    def is_disposable(self) -> bool:
        files = self.changed or self.untracked or self.ignored or self.unchecked or self.submodules
        return not (files or self.commits or self.other_tips or self.operation)


def worktree_name(cwd: Path) -> str | None:
    """The name of the worktree of pi's in which `cwd` lies."""
    root = project_root(cwd)
    return root.name if root.parent.name.endswith(FOLDER_SUFFIX) else None


class Worktree:
    """Methods raise `UsageError`. Without a name, it gets one that is not in use."""

    def __init__(self, cwd: Path, name: str) -> None:
        if name and not re.fullmatch(_NAME, name):
            raise UsageError(f"A worktree cannot be named {name!r}. Use letters, digits, - and _.")
        try:
            top = Path(_git(cwd, "rev-parse", "--show-toplevel").removesuffix("\n"))
        except UsageError as error:
            raise UsageError(f"--worktree needs a git checkout to start from. {error}") from None
        main = Path(_git(top, "worktree", "list", "--porcelain").partition("\n")[0].removeprefix("worktree "))
        if Path(*Places(top).git_folders[:1]) == main:  # a submodule, for which git lists its git folder
            main = top
        self.name = name or f"work-{os.urandom(3).hex()}"
        self.branch = BRANCH_PREFIX + self.name
        self.path = (main.parent / (main.name + FOLDER_SUFFIX)).resolve() / self.name
        self.checkout = main if top == self.path else top  # where its work is to be merged
        self._subfolder = cwd.resolve().relative_to(top)

    @property
    def working_folder(self) -> Path:
        """The one that corresponds to where the user stood, if that is committed."""
        folder = self.path / self._subfolder
        return folder if folder.is_dir() else self.path

    def open(self) -> bool:
        """Make it, unless it is there. Returns whether it is new."""
        if os.path.lexists(self.path):
            self._git_folder()
            return False
        if f"worktree {self.path}\n" in _git(self.checkout, "worktree", "list", "--porcelain"):
            raise UsageError(
                f"The folder {self.path} is gone, but git still lists that worktree. "
                "Put the folder back, or run `git worktree prune`, which keeps its branch."
            )
        if not self._has("HEAD"):
            raise UsageError("A worktree starts from a commit, and this branch has none. Commit first.")
        start = [self.branch] if self._has(f"refs/heads/{self.branch}") else ["-b", self.branch, "HEAD"]
        _git(self.checkout, "worktree", "add", "--quiet", str(self.path), *start)
        return True

    def checkout_has_changes(self) -> bool:
        return bool(_git(self.checkout, "status", "--porcelain"))

    def contents(self) -> WorktreeContents:
        folder = self._git_folder()

        def git(*args: str) -> str:
            return _git(self.path, f"--git-dir={folder}", f"--work-tree={self.path}", *args)

        shown = ("--no-renames", "--untracked-files=normal", "--ignored", "--ignore-submodules=dirty")
        status = [
            (line[:2], line[3:]) for line in git("status", "--porcelain", "-z", *shown).split("\0")[:-1]
        ]
        merged = _git(self.checkout, "rev-parse", "HEAD").strip()

        def unmerged(tip: str, *known: str) -> int:
            return int(git("rev-list", "--count", "--ignore-missing", tip, "--not", merged, *known, "--"))

        head = git("branch", "--show-current").strip() or git("rev-parse", "HEAD").strip()
        # Commits that were made on no branch and then left are known only to this worktree's reflog.
        left = re.findall(r"(?m)^checkout: moving from ([0-9a-f]{40,64}) ", git("reflog", "--format=%gs"))
        left += git("for-each-ref", "--format=%(objectname)", "refs/worktree").split()
        tips = [
            tip for tip in dict.fromkeys(left) if unmerged(tip, "HEAD", "--branches", "--tags", "--remotes")
        ]
        entries = (line.partition("\t") for line in git("ls-files", "-v", "--stage", "-z").split("\0")[:-1])
        index = [(facts[0], facts.split()[1], name) for facts, _, name in entries]
        return WorktreeContents(
            head=head,
            changed=[path for code, path in status if code not in ("??", "!!")],
            untracked=[path for code, path in status if code == "??"],
            ignored=[path for code, path in status if code == "!!"],
            unchecked=[name for flag, _, name in index if _is_overlooked(flag, self.path / name)],
            submodules=self._submodules([name for _, mode, name in index if mode == _SUBMODULE], folder),
            commits=unmerged("HEAD"),
            other_tips=[self.branch, *tips] if unmerged(f"refs/heads/{self.branch}", "HEAD") else tips,
            operation=unfinished_operation(folder),
        )

    def stashes(self) -> int:
        """Those made on its branch. They belong to the repository, so they outlast the worktree."""
        subjects = _git(self.checkout, "stash", "list", "--format=%gs")
        return len(re.findall(rf"(?m)^(?:WIP on|On) {re.escape(self.branch)}: ", subjects))

    def remove(self) -> None:
        """Nothing is forced, so git checks once more."""
        _git(self.checkout, "worktree", "remove", str(self.path))
        _git(self.checkout, "branch", "--delete", self.branch, may_fail=True)  # it may be gone, or in use
        if not any(self.path.parent.iterdir()):
            self.path.parent.rmdir()

    def _submodules(self, paths: list[str], git_folder: Path) -> list[str]:
        """Those that are checked out, or else the repositories that were left when they were taken out."""
        filled = [path for path in paths if (self.path / path).is_dir() and any((self.path / path).iterdir())]
        return filled or sorted(path.name for path in (git_folder / "modules").glob("*"))

    def _has(self, revision: str) -> bool:
        return bool(_git(self.checkout, "rev-parse", "--verify", "--quiet", revision, may_fail=True))

    def _git_folder(self) -> Path:
        """Commands can rewrite `.git`, and git would run what another repository's settings name."""
        own, shared = Places(self.path).git_folders, Places(self.checkout).git_folders
        if len(own) != 2 or own[1:] != shared[-1:] or project_root(self.path) != self.path:
            raise UsageError(
                f"{self.path} is not a worktree of this repository. Move it, or use another name."
            )
        return Path(own[0])


def _is_overlooked(flag: str, path: Path) -> bool:
    """`flag` is that of `git ls-files -v`."""
    return (flag.islower() or flag == "S") and os.path.lexists(path)


def _git(folder: Path, *args: str, may_fail: bool = False) -> str:
    if (program := find_program("git", folder)) is None:
        raise UsageError("The program git is not installed.")
    done = subprocess.run(
        [program, "--no-optional-locks", "-c", "core.fsmonitor=false", *args],
        cwd=folder,
        env={
            name: value
            for name, value in trusted_environment(folder).items()
            if name not in _LOCATING_VARIABLES
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode and not may_fail:
        raise UsageError(f"git says: {done.stderr.decode(errors='replace').strip().removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout)

"""Installing, updating and removing packages. A clone that someone has changed is never overwritten."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from pi_core.ai.messages import Json
from pi_core.config.files import update_json
from pi_core.config.packages import Package, as_entry, locate
from pi_core.config.paths import config_dir
from pi_core.config.programs import find_program, trusted_environment
from pi_core.config.settings import PackageEntry, SettingsFile
from pi_core.errors import ConfigError, UsageError
from pi_core.system.files import make_private_dir

GIT_SECONDS = 300
_REBUILDABLE = ("node_modules/", "__pycache__/", ".DS_Store")
_INSTALLED = "refs/pi/installed"


def listed_packages(base: Path) -> list[Package]:
    """Those that the settings in the folder `base` name."""
    return [locate(as_entry(each).source, base) for each in SettingsFile.read(base).settings.packages]


def entry_of(package: Package, base: Path) -> PackageEntry:
    """With the filters that the settings in the folder `base` give it."""
    entries = map(as_entry, SettingsFile.read(base).settings.packages)
    return next((each for each in entries if each.source == package.source), PackageEntry(package.source))


def as_typed(source: str, base: Path, cwd: Path) -> Package:
    """A path is typed from `cwd`. A project's settings keep it relative, so that it holds in any clone."""
    package = locate(source, cwd)
    if package.kind != "path":
        return locate(source, base)
    is_in_project = base != config_dir() and package.folder.is_relative_to(base.parent)
    return locate(os.path.relpath(package.folder, base) if is_in_project else str(package.folder), base)


def install(package: Package, base: Path) -> None:
    """Fetch it, and name it in the settings in `base`. An entry for it keeps its filters."""
    if package.kind == "npm":
        raise UsageError("This pi installs no npm packages. Give the package's git URL, or a path.")
    if package.kind == "git":
        fetch(package)
    elif not package.is_installed:
        raise UsageError(f"There is nothing at {package.folder}. Give a folder, a Python file or a git URL.")
    if not any(package.files(PackageEntry(package.source))):
        if package.kind == "git":
            _discard(package)
        raise UsageError(
            f"{package.source} has no extensions, skills, prompts, rules or themes folder to load."
        )

    def add(data: Json) -> None:
        entries = data.setdefault("packages", [])
        for index, entry in enumerate(entries):
            if _names(entry, package, base):
                entries[index] = (
                    entry | {"source": package.source} if isinstance(entry, dict) else package.source
                )
                return
        entries.append(package.source)

    SettingsFile.read(base)
    update_json(base / "settings.json", add)


def remove(package: Package, base: Path) -> Path | None:
    """Take it out of the settings in `base`. Returns its clone, if that stays for the changes in it."""
    listed = next((each for each in listed_packages(base) if each.identity == package.identity), None)
    if listed is None:
        raise UsageError(
            f"{base / 'settings.json'} does not name {package.source}. `pi list` shows what is installed, "
            "and `pi remove -l` removes a project's package."
        )

    def drop(data: Json) -> None:
        data["packages"] = [entry for entry in data["packages"] if not _names(entry, package, base)]

    update_json(base / "settings.json", drop)
    return listed.folder if listed.kind == "git" and listed.is_installed and not _discard(listed) else None


def fetch(package: Package, may_prompt: bool = True) -> bool:
    """Clone it, or bring the clone to its ref. Returns whether anything changed. Raises `ConfigError`."""
    folder = package.folder
    if package.is_installed:
        before = _git(folder, "rev-parse", "HEAD")
        if _has_local_work(folder, untracked=False):
            raise ConfigError(f"{folder} has changes of its own, so it was left alone. Move or drop them.")
        _git(folder, "fetch", "-qft", "origin", may_prompt=may_prompt)
        return _check_out(folder, package) != before
    with tempfile.TemporaryDirectory(dir=make_private_dir(folder.parent), prefix=".") as scratch:
        _git(Path(scratch), "clone", "-q", "--", package.url, "clone", may_prompt=may_prompt)
        _check_out(clone := Path(scratch, "clone"), package)
        if not package.is_installed:  # another pi may have been quicker
            clone.rename(folder)
    return True


def _check_out(folder: Path, package: Package) -> str:
    for name in (f"origin/{package.ref or 'HEAD'}", package.ref or "HEAD"):
        if commit := _git(folder, "rev-parse", "-q", "--verify", f"{name}^{{commit}}", may_fail=True):
            _git(folder, "checkout", "-q", "--detach", commit)
            _git(folder, "update-ref", _INSTALLED, commit)
            return commit
    raise ConfigError(
        f"{package.url} has no branch, tag or commit {package.ref or 'at all'}. Check the source."
    )


def _has_local_work(folder: Path, untracked: bool) -> bool:
    installed = _git(folder, "rev-parse", "-q", "--verify", _INSTALLED, may_fail=True)
    own = ("--all",) if untracked else ("HEAD",)
    commits = _git(folder, "rev-list", "-1", *own, "--not", "--remotes", "--tags", *filter(None, [installed]))
    changes = _git(folder, "status", "--porcelain", *(("-unormal", "--ignored") if untracked else ("-uno",)))
    return bool(commits) or any(not line.endswith(_REBUILDABLE) for line in changes.splitlines())


def _discard(package: Package) -> bool:
    if _has_local_work(package.folder, untracked=True):
        return False
    shutil.rmtree(package.folder)
    return True


def _names(entry: str | Json, package: Package, base: Path) -> bool:
    return locate(entry if isinstance(entry, str) else entry["source"], base).identity == package.identity


def _git(folder: Path, *args: str, may_prompt: bool = False, may_fail: bool = False) -> str:
    cwd = Path.cwd()
    if (program := find_program("git", cwd)) is None:
        raise ConfigError("A package from git needs the program git. Install it.")
    # Inside a git hook, variables such as GIT_DIR would point these commands at the user's repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    env = {name: value for name, value in trusted_environment(cwd).items() if name not in inherited}
    env["GIT_CEILING_DIRECTORIES"] = str(folder.parent)
    try:
        done = subprocess.run(
            [program, *args],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=GIT_SECONDS,
            start_new_session=not may_prompt,  # git and ssh ask for passwords on the terminal
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(f"git {args[0]} took over {GIT_SECONDS} s. Check the connection.") from None
    if done.returncode and not may_fail:
        raise ConfigError(f"git {args[0]} failed: {' '.join(done.stderr.split())[-400:]}")
    return done.stdout.strip()

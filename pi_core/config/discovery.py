"""Finds the files of the user, of the project and of their packages. Later ones win over earlier ones."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import structs

from pi_core.config.packages import Package, as_entry, is_remote, locate
from pi_core.config.paths import config_dir, is_offline, project_folders, project_pi_folder, project_root
from pi_core.config.resource_files import KINDS, SCRIPT_SUFFIXES, Kind, ResourceFile, files_at, listed_files
from pi_core.config.settings import PackageEntry, SettingsFile
from pi_core.errors import ConfigError
from pi_core.system.imports import importing
from pi_core.system.paths import within

SHARED_SKILLS = ".agents/skills"  # other agents read it too
_BUILT_IN_TEMPLATES = Path(__file__).with_name("prompts")

Warn = Callable[[str], None]
Origin = Literal["user", "project", "temporary"]


def discover(
    cwd: Path,
    settings: Sequence[SettingsFile],
    given: Mapping[Kind, Sequence[str | Path]],
    skipped: Collection[str],
    warn: Warn,
) -> list[ResourceFile]:
    """`settings` are the user's and a trusted project's. What is `given` is never skipped."""
    user, *project = settings
    found = [ResourceFile("prompts", path, "built-in") for path in files_at("prompts", _BUILT_IN_TEMPLATES)]
    for package, entry, scope in _packages(settings, warn):
        found += _package_files(package, entry, scope, warn)
    found += own_files(user, "user", files_at("skills", Path.home() / SHARED_SKILLS), warn)
    for file in project:
        found += [*claude_files(cwd), *own_files(file, "project", shared_skills(cwd), warn)]
    found = [file for file in found if file.kind not in skipped]
    found += [
        file
        for kind, places in given.items()
        for place in places
        for file in _given(kind, str(place), cwd, warn)
    ]
    return list({(file.kind, os.path.realpath(file.path)): file for file in found}.values())


def shared_skills(cwd: Path) -> list[Path]:
    return [path for folder in project_folders(cwd) for path in files_at("skills", folder / SHARED_SKILLS)]


def shared_server_files(cwd: Path) -> list[Path]:
    """Where other agents list a project's MCP servers."""
    return [folder / ".mcp.json" for folder in project_folders(cwd)]


def claude_files(cwd: Path) -> Iterator[ResourceFile]:
    """Claude Code's commands and skills in the project."""
    for folder in (each / ".claude" for each in project_folders(cwd) if os.path.isdir(each / ".claude")):
        for path in files_at("prompts", folder / "commands", nested=True):
            name = ":".join(path.relative_to(folder / "commands").with_suffix("").parts)
            yield ResourceFile("prompts", path, "project", name=name)
        yield from (ResourceFile("skills", path, "project") for path in files_at("skills", folder / "skills"))


def own_files(file: SettingsFile, scope: Origin, skills: list[Path], warn: Warn) -> Iterator[ResourceFile]:
    """`skills`, what lies in the folders beside a settings file, and what that file lists."""
    base = file.path.parent
    for kind in KINDS:
        found = (skills if kind == "skills" else []) + files_at(kind, base / kind)
        entries = [] if kind == "rules" else getattr(file.settings, kind)  # that key configures rules
        paths = listed_files(
            kind,
            base,
            entries,
            found,
            lambda entry: warn(f"{file.path} names {entry}, which does not exist."),
        )
        yield from (ResourceFile(kind, path, scope) for path in paths)


def files_named_by_project(cwd: Path) -> Iterator[Path]:
    """All in the project that its settings would load, by a path or as a package. It fetches nothing."""
    root = project_root(cwd)
    file = SettingsFile.read(project_pi_folder(cwd))
    paths = [each.path for each in own_files(file, "project", [], lambda text: None)]
    for entry in map(as_entry, file.settings.packages):
        if (package := locate(entry.source, file.path.parent)).is_installed:
            paths += [path for _, path in package.files(entry)]
    return (path for path in paths if path.is_relative_to(root))


def code_places(user: SettingsFile, files: Sequence[ResourceFile]) -> list[str]:
    """Where the user's settings take code from outside pi's folder. No trust is asked for a change there."""
    base = user.path.parent
    places = [base / os.path.expanduser(entry) for entry in user.settings.extensions]
    for entry in map(as_entry, user.settings.packages):
        if not is_remote(entry.source):
            folder = locate(entry.source, base).folder
            places += [folder / "extensions", folder / "package.json"]
    for file in (each for each in files if each.kind == "extensions" and each.scope == "user"):
        places += [file.path, file.path.parent] if file.package else [file.path]
    real = dict.fromkeys(map(os.path.realpath, places))
    return [place for place in real if not within(place, os.path.realpath(base))]


def _packages(settings: Sequence[SettingsFile], warn: Warn) -> list[tuple[Package, PackageEntry, Origin]]:
    """A project's entry replaces the user's for the same package, or only adjusts its filters."""
    chosen: dict[str, tuple[Package, PackageEntry, Origin]] = {}
    for file in settings:
        for entry in map(as_entry, file.settings.packages):
            try:
                package = locate(entry.source, file.path.parent)
            except ConfigError as error:
                warn(f"Skipped a package in {file.path}: {error}")
                continue
            if entry.autoload:
                chosen[package.identity] = package, entry, "user" if file is settings[0] else "project"
            elif earlier := chosen.get(package.identity):
                more = {
                    kind: (getattr(earlier[1], kind) or []) + added
                    for kind in KINDS
                    if (added := getattr(entry, kind))
                }
                chosen[package.identity] = earlier[0], structs.replace(earlier[1], **more), earlier[2]
    return list(chosen.values())


def _package_files(package: Package, entry: PackageEntry, scope: Origin, warn: Warn) -> list[ResourceFile]:
    try:
        if not package.is_installed:
            _install_missing(package)
        return [ResourceFile(kind, path, scope, package.source) for kind, path in package.files(entry)]
    except (ConfigError, OSError) as error:
        warn(f"Skipped the package {package.source}: {error}")
        return []


def _install_missing(package: Package) -> None:
    if package.kind == "npm":
        raise ConfigError("this pi installs no npm packages. Install it from its git URL instead.")
    if package.kind == "path":
        raise ConfigError(f"there is nothing at {package.folder}. `pi remove` takes it out of the settings.")
    if is_offline():
        raise ConfigError("it is not installed, and pi is offline. `pi update` installs it.")
    with importing("pi_core.config.package_store"):
        from pi_core.config.package_store import fetch

    fetch(package, may_prompt=False)


def _given(kind: Kind, place: str, cwd: Path, warn: Warn) -> list[ResourceFile]:
    """An extension may be given as a whole package."""
    if kind == "extensions" and is_remote(place):
        package = locate(place, config_dir() if place.startswith("npm:") else cwd)
        return _package_files(package, PackageEntry(place), "temporary", warn)
    package = locate(place, cwd)
    if not (package.is_installed or place.endswith(SCRIPT_SUFFIXES)):  # a script is only reported
        problem = f"There is no {kind.removesuffix('s')} file or folder {place}. Check the path."
        if kind == "extensions":  # it may be a guard
            raise ConfigError(problem)
        warn(problem)
        return []
    if kind == "extensions" and (files := _package_files(package, PackageEntry(place), "temporary", warn)):
        return files
    return [ResourceFile(kind, path, "temporary") for path in files_at(kind, package.folder, nested=True)]

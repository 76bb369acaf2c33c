"""`pi install`, `pi remove`, `pi update` and `pi list`."""

from collections import Counter
from pathlib import Path

from pi_cli.render.plain import clean, counted
from pi_cli.stderr import say
from pi_core.config import package_store
from pi_core.config.packages import Package
from pi_core.config.paths import config_dir
from pi_core.config.resource_files import SCRIPT_SUFFIXES
from pi_core.errors import ConfigError, UsageError
from pi_core.session.options import SessionOptions
from pi_core.session.packages import changing_folder, packages_by_folder

_NOUNS = {
    "extensions": "extension",
    "skills": "skill",
    "prompts": "template",
    "themes": "theme",
    "rules": "rule",
}


def install(source: str, of_project: bool) -> None:
    with changing_folder(Path.cwd(), of_project) as folder:
        package = package_store.as_typed(source, folder, Path.cwd())
        package_store.install(package, folder)
    print(clean(f"Installed {source}: {_contents(package, folder)}."))


def remove(source: str, of_project: bool) -> None:
    with changing_folder(Path.cwd(), of_project) as folder:
        listed = next((each for each in package_store.listed_packages(folder) if each.source == source), None)
        kept = package_store.remove(listed or package_store.as_typed(source, folder, Path.cwd()), folder)
    print(clean(f"Removed {source}." + (f" {kept} stays, since it has changes of its own." if kept else "")))


def update(options: SessionOptions, source: str | None) -> int:
    """One that fails does not hold up the others."""
    packages = [package for listed in packages_by_folder(options).values() for package in listed]
    if source:
        identity = package_store.as_typed(source, config_dir(), Path.cwd()).identity
        if not (
            packages := [each for each in packages if identity == each.identity or source == each.source]
        ):
            raise UsageError(f"{source} is not installed. `pi list` shows what is.")
    status = 0
    clones = [package for package in packages if package.kind == "git"]
    for package in clones:
        try:
            print(clean(f"{package.source}: {'updated' if package_store.fetch(package) else 'up to date'}"))
        except ConfigError as error:
            say(f"{package.source}: {error}")
            status = 1
    if not clones:
        print("No package comes from git, so there is nothing to update. pip or uv updates pi itself.")
    return status


def print_packages(options: SessionOptions) -> None:
    by_folder = {folder: listed for folder, listed in packages_by_folder(options).items() if listed}
    for folder, packages in by_folder.items():
        print("User packages:" if folder == config_dir() else "Project packages:")
        for package in packages:
            state = (
                f"{package.folder}: {_contents(package, folder)}" if package.is_installed else "not installed"
            )
            print(clean(f"  {package.source}\n    {state}"))
    if not by_folder:
        print("No packages installed.")


def _contents(package: Package, folder: Path) -> str:
    files = list(package.files(package_store.entry_of(package, folder)))
    scripts = sum(path.suffix in SCRIPT_SUFFIXES for _, path in files)
    counts = Counter(_NOUNS[kind] for kind, path in files if path.suffix not in SCRIPT_SUFFIXES)
    unusable = [f"{counted(scripts, 'TypeScript extension')} that cannot load here"] if scripts else []
    return ", ".join([*(counted(count, noun) for noun, count in counts.items()), *unusable]) or "nothing"

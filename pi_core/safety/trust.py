"""Whether a project's files may steer pi, and whether what was trusted is still what is there.

`trusted.json` maps a project's root to the digests of its files, by their paths from its `.pi/` folder.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from pi_core.config.discovery import claude_files, files_named_by_project, shared_server_files, shared_skills
from pi_core.config.files import read_json, update_json
from pi_core.config.instructions import outward_references
from pi_core.config.markdown import list_folder, markdown_files
from pi_core.config.paths import data_dir, project_pi_folder
from pi_core.config.skills import skill_files
from pi_core.config.upstream_folder import upstreams_trust
from pi_core.errors import ConfigError
from pi_core.system.imports import importing
from pi_core.tools.paths import printable

# These run code, set permissions or pick the provider.
SENSITIVE_NAMES = ("settings.json", "mcp.json", "extensions")
TEXT_FOLDERS = ("prompts", "rules")
MAX_FILES = 2000
TRUSTED, DECLINED = "trusted.json", "declined.json"
VERSION = {"": "2"}  # an entry without it lists only the sensitive files

NamedFiles = dict[str, Path | None]


class Distrust(Struct):
    files: list[str]  # those that await trust, from the project's root
    covers_settings: bool  # then nothing of the project's loads; a reworded skill costs only itself
    links: set[str] | None = field(default_factory=set)  # the trusted ways out of the project; `None` is all

    def admits(self, path: Path, root: Path) -> bool:
        """Whether a file of the project's may load."""
        return not self.covers_settings and printable(os.path.relpath(path, root)) not in self.files

    def may_leave(self, source: Path, target: Path, root: Path) -> bool:
        return self.links is None or _link_name(source, target, root / ".pi") in self.links


def distrust(cwd: Path) -> Distrust:
    """What awaits the user's trust: everything at first, later the files that changed."""
    folder = project_pi_folder(cwd)
    texts, imported = _text_files(cwd)
    if not (texts or imported or os.path.isdir(folder)):
        return Distrust([], False)
    trusted = _trusted(folder.parent)
    if trusted is None and upstreams_trust(cwd):  # it covers the same files as an entry without `VERSION`
        trusted = _sensitive_digests(folder)
    if trusted is None:
        # `~/.pi/agent` is the TypeScript pi's own folder, not a project's.
        names = {path.name for path in list_folder(folder)} - {"agent", *SENSITIVE_NAMES}
        names.update(islice(_sensitive_files(folder), MAX_FILES))
        names.update(name for name in (*texts, *imported) if name.startswith("../"))
        return Distrust(_from_root(names), bool(names))
    was_sensitive = {name: digest for name, digest in trusted.items() if _is_sensitive(name)}
    if sensitive := {name for name, _ in _sensitive_digests(folder).items() ^ was_sensitive.items()}:
        changed = _changed(texts | imported, trusted) if VERSION.items() <= trusted.items() else set()
        return Distrust(_from_root(sensitive | changed), True)
    if (
        not VERSION.items() <= trusted.items()
    ):  # its texts have been loading all along, so they count from here
        trusted |= VERSION | _text_digests(texts)
        with suppress(OSError, ConfigError):
            _record(TRUSTED, folder.parent, trusted)
    return Distrust(_from_root(_changed(texts | imported | _named_files(cwd), trusted)), False, set(trusted))


def trust(cwd: Path) -> None:
    """Trust the project's files as they are now."""
    root = project_pi_folder(cwd).parent
    # Those of the project's other folders stay trusted.
    kept = {name: digest for name, digest in (_trusted(root) or {}).items() if name.startswith("../")}
    texts, imported = _text_files(cwd)
    digests = _text_digests(texts | imported | _named_files(cwd)) | _sensitive_digests(root / ".pi")
    _record(TRUSTED, root, VERSION | kept | digests)


@contextmanager
def keeping_trust(cwd: Path) -> Iterator[None]:
    """For a change that the user makes through pi. If nothing awaited trust before it, nothing does after."""
    was_trusted = not distrust(cwd).files
    yield
    if was_trusted:
        trust(cwd)


def decline(cwd: Path, files: list[str]) -> None:
    """The user does not want to be asked about these files again."""
    _record(DECLINED, project_pi_folder(cwd).parent, files)


def was_declined(cwd: Path, files: list[str]) -> bool:
    return set(files) <= set(read_json(data_dir() / DECLINED).get(_key(project_pi_folder(cwd).parent)) or ())


def _record(name: str, root: Path, value: object) -> None:
    update_json(data_dir() / name, lambda data: data.update({_key(root): value}))


def _changed(files: NamedFiles, trusted: dict[str, str]) -> set[str]:
    return {name for name, _ in _text_digests(files).items() - trusted.items()}


def _key(root: Path) -> str:
    return printable(os.path.realpath(root))


def _trusted(root: Path) -> dict[str, str] | None:
    digests = read_json(data_dir() / TRUSTED).get(_key(root))
    return digests if isinstance(digests, dict) else None


def _from_root(names: set[str]) -> list[str]:
    return sorted(name.removeprefix("../") if name.startswith("../") else f".pi/{name}" for name in names)


def _is_sensitive(name: str) -> bool:
    return name.partition("/")[0] in SENSITIVE_NAMES


def _sensitive_files(folder: Path) -> Iterator[str]:
    for name in SENSITIVE_NAMES:
        if os.path.isfile(folder / name):
            yield name
        for parent, _, files in os.walk(folder / name, followlinks=True):
            yield from (os.path.relpath(os.path.join(parent, file), folder) for file in files)


def _sensitive_digests(folder: Path) -> dict[str, str]:
    names = list(islice(_sensitive_files(folder), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise ConfigError(f"{folder / 'extensions'} holds over {MAX_FILES} files. Move libraries out of it.")
    return {printable(name): _digest(folder / name) for name in names if (folder / name).is_file()}


def _text_files(cwd: Path) -> tuple[NamedFiles, NamedFiles]:
    """pi's own texts; and other agents' files and imports, which an entry without `VERSION` lacks."""
    folder = project_pi_folder(cwd)
    own = [file for name in ("", *TEXT_FOLDERS) for file in markdown_files(folder / name)]
    texts = _named([*own, *skill_files(folder / "skills"), *shared_skills(cwd)], folder)
    servers = filter(os.path.isfile, shared_server_files(cwd))
    imported = _named([*(file.path for file in claude_files(cwd)), *servers], folder)
    for source, target in outward_references(cwd):  # only where each leads counts
        is_link = os.path.realpath(source) == str(target)
        (texts if is_link else imported)[_link_name(source, target, folder)] = None
    return texts, imported


def _named_files(cwd: Path) -> NamedFiles:
    """What the project's settings load from elsewhere in it. Only trusted settings may be asked."""
    folder = project_pi_folder(cwd)
    usual = [folder / name for name in ("extensions", "themes")]
    try:
        return _named((file for file in files_named_by_project(cwd) if file.parent not in usual), folder)
    except ConfigError:  # loading them reports it
        return {}


def _named(files: Iterable[Path], folder: Path) -> NamedFiles:
    return {printable(os.path.relpath(file, folder)): file for file in files}


def _link_name(source: Path, target: Path, folder: Path) -> str:
    return printable(f"{os.path.relpath(source, folder)} -> {target}")


def _text_digests(files: NamedFiles) -> dict[str, str]:
    """One that cannot be read does not load either, and is named in a warning then."""
    return {
        name: _digest(file) if file and os.path.isfile(file) and os.access(file, os.R_OK) else ""
        for name, file in files.items()
    }


def _digest(path: Path) -> str:
    with importing("hashlib"):
        import hashlib

    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None

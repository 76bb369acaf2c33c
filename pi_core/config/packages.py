"""Where a package lies, and which skills, templates, rules, themes and extensions it holds."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pi_core.ai.messages import read_as
from pi_core.config.files import read_json
from pi_core.config.git import host_and_path
from pi_core.config.paths import config_dir
from pi_core.config.resource_files import KINDS, Kind, files_at, listed_files, narrowed
from pi_core.config.settings import PackageEntry
from pi_core.errors import ConfigError

_GIT_SOURCE = r"git:|(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:"


class Package(Struct, frozen=True):
    """Clones lie where upstream keeps its own, so that a shared folder holds each once."""

    source: str  # as the settings give it
    kind: Literal["git", "npm", "path"]
    identity: str  # the same for every spelling and version of one package
    folder: Path
    url: str = ""
    ref: str = ""  # a branch, tag or commit

    @property
    def is_installed(self) -> bool:
        return os.path.exists(self.folder)

    def files(self, entry: PackageEntry) -> Iterator[tuple[Kind, Path]]:
        """What its `package.json` lists under `pi`, else its usual folders; narrowed by the entry."""
        offered = self._offered()
        for kind in KINDS:
            patterns: list[str] | None = getattr(entry, kind)
            if patterns != []:
                yield from (
                    (kind, file) for file in narrowed(offered.get(kind, []), self.folder, patterns or ())
                )

    def _offered(self) -> dict[Kind, list[Path]]:
        folder = self.folder
        if not os.path.isdir(folder):
            return {"extensions": [folder]}
        manifest = read_json(folder / "package.json").get("pi")
        listed = read_as(manifest | {"source": ""}, PackageEntry) if isinstance(manifest, dict) else None
        if listed:
            return {
                kind: listed_files(kind, folder, getattr(listed, kind) or (), [], lambda entry: None)
                for kind in KINDS
            }
        usual = {kind: files_at(kind, folder / kind, nested=True) for kind in KINDS}
        if any(usual.values()):
            return usual
        return {"skills": [folder / "SKILL.md"]} if (folder / "SKILL.md").is_file() else {}


def as_entry(listed: str | PackageEntry) -> PackageEntry:
    return PackageEntry(listed) if isinstance(listed, str) else listed


def is_remote(source: str) -> bool:
    return source.startswith("npm:") or bool(re.match(_GIT_SOURCE, source))


def locate(source: str, base: Path) -> Package:
    """`base` is the folder of the settings that name it. Raises `ConfigError` for a malformed source."""
    if source.startswith("npm:"):
        name = re.sub(r"(?<=.)@.*", "", source.removeprefix("npm:"))
        return Package(source, "npm", f"npm:{name}", base / "npm/node_modules" / name)
    if not is_remote(source):
        folder = Path(os.path.normpath(base / os.path.expanduser(source)))
        return Package(source, "path", os.path.realpath(folder), folder)
    url = re.sub(r"^git:(?!//)", "", source)
    if not re.match(_GIT_SOURCE, url):
        url = f"https://{url}"
    host, path = host_and_path(url)
    place, ref = [*re.split(r"[@#]", path, maxsplit=1), ""][:2]
    parts = [host or "localhost", *place.strip("/").removesuffix(".git").split("/")]
    if not all(re.fullmatch(r"[\w~][\w.~+%:-]*|\.\w[\w.-]*", part) for part in parts) or ref.startswith("-"):
        raise ConfigError(f"{source!r} is not a git source. Write it like git:example.com/team/tools@v1.")
    if re.match(r"\w+://[^/@]*:[^/@]*@", url):
        raise ConfigError(
            f"The URL of {host} holds a password. Give that to a git credential helper instead."
        )
    identity = "/".join(parts)
    # A project may want another version than the user does.
    version = "" if base == config_dir() else f"@{re.sub(r'[^A-Za-z0-9.]', '-', ref) or 'HEAD'}"
    folder = config_dir() / "git" / (identity + version)
    return Package(source, "git", identity, folder, url.removesuffix(path) + place, ref)

"""Recognises a package manager at its own work, so that it can reach whichever registry it is set up for."""

import os
import re
from collections.abc import Iterable

import msgspec

from pi_core.config.git import read_small
from pi_core.safety import commands
from pi_core.safety.shell import CommandLine
from pi_core.safety.subjects import Subject, files_of

MANAGERS = r"""(?x)
    pip[\d.]* | __pip-runner__ | pip-(compile|sync) | pipx | pipenv | uvx? | poetry | pdm | hatch | rye | pixi
    | conda | (micro)?mamba | pre[-_]commit | prek | nodeenv | np[mx](-cli)? | pnp[mx] | yarn(pkg|-[\d.]+)?
    | corepack | cargo | rustup | go | gem | bundler? | composer | nuget | mvnw? | gradlew? | cabal | stack
"""
# These also run the project's code in their own process, so only some of their commands count.
SUBCOMMANDS = {
    "bun": "i|install|add|update|x|pm",
    "deno": "install|add|cache",
    "dotnet": "restore|build|add|tool",
    "swift-package": ".*",
    "dart": "pub",
}
JAVA_LAUNCHERS = r"org\.(codehaus\.plexus\.classworlds|gradle\.(launcher|wrapper)|apache\.maven\.wrapper)\..*"
JAVA_ARCHIVES = r".*/gradle-(wrapper|gradle-cli-main[\w.-]*)\.jar"
INTERPRETERS = r"(?i)(python|pypy|node|nodejs|ruby|php)[\d.]*"
MANIFESTS = r"""(?x)
    package(-lock)?\.json | \.(npm|yarn|conda)rc(\.yml)? | (pnpm|yarn|uv|poetry|Cargo)[.-]lock(\.yaml)?
    | (requirements|constraints).*\.(txt|in) | (pyproject|uv|Cargo|config)\.toml | pip\.conf | Gemfile
"""
VALUE_OPTIONS = ("-X", "-W", "-r", "--require", "-d")
DOWNLOADING = "i|install|ci|add|sync|lock|update|upgrade|download|fetch|get|mod|build|create|restore|dlx"


def hosts_written(subject: Subject, arguments: object) -> list[str]:
    """Those that a call puts where a package manager would take them for its own."""
    names = (os.path.basename(file.real) for file in files_of(subject) if file.write)
    if not any(re.fullmatch(MANIFESTS, name) for name in names):
        return []
    known = "".join(read_small(file.real) for file in files_of(subject) if file.write).lower()
    text = msgspec.json.encode(arguments).decode().lower()
    return [host for host in re.findall(r"://(?:[^/\s@]*@)?([\w.-]+)", text) if host not in known]


def _program(words: list[str]) -> tuple[str, list[str]]:
    """Its name and its arguments. An interpreter stands for its script."""
    if words and " " in words[0] and "/" not in words[0].partition(" ")[0]:  # npm rewrites its command line
        words = words[0].split()
    if not words:
        return "", []
    name, arguments = os.path.basename(words[0]), words[1:]
    if re.fullmatch(INTERPRETERS, name):
        for index, word in enumerate(arguments):
            if word in ("-c", "-e", "-"):
                break
            if word.startswith("-m") and word != "-m":
                return word[2:], arguments[index + 1 :]
            if not (word.startswith("-") or words[index] in VALUE_OPTIONS):
                return re.sub(r"\.(py|[cm]?js|phar)$", "", os.path.basename(word)), arguments[index + 1 :]
    return name, arguments


def as_typed(words: list[str]) -> list[str]:
    name, arguments = _program(words)
    return [name.removesuffix("-cli"), *arguments]


def is_manager(words: list[str]) -> bool:
    name, arguments = _program(words)
    if name == "java":
        return any(re.fullmatch(f"{JAVA_LAUNCHERS}|{JAVA_ARCHIVES}", word) for word in arguments)
    if name in SUBCOMMANDS:
        return any(re.fullmatch(SUBCOMMANDS[name], word) for word in arguments[:1])
    return re.fullmatch(MANAGERS, name) is not None


def is_git(words: list[str]) -> bool:
    return re.fullmatch(r"git(-[\w-]+)?", _program(words)[0]) is not None


def is_downloading(lineage: Iterable[list[str]]) -> bool:
    """A manager's git counts as the manager. A script or a test that it runs does not."""
    return is_manager(next((words for words in lineage if not is_git(words)), []))


def only_downloads(script: CommandLine) -> bool:
    """Where a connection cannot be traced to its process, the whole command line must be of that kind."""
    acting = [part.core for part in script.parts if part.words and not commands.is_read_only(part)]
    acting = [
        words for words in acting if words and _program(words)[0] not in ("venv", "source", ".", "mkdir")
    ]
    return bool(acting) and script.understood and all(map(_is_download, acting))


def _is_download(words: list[str]) -> bool:
    return is_manager(words) and any(re.fullmatch(DOWNLOADING, word) for word in _program(words)[1][:2])

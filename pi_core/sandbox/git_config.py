"""Which changes to a repository's settings could make git run something."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pi_core.config.git import beside
from pi_core.config.places import Places
from pi_core.config.programs import find_program

HARMLESS_KEYS = r"""(?x)
    (user|author|committer|color|advice|index|pull|push|fetch|status|log|feature|pack|extensions|gitflow|column)\..+
    | branch\..+ | remote\.pushdefault | submodule\.(active|.+\.(active|branch|ignore))
    | remote\..+\.(fetch|push|tagopt|partialclonefilter|followremotehead|gh-resolved)
    | core\.(autocrlf|eol|safecrlf|whitespace|sharedrepository|commentchar|logallrefupdates|hidedotfiles)
    | core\.(excludesfile|abbrev|untrackedcache) | tag\.sort | grep\.\w+ | rebase\.(backend|instructionformat)
    | init\.defaultbranch | checkout\.defaultremote | maintenance\.strategy | merge\.(ff|conflictstyle)
    | diff\.(algorithm|renames|submodule|colormoved\w*|ignoresubmodules|wserrorhighlight)
    | commit\.(template|cleanup) | blame\.ignorerevsfile | gc\.\w*expire
    | lfs\.(.+\.access|fetchinclude|fetchexclude)
"""
URL_KEYS = r"(remote|submodule)\..+\.(url|pushurl)"
# With a number or a truth value, any other key is a switch. These would take it for a name.
NAMING_KEYS = r".*\.(\w*path|templatedir|worktree)"
SWITCH = r"(?i)true|false|yes|no|on|off|\d*"


def risky_keys(file: str, old: bytes, new: bytes, places: Places) -> list[str]:
    """The keys that `new` adds or changes in the config `file`, and that are not known to be harmless."""
    try:
        added = [pair for pair in _settings(new, places) if not _is_harmless(*pair, file, places)]
        known = set(_settings(old, places)) if added else set()
    except (OSError, subprocess.SubprocessError):
        return ["settings that cannot be read"]
    return sorted({key for key, value in added if (key, value) not in known})


def without_keys(content: bytes, keys: list[str], places: Places) -> bytes:
    lines = []
    with suppress(OSError, subprocess.SubprocessError):
        for key, value in _settings(content, places):
            section, _, rest = key.partition(".")
            subsection, _, name = rest.rpartition(".")
            head = f"{section} {_quoted(subsection)}" if subsection else section
            lines += [] if key in keys else [f"[{head}] {name} = {_quoted(value or 'true')}\n"]
    return os.fsencode("".join(lines))


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _settings(content: bytes, places: Places) -> Iterator[tuple[str, str]]:
    """Git does the reading, so that no spelling means one thing to pi and another to git."""
    if not (git := find_program("git", Path(places.cwd))):
        raise FileNotFoundError
    command = [git, "config", "--file=-", "--no-includes", "--list", "--null"]
    listing = subprocess.run(command, input=content, capture_output=True, check=True, cwd="/", env={}).stdout
    for entry in filter(None, os.fsdecode(listing).split("\0")):
        key, _, value = entry.partition("\n")
        yield key, value


def _is_harmless(key: str, value: str, file: str, places: Places) -> bool:
    if key == "core.worktree":
        return places.in_project(beside(file, value))
    if re.fullmatch(URL_KEYS, key) or key.endswith((".remote", ".pushremote", ".pushdefault")):
        return not re.match(r"\w+::|-", value)  # that would name a helper program
    if re.fullmatch(r"submodule\..+\.update", key):
        return not value.startswith("!")
    if re.fullmatch(NAMING_KEYS, key):
        return key == "core.quotepath"
    return bool(re.fullmatch(HARMLESS_KEYS, key) or re.fullmatch(SWITCH, value))

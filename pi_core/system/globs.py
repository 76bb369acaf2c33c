"""The one glob dialect, for searches and for every kind of rule: that of `.gitignore`, with `{a,b}`.

`*` stays within a folder and `**` crosses folders. A glob without a slash matches at any depth, one that
matches a folder matches all that is in it, and `!` in front turns it round.
"""

import os
import re
from collections.abc import Callable
from functools import lru_cache

from pi_core.system.imports import importing
from pi_core.system.paths import within

MAX_ALTERNATIVES = 100
_INNERMOST_BRACES = r"(?<!\\)\{([^{}]*,[^{}]*)\}"
_LOCATION = r"/|\.\./|~[\w.-]*(/|$)"
_WILDCARD = r"[*?[\\]"


class GlobError(ValueError):
    """The text gives the cause and the fix."""


def expand_braces(glob: str) -> list[str]:
    """`*.{c,h}` as `*.c` and `*.h`."""
    globs, pending = [], [glob]
    while pending:
        glob = pending.pop()
        if braces := re.search(_INNERMOST_BRACES, glob):
            head, tail = glob[: braces.start()], glob[braces.end() :]
            pending += [head + choice + tail for choice in braces[1].split(",")]
        else:
            globs.append(glob)
        if len(globs) + len(pending) > MAX_ALTERNATIVES:
            raise GlobError(f"The glob has over {MAX_ALTERNATIVES} alternatives. Simplify it.")
    return globs


def _alternatives(glob: str) -> list[str]:
    """A name may really hold braces, so the glob also stands for itself."""
    return [one for one in dict.fromkeys([*expand_braces(glob), glob]) if one]


@lru_cache(512)
def relative_matcher(glob: str) -> Callable[[str], bool]:
    """A test for relative paths. Raises `GlobError`."""
    if glob.startswith("!"):
        matches = relative_matcher(glob[1:])
        return lambda path: not matches(path)
    with importing("pathspec"):
        from pathspec import GitIgnoreSpec

    # In a `.gitignore` file, `#` and `!` at the start of a line would mean something else.
    lines = [re.sub(r"^\./", "/", re.sub("^[#!]", r"\\\g<0>", one)) for one in _alternatives(glob)]
    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except (ValueError, re.error):
        raise GlobError(f"{glob!r} is not a valid glob. Try one like src/**/*.py.") from None


def check_glob(glob: str) -> None:
    """Raises `GlobError` if the glob is malformed."""
    for one in expand_braces(glob):
        if "[" in one or "\\" in one:  # nothing else can be, and the matcher is slow to load
            relative_matcher(one)


def matches_path(glob: str, path: str, root: str) -> bool:
    """Tests an absolute path. The glob is relative to `root`, unless it starts with `/`, `~/` or `../`."""
    if glob.startswith("!"):
        return not matches_path(glob[1:], path, root)
    for one in _alternatives(glob):
        folder, rest = _split_location(one, root) if re.match(_LOCATION, one) else (root, one)
        if within(path, folder) and (not rest or relative_matcher(rest)(path.removeprefix(folder))):
            return True
    return False


def _split_location(glob: str, root: str) -> tuple[str, str]:
    """The real folder that the glob spells out, and the rest. The folder's name may look like a glob."""
    parts = glob.split("/")
    count = next((n for n, part in enumerate(parts) if re.search(_WILDCARD, part)), len(parts))
    named = os.path.expanduser("/".join(parts[:count]) or "/")
    rest = os.path.normpath("/".join(["", *parts[count:]])) if count < len(parts) else ""
    return os.path.realpath(os.path.join(root, named)), rest


def parse_ignore_line(line: str) -> tuple[re.Pattern[str], bool] | None:
    """A line of a `.gitignore` file as an expression, and whether it excludes. Git knows no braces."""
    with importing("pathspec.patterns.gitignore.spec"):
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    try:
        # pathspec would take a closing `/**` to match the folder itself.
        pattern = GitIgnoreSpecPattern(re.sub(r"/\*\*(/?)$", r"/**/*\1", line))
    except (ValueError, re.error):  # git, too, passes over a malformed line
        return None
    return (pattern.regex, pattern.include) if pattern.regex and pattern.include is not None else None


def as_posix_regexes(glob: str, root: str) -> list[str]:
    """What `matches_path` tests, for a sandbox that takes only regular expressions."""
    regexes = []
    for one in _alternatives(glob):
        folder, rest = _split_location(one, root) if re.match(_LOCATION, one) else (root, one)
        rest = rest.removeprefix(".") if rest.startswith("./") else rest
        rest = "/**/" + rest if rest and "/" not in rest.rstrip("/") else "/" + rest.lstrip("/")
        pieces = re.findall(r"/\*\*(?=/)|\*\*|\[[^]]+\]|\\?.", rest.rstrip("/"))
        regexes.append(f"^{posix_escape(folder.rstrip('/'))}{''.join(map(_as_regex, pieces))}(/|$)")
    return regexes


def posix_escape(text: str) -> str:
    return re.sub(r"[][.*+?(){}|^$\\]", r"\\\g<0>", text)


def _as_regex(piece: str) -> str:
    if len(piece) > 2 and piece.startswith("["):
        return piece.replace("[!", "[^")
    return {"/**": "(/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(piece) or posix_escape(piece[-1])


def spelled_path(glob: str, root: str) -> str | None:
    """The one file or folder that the glob spells out from `/`, `~` or `..`, if it does."""
    folder, rest = _split_location(glob, root) if re.match(_LOCATION, glob) else ("", "*")
    return folder if rest in ("", "/**") and len(_alternatives(glob)) == 1 else None
